"""When the snapshots were taken, and whether the devices moved enough."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from adapos.arrays import Floats, Ints
from adapos.inspection.sample import Finding, Sample, spread
from adapos.recording import Recording

_FEWEST_SNAPSHOTS = 500
_GAP_IN_INTERVALS = 8  # where training ends a track
_SHORTEST_TRACK = 50
_LEAST_SPREAD_M = 0.3
_FASTEST_M_S = 30.0
_MOST_NOISE = 0.3  # a larger difference between two snapshots in a row may come from moving fast


@dataclass(frozen=True)
class Timing:
    first_s: float
    last_s: float
    interval_s: float | None  # the median, within one device
    gaps: int
    longest_gap_s: float | None
    repeated: int  # snapshots at the same time as the device's one before


@dataclass(frozen=True)
class Drive:
    """A recording in order of device and time."""

    recording: Recording
    order: Ints  # [snapshots]
    step_s: Floats  # [snapshots - 1] from each to the next; NaN between devices, and where a time is unknown

    @classmethod
    def of(cls, recording: Recording) -> Self:
        time_s = np.full(len(recording), np.nan) if recording.time_s is None else recording.time_s
        device = np.zeros(len(recording), int)
        if recording.device is not None:
            device = np.unique(recording.device, return_inverse=True)[1]
        order = np.lexsort((time_s, device))
        return cls(recording, order, np.where(np.diff(device[order]) == 0, np.diff(time_s[order]), np.nan))

    def timing(self) -> Timing | None:
        time_s = self.recording.time_s
        if time_s is None or np.isnan(time_s).all():
            return None
        forward_s = self.step_s[self.step_s > 0]
        interval_s = float(np.median(forward_s)) if forward_s.size else None
        gaps_s = forward_s[forward_s > _GAP_IN_INTERVALS * (interval_s or 0)]
        return Timing(
            first_s=float(np.nanmin(time_s)),
            last_s=float(np.nanmax(time_s)),
            interval_s=interval_s,
            gaps=len(gaps_s),
            longest_gap_s=float(gaps_s.max()) if gaps_s.size else None,
            repeated=int((self.step_s == 0).sum()),
        )

    def check(self) -> Iterator[Finding]:
        if (count := len(self.recording)) < _FEWEST_SNAPSHOTS:
            yield Finding("short", f"{count:,} snapshots are few to train on. A floor takes some thousands.")
        yield from self._check_times()
        # Where most snapshots have labels, those say how far the devices went.
        yield from self._check_labels() if self.recording.labelled.mean() >= 0.5 else self._check_channels()

    def _check_times(self) -> Iterator[Finding]:
        timing, count = self.timing(), len(self.recording)
        if timing is None:
            if self.recording.labelled.mean() < 0.5:
                yield Finding("untimed", "There are no time stamps, which training without labels leans on.")
            return
        if timing.repeated > 0.05 * count:
            yield Finding(
                "untimed",
                f"{timing.repeated:,} snapshots have the time of the one before. Are the times rounded, or "
                "do several devices share one name?",
            )
        elif timing.interval_s and not 1e-4 < timing.interval_s < 10:
            yield Finding("untimed", f"Snapshots are {timing.interval_s:.3g} s apart. Is time_s in seconds?")
        gap_s = self.step_s[self.step_s > _GAP_IN_INTERVALS * (timing.interval_s or 0)].sum()
        if timing.gaps > count / _SHORTEST_TRACK or gap_s > 0.25 * np.nansum(self.step_s):
            yield Finding(
                "gaps",
                f"{timing.gaps:,} gap(s) take up {gap_s / np.nansum(self.step_s):.0%} of the time, the "
                f"longest {timing.longest_gap_s:,.1f} s. Training cannot follow a device across a gap.",
            )

    def _check_labels(self) -> Iterator[Finding]:
        assert self.recording.position_m is not None
        position_m = self.recording.position_m[self.order]
        reach_m = np.nanquantile(np.linalg.norm(position_m - np.nanmedian(position_m, 0), axis=1), 0.75)
        if reach_m < _LEAST_SPREAD_M:
            yield Finding(
                "still",
                f"Too little movement: three quarters of the labels lie within {reach_m:.2f} m of one place.",
            )
        step_m = np.linalg.norm(np.diff(position_m, axis=0), axis=1)
        known = np.isfinite(step_m) & (self.step_s > 0)
        if known.any() and (speed_m_s := np.median(step_m[known] / self.step_s[known])) > _FASTEST_M_S:
            yield Finding(
                "fast",
                f"The labels move at {speed_m_s:.3g} m/s. Are they in metres, the times in seconds, and the "
                "devices named apart?",
            )

    def _check_channels(self) -> Iterator[Finding]:
        """If a device stands, two snapshots far apart in time differ as little as two in a row: by noise."""
        if len(self.recording) < _SHORTEST_TRACK:
            return
        steps = spread(np.arange(len(self.step_s)), self.recording)
        now, then = (_fading(Sample.of(self.recording[self.order[steps + ahead]])) for ahead in (0, 1))
        elsewhere = now[np.random.default_rng(0).permutation(len(now))]
        near, far = _difference(now, then), _difference(now, elsewhere)
        if far < min(_MOST_NOISE, 1.5 * near + 0.01):
            yield Finding(
                "still", "Too little movement: the channels hardly change over most of the recording."
            )


def _fading(sample: Sample) -> Floats:
    """[snapshots, antennas, frequencies] magnitudes, which no clock, phase or gain of a snapshot changes."""
    size = np.abs(np.fft.fft(sample.cir))
    if not sample.recording.site.shared_clock:
        size /= np.maximum(np.linalg.norm(size, axis=2, keepdims=True), 1e-300)
    return size


def _difference(first: Floats, second: Floats) -> float:
    """The median distance between pairs of snapshots at unit length, on the links that both have."""
    both = np.asarray(first.any(2) & second.any(2))
    pairs = [(each * both[..., None])[both.any(1)].reshape(-1, first[0].size) for each in (first, second)]
    units = [each / np.linalg.norm(each, axis=1, keepdims=True) for each in pairs]
    return float(np.median(np.linalg.norm(units[0] - units[1], axis=1))) if both.any() else np.inf
