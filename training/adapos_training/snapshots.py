"""A recording as training sees it: checked links, as taps, in order of device and time."""

import hashlib
import logging
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from adapos.arrays import Bools, Complexes, Floats, Ints, as_pairs
from adapos.errors import InputError
from adapos.links import PADDING, Outcome
from adapos.recording import Recording
from adapos.site import Site
from adapos.taps import TapWindow

log = logging.getLogger(__name__)

FEWEST_SNAPSHOTS = 50
MOST_TAPS = 1024  # the graph's fixed matrices grow with the square, and take 80 MB here
_GAP_IN_INTERVALS = 8
_FARTHEST_LABEL_M = 1e5  # float32 resolves 8 mm here


@dataclass(frozen=True)
class Snapshots:
    """Snapshots that have at least one usable link. The antenna axis is the site file's."""

    window: TapWindow
    cir: Complexes  # [snapshots, antennas, taps] on the shared time axis; zeros where missing
    mask: Bools  # [snapshots, antennas]
    time_s: Floats  # [snapshots] NaN where unknown
    track: Ints  # [snapshots] the same along one device's run with no gap in time, ascending
    label_m: Floats  # [snapshots, 2] NaN where there is none

    @classmethod
    def of(cls, recording: Recording) -> Self:
        """Check every link as the server would, and order the snapshots."""
        count = len(recording)
        time_s = np.full(count, np.nan) if recording.time_s is None else recording.time_s
        time_s = np.where(np.isfinite(time_s), time_s, np.nan)
        device = np.zeros(count, int)
        if recording.device is not None:
            device = np.unique(recording.device, return_inverse=True)[1]
        order = np.lexsort((time_s, device))

        window = TapWindow.covering(_with_checked_phase(recording), recording.delay_s, recording.mask)
        if window.link_taps > MOST_TAPS:
            raise InputError(
                f"taps: training takes at most {MOST_TAPS}, and the site has {window.link_taps}. Send only "
                "the stretch round the signal"
            )
        cir = np.empty((*recording.mask.shape, window.taps), np.complex64)
        outcome = np.empty(recording.mask.shape, np.int8)
        for slots in np.array_split(np.arange(count), 1 + cir.size // 1_000_000):
            taps = window.prepare(recording[order[slots]].links())
            cir[slots], outcome[slots] = taps.cir, taps.outcome
        mask = outcome == Outcome.USED
        usable = mask.any(1)
        _report_rejections(outcome, int(usable.sum()))

        rows = order[usable]
        label_m = np.full((len(rows), 2), np.nan)
        if recording.position_m is not None:
            label_m = np.where(recording.labelled[:, None], recording.position_m, np.nan)[rows]
        if (np.abs(label_m) > _FARTHEST_LABEL_M).any():
            raise InputError(
                f"position_m: a label is over {_FARTHEST_LABEL_M:g} m from the origin. Use metres, and "
                "subtract a local origin from map coordinates"
            )
        cir = cir if usable.all() else cir[usable]
        return cls(window, cir, mask[usable], time_s[rows], _tracks(time_s[rows], device[rows]), label_m)

    def __len__(self) -> int:
        return len(self.mask)

    def __getitem__(self, rows: slice | Ints | Bools) -> Self:
        """Some of the snapshots, in order. A track ends where snapshots are left out."""
        kept = np.arange(len(self))[rows]
        breaks = (np.diff(kept, prepend=-1) != 1) | (np.diff(self.track[kept], prepend=-1) != 0)
        return replace(
            self,
            cir=self.cir[rows],
            mask=self.mask[rows],
            time_s=self.time_s[rows],
            track=np.cumsum(breaks) - 1,
            label_m=self.label_m[rows],
        )

    @property
    def site(self) -> Site:
        return self.window.site

    @property
    def labelled(self) -> Bools:
        """[snapshots]"""
        return np.asarray(np.isfinite(self.label_m[:, 0]))

    @cached_property
    def steps(self) -> Ints:
        """The rows that are followed by the next snapshot of the same track."""
        return np.flatnonzero(np.diff(self.track) == 0)

    def inputs(self, rows: Ints, keep: Bools | None = None) -> tuple[Tensor, Tensor]:
        """The network's `cir` [batch, links, taps, 2] and `antenna` [batch, links].

        `rows` is [batch], or [batch, antennas] to take each link from a snapshot of its own. Links that
        are missing, or that `keep` [batch, antennas] does not allow, are left out.
        """
        antennas = np.arange(self.mask.shape[1])
        rows = np.broadcast_to(rows.reshape(len(rows), -1), (len(rows), len(antennas)))
        present = self.mask[rows, antennas] if keep is None else self.mask[rows, antennas] & keep
        slots = packed(present)
        antenna = slots[1]
        cir = as_pairs(self.cir[rows[slots], antenna])
        return torch.from_numpy(cir), torch.from_numpy(np.where(present[slots], antenna, PADDING))

    def in_site_order(self, rows: Ints) -> tuple[Tensor, Tensor]:
        """As `inputs`, but with each antenna in its own slot, and padding where it is missing."""
        antenna = np.where(self.mask[rows], np.arange(self.mask.shape[1]), PADDING)
        return torch.from_numpy(as_pairs(self.cir[rows])), torch.from_numpy(antenna)

    def blocks(self, rows: Ints | None = None) -> list[Ints]:
        """`rows`, or all rows, in pieces that are small enough to work on at once."""
        rows = np.arange(len(self)) if rows is None else rows
        return np.array_split(rows, min(len(rows), 1 + len(rows) * self.cir[0].size // 500_000))

    def sample(self, count: int) -> Ints:
        """At most `count` rows, evenly spread."""
        return np.linspace(0, len(self) - 1, min(count, len(self))).astype(int)

    def digest(self) -> str:
        """Differs between any two sets that would train differently."""
        digest = hashlib.sha256(self.site.model_dump_json().encode())
        for array in (self.cir, self.mask, self.time_s, self.label_m):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()


def packed(present: Bools) -> tuple[Ints, Ints]:
    """The index into [batch, links] that puts the `present` links first, and keeps the least padding."""
    links = np.argsort(~present, axis=1, kind="stable")[:, : max(1, present.sum(1).max())]
    return np.arange(len(links))[:, None], links


def track_ends(track: Ints) -> tuple[Ints, Ints]:
    """[snapshots] the first and the last row of each one's track."""
    return np.searchsorted(track, track), np.searchsorted(track, track, "right") - 1


def _with_checked_phase(recording: Recording) -> Site:
    """The recording's site, with `phase` false if no value has one."""
    some = recording[:: 1 + len(recording) // 200]
    values = some.values[some.mask]
    if (
        not recording.site.phase
        or not values.any()
        or (np.abs(values.imag) > 0).any()
        or (values.real < 0).any()
    ):
        return recording.site
    log.warning("The recording holds magnitudes alone. Training goes on as if phase were false.")
    return recording.site.changed(phase=False)


def _tracks(time_s: Floats, device: Ints) -> Ints:
    interval_s = np.where(np.diff(device) == 0, np.diff(time_s), np.nan)
    forward_s = interval_s[interval_s > 0]
    longest_s = _GAP_IN_INTERVALS * np.median(forward_s) if forward_s.size else -1.0
    return np.concatenate([[0], np.cumsum(~(interval_s <= longest_s))])


def _report_rejections(outcome: Ints, usable_snapshots: int) -> None:
    reasons = Counter(outcome[outcome > Outcome.MISSING].tolist())
    rejected = ", ".join(f"{count} {Outcome(reason).name.lower()}" for reason, count in reasons.items())
    if usable_snapshots < FEWEST_SNAPSHOTS:
        raise InputError(
            f"training needs at least {FEWEST_SNAPSHOTS} snapshots with a usable link, and the recording has "
            f"{usable_snapshots}" + (f" (links rejected: {rejected})" if rejected else "")
        )
    if rejected:
        log.info("Links left out: %s.", rejected)
