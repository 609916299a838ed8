"""`adapos serve`: the HTTP server."""

import logging
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from adapos_service.settings import Settings


def _option(name: str, meaning: str, **more: Any) -> Any:
    """An option that is also a variable: --max-batch is ADAPOS_MAX_BATCH."""
    return Option(f"--{name}", envvar=f"ADAPOS_{name.upper().replace('-', '_')}", help=meaning, **more)


Host = Annotated[str, _option("host", "The address to listen on. Any but loopback needs an API key.")]
Port = Annotated[int, _option("port", "0 picks a free one.", min=0, max=65535)]
ApiKey = Annotated[
    str | None, _option("api-key", "The Bearer key. Prefer the variable: other users can see options.")
]


def serve(
    model: Annotated[
        Path | None,
        Argument(
            metavar="[MODEL]",
            envvar="ADAPOS_MODEL",
            help="An .onnx file, which is swapped in whenever it changes. [default: the embedded model]",
        ),
    ] = None,
    site: Annotated[
        Path | None,
        _option("site", "A site file: for before there is a model, or with more antennas than it knows."),
    ] = None,
    host: Host = Settings.host,
    port: Port = Settings.port,
    api_key: ApiKey = None,
    allow_host: Annotated[
        list[str] | None, _option("allow-host", "A name that clients know this server by. May be repeated.")
    ] = None,
    record: Annotated[
        Path | None, _option("record", "Store the snapshots in this folder.", metavar="DIR")
    ] = None,
    record_max_mb: Annotated[
        float, _option("record-max-mb", "Recording stops at this size.", min=0.01, max=1e9)
    ] = Settings.record_max_mb,
    record_keep_newest: Annotated[
        bool, _option("record-keep-newest", "At that size, delete the oldest parts and go on.")
    ] = False,
    disable: Annotated[
        list[str] | None, _option("disable", "An antenna to leave out. May be repeated.", metavar="ID")
    ] = None,
    record_disabled: Annotated[
        bool, _option("record-disabled", "Record the antennas of --disable all the same, to retrain on them.")
    ] = False,
    gather_wait_s: Annotated[
        float, _option("gather-wait-s", "The longest that a snapshot waits for reports.", min=0.001, max=60)
    ] = Settings.gather_wait_s,
    gather_window_s: Annotated[
        float,
        _option(
            "gather-window-s",
            "Reports with no burst number are one snapshot if this close.",
            min=1e-6,
            max=60,
        ),
    ] = Settings.gather_window_s,
    max_body_mb: Annotated[
        float, _option("max-body-mb", "The largest body, also after decompression.", min=0.001, max=2000)
    ] = Settings.max_body_mb,
    max_batch: Annotated[int, _option("max-batch", "Snapshots in one request.", min=1)] = Settings.max_batch,
    max_queue: Annotated[int, _option("max-queue", "Snapshots that may wait.", min=1)] = Settings.max_queue,
    deadline_s: Annotated[
        float, _option("deadline-s", "A request that has waited this long gets 429.", min=0.001)
    ] = Settings.deadline_s,
    max_devices: Annotated[
        int, _option("max-devices", "Devices that are remembered.", min=1, max=10_000_000)
    ] = Settings.max_devices,
    max_listeners: Annotated[
        int, _option("max-listeners", "Open streams of fixes.", min=0)
    ] = Settings.max_listeners,
    threads: Annotated[int, _option("threads", "Threads for the model.", min=1, max=256)] = Settings.threads,
) -> None:
    """Serve positions over HTTP."""
    from adapos_service.server import Server

    start_logging()
    settings = Settings(
        model=model,
        site=site,
        host=host,
        port=port,
        api_key=api_key,
        allow_host=tuple(allow_host or ()),
        record=record,
        record_max_mb=record_max_mb,
        record_keep_newest=record_keep_newest,
        disable=tuple(disable or ()),
        record_disabled=record_disabled,
        gather_wait_s=gather_wait_s,
        gather_window_s=gather_window_s,
        max_body_mb=max_body_mb,
        max_batch=max_batch,
        max_queue=max_queue,
        deadline_s=deadline_s,
        max_devices=max_devices,
        max_listeners=max_listeners,
        threads=threads,
    )
    Server(settings).run_as_process()


def start_logging() -> None:
    """Log the service's events, and only the warnings of libraries."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("adapos_service").setLevel(logging.INFO)
