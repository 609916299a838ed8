"""From links as they arrive to checked taps on the shared time axis, for training and serving alike."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from adapos.arrays import Bools, Complexes, Floats, Ints
from adapos.errors import InputError
from adapos.links import PADDING, Levels, Links, Outcome, find_noise, find_phaseless, measure, median_of
from adapos.site import Site

_MOST_TAPS_FROM_CFR = 1024


@dataclass(frozen=True, slots=True)
class Taps:
    """The network's input. Links that are not used are zeros, with the antenna `PADDING`."""

    cir: Complexes  # [snapshots, links, taps] complex64
    antenna: Ints  # [snapshots, links] int64
    outcome: Ints  # [snapshots, links] `Outcome` of each slot
    levels: Levels  # of each link as it came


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

    def prepare(self, links: Links, *, needs_phase: bool = False, in_model: Bools | None = None) -> Taps:
        """Check each link, leave out the bad ones, and put the rest on the shared time axis.

        A sound link is `UNKNOWN` if its antenna is not `in_model` [antennas], and has no say about the rest.
        """
        cir, delay_s = self.link_cir(links), links.delay_s if self.site.shared_clock else None
        levels = measure(cir)
        outcome = self._faults(links, levels.power, delay_s)
        usable = outcome == 0

        def reject(slots: Bools, reason: Outcome) -> None:
            if np.count_nonzero(slots):
                outcome[slots], usable[slots] = reason, False

        if in_model is not None:
            reject(usable & ~in_model.take(links.antenna, mode="clip"), Outcome.UNKNOWN)
        if needs_phase:
            reject(find_phaseless(links.values, usable), Outcome.NO_PHASE)
        reject(find_noise(cir, levels, usable), Outcome.NOISE)
        start_taps = None
        if delay_s is not None and usable.any():
            start_taps, stray = self._starts(delay_s, usable)
            reject(stray, Outcome.INCONSISTENT)

        antenna = links.antenna
        if np.count_nonzero(outcome):
            antenna = np.where(usable, antenna, PADDING)
            if np.count_nonzero(to_clear := np.logical_and(outcome, levels.power)):
                cir = cir.copy()
                cir[to_clear] = 0
        if start_taps is not None and start_taps.any():
            cir = delay(cir, start_taps, self.taps)
        elif self.spare_taps:
            cir = np.pad(cir, ((0, 0), (0, 0), (0, self.spare_taps)))
        return Taps(cir, antenna, outcome, levels)

    def _faults(self, links: Links, power: Floats, delay_s: Floats | None) -> Ints:
        """[snapshots, links] the `Outcome` of each link on its own. Of several faults, the first is named."""
        outcome: Ints = self._outcome_by_antenna.take(links.antenna + 2, mode="clip")
        if links.rejected is not None:
            np.copyto(outcome, links.rejected, where=outcome == 0)
        finite = np.isfinite(power)
        if delay_s is not None:
            finite &= np.isfinite(delay_s)
        sound = np.logical_and(finite, power)
        if np.count_nonzero(sound) < sound.size:
            faulty = ~np.logical_or(sound, outcome)
            outcome[faulty] = np.where(finite[faulty], Outcome.SILENT.value, Outcome.NON_FINITE.value)
        return outcome

    @cached_property
    def _outcome_by_antenna(self) -> Ints:
        """[antennas + 3] what an index alone says of its link, from -2 to one past the site's last."""
        in_site = [Outcome.USED] * len(self.site.ids)
        return np.array([Outcome.UNKNOWN, Outcome.MISSING, *in_site, Outcome.UNKNOWN], np.int8)

    def link_cir(self, links: Links) -> Complexes:
        """[snapshots, links, link_taps] each link's taps on its own time axis, unchecked."""
        if links.values.shape[-1] != (length := self.site.length(links.domain)):
            got = links.values.shape[-1]
            raise InputError(f"{links.domain}: expected {length} values a link, got {got}")
        if links.domain == "cir" and self.site.phase:
            return links.values
        with np.errstate(all="ignore"):  # a value that is not finite spoils only its own link
            values = links.values if self.site.phase else np.abs(links.values).astype(np.complex64)
            return values if links.domain == "cir" else values @ self._cfr_to_cir

    @cached_property
    def _cfr_to_cir(self) -> Complexes:
        """[subcarriers, taps] the inverse Fourier sum, exact for an even grid that fills the band."""
        # Receivers put the strongest path near zero delay, so a window of our own choosing opens earlier.
        first_tap = 0 if self.site.taps else -(self.link_taps // 4)
        delay_s = (first_tap + np.arange(self.link_taps)) * self.site.tap_s
        offset_hz = np.array(self.site.subcarriers_hz)
        matrix = np.exp(2j * np.pi * np.outer(offset_hz, delay_s)) / len(offset_hz)
        return np.asarray(matrix, np.complex64)

    def _starts(self, delay_s: Floats, usable: Bools) -> tuple[Floats, Bools]:
        """Each link's start in taps after its snapshot's earliest, and the links too far off to belong."""
        median_s = median_of(delay_s, usable)[:, None]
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
