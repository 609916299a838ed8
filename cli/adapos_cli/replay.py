"""`adapos replay`: posts a recording to a server."""

import json
import time
from collections import Counter
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from adapos_cli.arguments import AsJson, RecordingPath, load_known
from adapos_cli.serve import ApiKey

if TYPE_CHECKING:
    from adapos import Client, Fix, Recording

_VALUES_A_POST = 32_768  # about 0.8 MB of JSON
_MOST_SNAPSHOTS_A_POST = 256
_LONGEST_PAUSE_S = 5.0
_TRIES = 30


def replay(
    recording: RecordingPath,
    url: Annotated[str, Option(envvar="ADAPOS_URL", help="The server.")] = "http://127.0.0.1:8000",
    realtime: Annotated[
        bool, Option("--realtime/--fast", help="Keep the recording's pace, with gaps cut to 5 s.")
    ] = False,
    device: Annotated[str, Option(help="The id for snapshots that name no device.")] = "replay",
    api_key: ApiKey = None,
    as_json: AsJson = False,
) -> None:
    """Post a recording in order of time, and sum up the answers, with the error if it has labels."""
    import numpy as np
    from tqdm import tqdm

    from adapos import Client, InputError

    with Client(url, api_key=api_key) as client:
        site = client.site.changed(phase=client.model()["needs_phase"])
        snapshots = load_known(recording, site, "the server")
        due_s = np.zeros(len(snapshots))
        if snapshots.time_s is not None:
            order = np.argsort(snapshots.time_s, kind="stable")
            if realtime:
                gaps_s = np.nan_to_num(np.diff(snapshots.time_s[order]))
                due_s[1:] = np.minimum(gaps_s, _LONGEST_PAUSE_S).cumsum()
            snapshots = snapshots[order]
        elif realtime:
            raise InputError(f"--realtime needs time_s, which the recording {recording} does not have")

        most = int(np.clip(_VALUES_A_POST // snapshots.values[0].size, 1, _MOST_SNAPSHOTS_A_POST))
        fixes: list[Fix] = []
        start_s = time.monotonic()
        with tqdm(total=len(snapshots), unit=" snapshots", disable=None, leave=False) as progress:
            while (done := len(fixes)) < len(snapshots):
                time.sleep(max(0.0, start_s + due_s[done] - time.monotonic()))
                due = int(due_s.searchsorted(time.monotonic() - start_s, "right"))
                part = snapshots[done : min(due, done + most)]
                fixes += post(client, part, device)
                progress.update(len(part))
    summary = _summary(snapshots, fixes, time.monotonic() - start_s)
    print(json.dumps(summary) if as_json else _text(summary))


def post(client: "Client", part: "Recording", device: str = "") -> list["Fix"]:
    """The answers for a few snapshots. An overloaded server is asked again each second, for a while."""
    from adapos import OverloadedError

    def ask() -> list["Fix"]:
        return client.locate_batch(
            part.values,
            part.site.ids,
            mask=part.mask,
            delay_s=part.delay_s,
            domain=part.domain,
            device=device if part.device is None else [name or device for name in part.device],
            time_s=part.time_s,
        )

    for _ in range(_TRIES - 1):
        try:
            return ask()
        except OverloadedError:
            time.sleep(1)
    return ask()


def _summary(recording: "Recording", fixes: list["Fix"], seconds: float) -> dict[str, Any]:
    import numpy as np

    from adapos.scoring import score_positions

    frame = next((fix.position.frame for fix in fixes if fix.position), None)
    summary: dict[str, Any] = {
        "snapshots": len(fixes),
        "seconds": seconds,
        "frame": frame,
        "status": Counter(fix.status for fix in fixes),
        "rejected_links": Counter(reason for fix in fixes for reason in fix.antennas.rejected.values()),
    }
    if recording.position_m is not None and recording.labelled.any():
        for key in ("position", "track"):
            estimates = [getattr(fix, key) for fix in fixes]
            points = np.array([(at.x, at.y) if at else (np.nan, np.nan) for at in estimates])
            figures = asdict(score_positions(points, recording.position_m, affine=frame == "chart").figures)
            if figures["mean"] is not None:
                summary[f"{key}_error_m"] = {name: figures[name] for name in ("mean", "median", "p95")}
    return summary


def _text(summary: dict[str, Any]) -> str:
    def listed(figures: dict[str, Any], form: str = "") -> str:
        return ", ".join(f"{name} {value:{form}}" for name, value in figures.items()) or "none"

    lines = [
        f"{summary['snapshots']} snapshots in {summary['seconds']:.1f} s: {listed(summary['status'])}",
        f"rejected links: {listed(summary['rejected_links'])}",
    ]
    unit = "metres, after an affine fit" if summary["frame"] == "chart" else "metres"
    for key in ("position", "track"):
        if figures := summary.get(f"{key}_error_m"):
            lines.append(f"{key} error in {unit}: {listed(figures, '.3f')}")
    return "\n".join(lines)
