"""A CSV file of surveyed positions, joined to a recording by time."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

import numpy as np

from adapos.arrays import Floats, Ints, Texts
from adapos.errors import InputError
from adapos.recording import Recording
from adapos.recording_format import LATEST_S
from adapos_training.importers.clock_times import Calendar
from adapos_training.importers.destination import Imported
from adapos_training.importers.table import METRES, Column, Decimal, Table

_SECONDS = {"s": 1.0, "sec": 1.0, "seconds": 1.0, "utc": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_COLUMNS = {
    "time": Column(("time", "timestamp", "t", "time stamp", "datetime", "date time", "unix time"), _SECONDS),
    "x": Column(("x", "pos x", "position x"), METRES),
    "y": Column(("y", "pos y", "position y"), METRES),
    "date": Column(("date",), required=False),
    "device": Column(("device", "device id"), required=False),
}
_NEAR_S = 0.5  # how far a lone row may be from the snapshot that it labels
_SAME_PLACE_M = 0.05


@dataclass(frozen=True)
class Survey:
    """Rows in order of time."""

    time_s: Floats  # [rows]
    position_m: Floats  # [rows, 2] NaN where the surveying instrument had no fix
    device: Texts | None  # [rows]

    @classmethod
    def read(
        cls, path: Path, calendar: Calendar, encoding: str = "utf-8", decimal: Decimal | None = None
    ) -> Self:
        table = Table(path, _COLUMNS, encoding, decimal)
        position_m = np.stack([table.numbers(key) for key in "xy"], 1)
        time_s, device = _times_s(table, calendar), np.array(table.texts("device"))
        absent = np.isnan(position_m)
        for row in np.flatnonzero(absent.any(1) & ~absent.all(1)).tolist():
            raise table.fault(row, "xy"[absent[row].argmax()], "is missing, and the other coordinate is not")
        for row in np.flatnonzero(np.isnan(time_s) & ~absent.all(1)).tolist():
            raise table.fault(row, "time", "is empty")
        if absent.all():
            raise InputError(f"{path} holds no position")

        order = np.lexsort((time_s, device))
        repeats = (np.diff(time_s[order]) == 0) & (device[order][1:] == device[order][:-1])
        moved_m = np.linalg.norm(np.diff(position_m[order], axis=0), axis=1)
        for row in order[1:][repeats & (moved_m > _SAME_PLACE_M)]:
            raise table.fault(
                row, "time", "is also that of another place. Did the spreadsheet round the times as it saved?"
            )
        order = np.argsort(time_s, kind="stable")[: np.count_nonzero(~np.isnan(time_s))]
        return cls(time_s[order], position_m[order], device[order] if "device" in table else None)

    def label(
        self,
        recording: Recording,
        *,
        max_gap_s: float,
        clock_offset_s: float = 0.0,
        device: str | None = None,
    ) -> Imported:
        """The `recording` with these positions for labels. `clock_offset_s` is added to their times."""
        if recording.time_s is None or np.isnan(recording.time_s).all():
            raise InputError("the recording has no time_s to join the positions by")
        time_s, position_m = self.time_s + clock_offset_s, np.full((len(recording), 2), np.nan)
        for rows, snapshots in self._by_device(recording, device):
            snapshots = snapshots[np.isfinite(recording.time_s[snapshots])]
            position_m[snapshots] = _at(
                recording.time_s[snapshots], time_s[rows], self.position_m[rows], max_gap_s
            )
        labelled = replace(recording, position_m=position_m)
        if not labelled.labelled.any():
            raise InputError(
                f"no snapshot is near a surveyed time. The survey runs {_span(time_s)}, and the recording "
                f"{_span(recording.time_s)}. Check the unit, --timezone and --clock-offset-s"
            )
        notes = [f"Labelled {labelled.labelled.sum():,} of {len(recording):,} snapshots."]
        first_s, last_s = np.nanmin(recording.time_s) - _NEAR_S, np.nanmax(recording.time_s) + _NEAR_S
        if outside := np.count_nonzero((time_s < first_s) | (time_s > last_s)):
            notes.append(
                f"{outside:,} of {len(time_s):,} rows lie outside the recording. The survey runs "
                f"{_span(time_s)}, and the recording {_span(recording.time_s)}."
            )
        if recording.labelled.any():
            notes.append(f"The recording's own {recording.labelled.sum():,} labels are not carried over.")
        return Imported(labelled, notes)

    def _by_device(self, recording: Recording, chosen: str | None) -> list[tuple[Ints, Ints]]:
        """For each device, its rows and its snapshots."""
        recorded = np.full(len(recording), "") if recording.device is None else recording.device
        names = np.unique(recorded).tolist()
        known = ", ".join(map(repr, names[:8]))
        if self.device is None and chosen is None and len(names) > 1:
            raise InputError(f"the recording has the devices {known}; add a column device, or give --device")
        surveyed = np.full(len(self.time_s), chosen or names[0]) if self.device is None else self.device
        wanted = np.unique(surveyed).tolist() if chosen is None else [chosen]
        if names == [""] and len(wanted) == 1:
            recorded = np.full(len(recording), wanted[0])
        elif absent := [name for name in wanted if name not in names]:
            raise InputError(f"the recording has no device {absent[0]!r}, only {known}; choose with --device")
        if chosen is not None and chosen not in surveyed:
            raise InputError(f"--device: the survey has no row of {chosen!r}")
        return [(np.flatnonzero(surveyed == name), np.flatnonzero(recorded == name)) for name in wanted]


def _times_s(table: Table, calendar: Calendar) -> Floats:
    if table.is_numeric("time"):
        time_s = table.numbers("time")
        for row in np.flatnonzero(time_s > LATEST_S).tolist():
            raise table.fault(
                row, "time", "is too large for seconds; give the unit, as in the heading time (ms)"
            )
        return time_s
    if table.unit("time") == "utc" and calendar.zone is None:
        calendar = replace(calendar, zone="UTC")
    time_s = np.full(len(table.lines), np.nan)
    for row, (date, time) in enumerate(zip(table.texts("date"), table.texts("time"), strict=True)):
        try:
            if time:
                time_s[row] = calendar.unix_s(time if time.startswith(date) else f"{date} {time}")
        except InputError:
            raise
        except ValueError as error:
            raise table.fault(row, "time", str(error)) from error
    return time_s


def _at(when_s: Floats, time_s: Floats, position_m: Floats, max_gap_s: float) -> Floats:
    """[snapshots, 2] between rows that are close in time. A lone row labels its nearest snapshot."""
    found_m = np.full((len(when_s), 2), np.nan)
    if not len(when_s):
        return found_m
    order = np.argsort(when_s)
    nearest = order[np.rint(np.interp(time_s, when_s[order], np.arange(len(order)))).astype(int)]
    apart_s = np.abs(when_s[nearest] - time_s)
    rows = np.flatnonzero((apart_s <= _NEAR_S) & np.isfinite(position_m[:, 0]))
    rows = rows[np.argsort(apart_s[rows], kind="stable")]
    snapshots, closest = np.unique(nearest[rows], return_index=True)
    found_m[snapshots] = position_m[rows[closest]]

    edges_s = np.concatenate([[-np.inf], time_s, [np.inf]])
    gap_s = np.diff(edges_s)[np.searchsorted(time_s, when_s, "right")]
    between_m = np.stack([np.interp(when_s, time_s, axis) for axis in position_m.T], 1)
    # A margin for times that were rounded, since Unix seconds resolve only a fraction of a microsecond.
    bridged = np.isfinite(gap_s) & (gap_s <= max_gap_s + 1e-6) & np.isfinite(between_m[:, 0])
    return np.where(bridged[:, None], between_m, found_m)


def _span(time_s: Floats) -> str:
    ends = [
        f"{datetime.fromtimestamp(end, UTC):%Y-%m-%d %H:%M:%S} UTC" if 1e8 < end < 1e10 else f"{end:.12g} s"
        for end in (float(np.nanmin(time_s)), float(np.nanmax(time_s)))
    ]
    return f"from {ends[0]} to {ends[1]}"
