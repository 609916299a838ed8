"""`adapos inspect`: what a recording holds, and what is wrong with it."""

import json
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from adapos_cli.arguments import AsJson, RecordingPath

if TYPE_CHECKING:
    from adapos.inspection import Inspection
    from adapos.inspection.drive import Timing


def inspect(
    recording: RecordingPath,
    site: Annotated[
        Path | None, Option(metavar="SITE", help="[default: a site.json beside the recording, if any]")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show what a recording holds, and what is wrong with it, before you train on it."""
    from adapos import Recording, Site, inspection
    from adapos.inspection.stand_in import stand_in_site

    beside = (recording if recording.is_dir() else recording.parent) / "site.json"
    site = site or (beside if beside.is_file() else None)
    found = inspection.inspect(
        Recording.load(recording, Site.load(site) if site else stand_in_site(recording))
    )
    if as_json:
        print(json.dumps({"site": site and str(site), **asdict(found)}, indent=1))
        return
    unchecked = "none, so phases are not checked and subcarriers count as ascending; give --site"
    problems = [f"- {finding.message}" for finding in found.findings]
    print(f"Site       {site or unchecked}", *_contents(found), "", *_antenna_table(found), "", sep="\n")
    print("\n".join(["Problems", *problems]) if problems else "No problem found.")


def _contents(found: "Inspection") -> list[str]:
    links = f"{found.length} {'taps' if found.domain == 'cir' else 'subcarriers'}"
    links += ", with delay_s" if found.has_delay else ""
    links += "; most peak at taps {} to {}".format(*found.peak_taps) if found.peak_taps else ""
    labels = "none"
    if found.extent_m:
        left, bottom, right, top = found.extent_m
        labels = f"{found.labels:,}, x {left:.2f} to {right:.2f} m, y {bottom:.2f} to {top:.2f} m"
    return [
        f"Snapshots  {found.snapshots:,} from {found.devices:,} device(s)",
        f"Links      {links}",
        f"Time       {_times(found.timing) if found.timing else 'none'}",
        f"Labels     {labels}",
    ]


def _times(timing: "Timing") -> str:
    text = f"{timing.last_s - timing.first_s:,.1f} s"
    if 1e8 < timing.first_s < 1e11:
        start = datetime.fromtimestamp(timing.first_s, UTC)
        text += f" from {start:%Y-%m-%d %H:%M:%S} UTC"
    if timing.interval_s:
        text += f", {1 / timing.interval_s:.3g} snapshots a second from a device"
    if timing.gaps:
        return f"{text}; {timing.gaps:,} gap(s), the longest {timing.longest_gap_s:,.1f} s"
    return f"{text}; no gaps"


def _antenna_table(found: "Inspection") -> list[str]:
    rows: list[tuple[str, ...]] = [("Antenna", "Array", "Present", "Usable", "Signal", "Level", "Rejected")]
    rows += [
        (
            antenna.id,
            antenna.array or "",
            *(f"{share:.1%}".rjust(6) for share in (antenna.present, antenna.usable, antenna.signal)),
            "" if antenna.level_db is None else f"{antenna.level_db:+5.1f} dB",
            ", ".join(f"{count:,} {reason}" for reason, count in antenna.rejected.items()),
        )
        for antenna in found.antennas
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
