"""`adapos demo`: the embedded model, with simulated devices and antennas that fail and return."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import count
from math import hypot
from statistics import fmean
from threading import Event
from typing import TYPE_CHECKING, Annotated

from typer import Option

from adapos_cli.replay import post
from adapos_cli.serve import ApiKey, Host, Port, start_logging
from adapos_service.settings import Settings

if TYPE_CHECKING:
    from adapos import Site
    from adapos_cli.stage_client import StageClient

_ACT_S = 10.0
_REPORT_EVERY_S = 2.0


def demo(
    host: Host = Settings.host,
    port: Port = Settings.port,
    api_key: ApiKey = None,
    url: Annotated[
        str | None, Option(help="Start no server, and post to this one, which serves the embedded model.")
    ] = None,
    devices: Annotated[int, Option(min=1, max=100, help="How many drive about.")] = 3,
    seconds: Annotated[float | None, Option(min=0, help="Stop after this long. [default: at Ctrl-C]")] = None,
) -> None:
    """Serve the embedded model, and post simulated snapshots while antennas fail and return.

    The live map shows the true positions too, and a click there switches an antenna off.
    """
    from adapos import ServerError
    from adapos_cli.stage_client import StageClient
    from adapos_service.server import Server

    stop = Event()
    if url is not None:
        with StageClient(url, api_key=api_key) as client:
            _drive(client, devices, seconds, stop)
        return

    start_logging()
    server = Server(Settings(host=host, port=port, api_key=api_key))
    with StageClient(server.local_url, api_key=api_key) as client, ThreadPoolExecutor(1) as threads:
        print(f"The live map is at {server.local_url}/ and the API at /docs. Ctrl-C stops.", flush=True)
        driving = threads.submit(_drive, client, devices, seconds, stop)
        driving.add_done_callback(lambda _: server.stop())
        server.run_as_process()
        stop.set()
    with suppress(ServerError):  # a post that met the server as it was stopping
        driving.result()


def _drive(client: "StageClient", devices: int, seconds: float | None, stop: Event) -> None:
    import numpy as np

    from adapos import InputError
    from adapos.simulator import Fleet, Setup

    setup = Setup()
    if client.site.ids != setup.site.ids:
        raise InputError(f"{client.url} serves another site than the demo's")
    fleet = Fleet(setup, devices, start_s=time.time())
    step_s, start_s = 1 / setup.rate_hz, time.monotonic()
    errors_m: list[float] = []
    radii_m: list[float] = []
    for step in count():
        if stop.wait(start_s + step * step_s - time.monotonic()) or (
            seconds is not None and step * step_s > seconds
        ):
            return
        now = fleet.step(step_s)
        assert now.position_m is not None
        off = client.show(now, setup.scene, _off_in_act(setup.site, int(step * step_s / _ACT_S)))
        working = ~np.isin(setup.site.ids, off)
        for fix, (x, y) in zip(
            post(client, replace(now, mask=now.mask & working)), now.position_m, strict=True
        ):
            if fix.position:
                errors_m.append(hypot(fix.position.x - x, fix.position.y - y))
                radii_m.append(fix.position.radius95)
        if errors_m and step % round(_REPORT_EVERY_S / step_s) == 0:
            print(
                f"{working.sum():3} of {len(working)} antennas   error {fmean(errors_m):5.2f} m   "
                f"radius95 {fmean(radii_m):5.2f} m   {_story(setup.site, off)}",
                flush=True,
            )
            errors_m, radii_m = [], []


def _off_in_act(site: "Site", act: int) -> list[str]:
    """The antennas that are off in this act of the show: none, then one array more in each of three acts."""
    import numpy as np

    arrays = np.random.default_rng(act // 4).permutation(len(site.array_names))[: act % 4]
    return [name for name, array in zip(site.ids, site.array_of, strict=True) if array in arrays]


def _story(site: "Site", off: list[str]) -> str:
    """What is down. An array's name stands for all its antennas."""
    array_of = dict(zip(site.ids, site.array_of.tolist(), strict=True))
    working = {array for name, array in array_of.items() if name not in off}
    names = {name if array_of[name] in working else site.array_names[array_of[name]] for name in off}
    return f"down: {', '.join(sorted(names))}" if names else "all up"
