"""Each antenna's links, judged as the server and training judge them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from adapos.arrays import Bools, Ints
from adapos.inspection.sample import Finding, Kind, named
from adapos.links import REASONS, Links, Outcome
from adapos.recording import Recording
from adapos.taps import TapWindow

_DEAD = 0.02
_MANY = 0.05  # of an antenna's links, or of the snapshots
_SHORTEST_OUTAGE = 20


@dataclass(frozen=True)
class AntennaReport:
    """Shares are of all snapshots."""

    id: str
    array: str | None
    present: float
    usable: float
    signal: float  # usable, and a signal stands out of the noise
    repeated: float  # usable, with exactly the values of the device's snapshot before
    longest_outage: int  # snapshots in a row with no usable link
    level_db: float | None  # the median power, from the median of all antennas
    rejected: dict[str, int]  # links, by reason


def report_antennas(recording: Recording, order: Ints) -> list[AntennaReport]:
    """`order` [snapshots] sorts the recording by device and time."""
    window, shape = TapWindow(recording.site), recording.mask.shape
    outcome, power = np.empty(shape, np.int8), np.empty(shape)
    even = np.empty(shape, bool)
    step = max(1, 200_000 // recording.values[0].size)
    for rows in (slice(start, start + step) for start in range(0, len(recording), step)):
        links = recording[rows].links()
        taps = window.prepare(Links(links.values, links.antenna, links.domain))
        outcome[rows], power[rows], even[rows] = taps.outcome, taps.levels.power, taps.levels.even
    if recording.delay_s is not None and recording.site.shared_clock:
        outcome[recording.mask & ~np.isfinite(recording.delay_s)] = Outcome.NON_FINITE
    used = outcome == Outcome.USED
    usual_power = np.median(power[used]) if used.any() else 1.0
    by_time = order if recording.time_s is None else np.argsort(recording.time_s, kind="stable")

    reports = []
    for index, antenna in enumerate(recording.site.antennas):
        own, counts = used[:, index], np.bincount(outcome[:, index], minlength=len(Outcome))
        # Only links of equal power can be equal, which spares comparing the rest.
        alike = np.flatnonzero(own[order[1:]] & (power[order[1:], index] == power[order[:-1], index]))
        same = recording.values[order[alike], index] == recording.values[order[alike + 1], index]
        level = np.median(power[own, index]) / usual_power if own.any() else None
        reports.append(
            AntennaReport(
                id=antenna.id,
                array=antenna.array,
                present=float(recording.mask[:, index].mean()),
                usable=float(own.mean()),
                signal=float((own & ~even[:, index]).mean()),
                repeated=float(same.all(1).sum() / len(recording)),
                longest_outage=_longest_run(~own[by_time]),
                level_db=None if level is None else float(10 * np.log10(level)),
                rejected={reason: int(counts[code]) for code, reason in REASONS.items() if counts[code]},
            )
        )
    return reports


def check_antennas(reports: list[AntennaReport], snapshots: int) -> Iterator[Finding]:
    """Each antenna's worst fault, with those that share one in one finding."""
    ids: dict[tuple[Kind, str], list[str]] = {}
    for report in reports:
        if fault := _worst_fault(report, snapshots):
            ids.setdefault(fault, []).append(report.id)
    for (kind, cause), own in ids.items():
        yield Finding(kind, f"{cause}: {named(own)}.")


def _worst_fault(report: AntennaReport, snapshots: int) -> tuple[Kind, str] | None:
    reasons = ", ".join(report.rejected)
    if report.usable < _DEAD:
        return "dead", f"Dead, with next to no usable link ({reasons or 'missing'})"
    if report.signal < 0.1 * report.usable:
        return "noise", "Hardly any signal stands out of the noise"
    if report.repeated > 0.5 * report.usable:
        return "frozen", "Frozen, with the same values again and again"
    if sum(report.rejected.values()) > _MANY * report.present * snapshots:
        return "rejected", f"Over {_MANY:.0%} of the links are rejected ({reasons})"
    if report.longest_outage > max(_SHORTEST_OUTAGE, _MANY * snapshots):
        return "outage", f"Down for {report.longest_outage / snapshots:.0%} of the recording in one stretch"
    return None


def _longest_run(flags: Bools) -> int:
    return int(np.diff(np.flatnonzero(np.concatenate([[True], ~flags, [True]]))).max() - 1)
