"""From links as they arrive to checked taps on the shared time axis, for training and serving alike."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from adapos.arrays import Bools, Complexes, Floats, Ints
from adapos.errors import InputError
from adapos.links import PADDING, Links, Outcome, find_noise
from adapos.site import Site

_MOST_TAPS_FROM_CFR = 1024


@dataclass(frozen=True, slots=True)
class Taps:
    """The network's input. Links that are not used are zeros, with the antenna `PADDING`."""

    cir: Complexes  # [snapshots, links, taps] complex64
    antenna: Ints  # [snapshots, links] int64
    outcome: Ints  # [snapshots, links] `Outcome` of each slot


@dataclass(frozen=True)
class TapWindow:
    """The stretch of the shared time axis that a network sees."""

    site: Site
    spare_taps: int = 0  # room for links that `delay_s` starts later than the snapshot's earliest

    @classmethod
    def covering(cls, site: Site, delay_s: Floats | None, mask: Bools) -> Self:
        """The window with room for the delays [snapshots, antennas] of a recording."""
        if delay_s is None or not site.shared_clock:
            return cls(site)
        spread_s = np.ma.masked_invalid(np.where(mask, delay_s, np.nan)).ptp(axis=1).compressed()
        usual_taps = np.quantile(spread_s, 0.99) / site.tap_s if spread_s.size else 0.0
        if usual_taps > _MOST_TAPS_FROM_CFR:
            raise InputError(
                f"delay_s: the links of one snapshot start {usual_taps:.3g} taps apart, and the limit is "
                f"{_MOST_TAPS_FROM_CFR}. Is it in seconds?"
            )
        return cls(site, int(np.ceil(1.5 * usual_taps)))

    @cached_property
    def link_taps(self) -> int:
        """Taps of one link. Without `taps` in the site file, all that the subcarriers can tell apart."""
        if self.site.taps:
            return self.site.taps
        gaps_hz = np.diff(np.sort(self.site.subcarriers_hz or ()))
        if not gaps_hz.size:
            return 1
        return int(np.clip(round(1 / (np.median(gaps_hz) * self.site.tap_s)), 1, _MOST_TAPS_FROM_CFR))

    @property
    def taps(self) -> int:
        return self.link_taps + self.spare_taps

    def prepare(self, links: Links) -> Taps:
        """Check each link, leave out the bad ones, and put the rest on the shared time axis."""
        values, delay_s = links.values, links.delay_s if self.site.shared_clock else None
        if values.shape[-1] != (length := self.site.length(links.domain)):
            raise InputError(f"{links.domain}: expected {length} values a link, got {values.shape[-1]}")

        peak = np.abs(values).max(-1)
        outcome = np.zeros(peak.shape, np.int8)
        outcome[peak < np.finfo(np.float32).tiny] = Outcome.SILENT
        outcome[~np.isfinite(peak if delay_s is None else peak + delay_s)] = Outcome.NON_FINITE
        outcome[(links.antenna < PADDING) | (links.antenna >= len(self.site.ids))] = Outcome.UNKNOWN
        outcome[links.antenna == PADDING] = Outcome.MISSING

        cir = _keep(values, outcome == 0)
        if links.domain == "cfr":
            cir = cir @ self._cfr_to_cir
        outcome[find_noise(cir, outcome == 0)] = Outcome.NOISE
        if delay_s is not None and (outcome == 0).any():
            start_taps, stray = self._starts(delay_s, outcome == 0)
            outcome[stray] = Outcome.INCONSISTENT
            cir = delay(cir, start_taps, self.taps)
        elif self.spare_taps:
            cir = np.pad(cir, ((0, 0), (0, 0), (0, self.spare_taps)))
        used = outcome == 0
        return Taps(_keep(cir, used), np.where(used, links.antenna, PADDING), outcome)

    @cached_property
    def _cfr_to_cir(self) -> Complexes:
        """[subcarriers, taps] the inverse Fourier sum, which is exact for an even grid that fills the band."""
        # Receivers put the strongest path near zero delay, so a window of our own choosing opens earlier.
        first_tap = 0 if self.site.taps else -(self.link_taps // 4)
        delay_s = (first_tap + np.arange(self.link_taps)) * self.site.tap_s
        offset_hz = np.array(self.site.subcarriers_hz)
        matrix: Complexes = np.exp(2j * np.pi * np.outer(offset_hz, delay_s)) / len(offset_hz)
        return matrix.astype(np.complex64)

    def _starts(self, delay_s: Floats, usable: Bools) -> tuple[Floats, Bools]:
        """Each link's start in taps after its snapshot's earliest, and the links too far off to belong."""
        in_order_s = np.sort(np.where(usable, delay_s, np.inf))
        median_s = np.take_along_axis(in_order_s, (usable.sum(1, keepdims=True) - 1) // 2, 1)
        with np.errstate(over="ignore"):
            start = np.subtract(delay_s, median_s, out=np.zeros(usable.shape), where=usable) / self.site.tap_s
        near = usable & (np.abs(start) <= self.spare_taps + self.link_taps / 2)
        start = np.where(near, start, 0.0)
        return np.where(near, start - start.min(1, keepdims=True), 0.0), usable & ~near


def delay(cir: Complexes, by_taps: Floats, taps: int) -> Complexes:
    """Delay each link of `cir` [..., any taps] by `by_taps` [...], into a window of `taps`."""
    size = 2 * (taps + cir.shape[-1])
    turn = np.exp((-2j * np.pi * by_taps[..., None] * np.fft.fftfreq(size)).astype(np.complex64))
    return np.fft.ifft(np.fft.fft(cir, size) * turn)[..., :taps]


def _keep(values: Complexes, kept: Bools) -> Complexes:
    return values if kept.all() else np.where(kept[..., None], values, np.complex64(0))
