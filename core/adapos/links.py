"""A batch of links as they arrive, and the checks on them that need no history."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from adapos.arrays import Bools, Complexes, Floats, Ints
from adapos.site import Domain

PADDING = -1
"""The antenna index of a slot that holds no link."""

_FEWEST_TAPS_TO_JUDGE = 12
_LOUD_OVER_FLOOR = 10.0
_TINY = np.finfo(np.float32).tiny


class Outcome(IntEnum):
    """What became of a link. Everything after `MISSING` is a reason for rejecting it."""

    USED = 0
    MISSING = 1
    UNKNOWN = 2
    WRONG_LENGTH = 3
    NON_FINITE = 4
    SILENT = 5
    NOISE = 6
    FROZEN = 7
    INCONSISTENT = 8
    DISABLED = 9
    NO_PHASE = 10


REASONS = {outcome.value: outcome.name.lower() for outcome in Outcome if outcome > Outcome.MISSING}
"""The public name of each reason for rejecting a link."""


@dataclass(slots=True)
class Links:
    """Snapshots with their links in any order. A slot whose antenna is `PADDING` may hold anything."""

    values: Complexes  # [snapshots, links, taps or subcarriers] complex64
    antenna: Ints  # [snapshots, links] int64, index in the site file
    domain: Domain = "cir"
    delay_s: Floats | None = None  # [snapshots, links] when each first tap starts on the shared time axis
    rejected: Ints | None = None  # [snapshots, links] an `Outcome` that the values cannot show, else 0

    def __len__(self) -> int:
        return len(self.antenna)

    @property
    def kind(self) -> tuple[Domain, bool]:
        """Batches can be joined only if this is the same."""
        return self.domain, self.delay_s is None

    def __getitem__(self, rows: slice | Ints) -> "Links":
        delay_s = None if self.delay_s is None else self.delay_s[rows]
        rejected = None if self.rejected is None else self.rejected[rows]
        return Links(self.values[rows], self.antenna[rows], self.domain, delay_s, rejected)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """One batch in aligned memory, padded to the widest part. All are of one `kind`."""
        first = parts[0]
        if len(parts) == 1 and first.values.flags.aligned:
            return first
        counts, widths = zip(*[part.antenna.shape for part in parts], strict=True)
        shape = sum(counts), max(widths)
        values = np.zeros((*shape, first.values.shape[2]), np.complex64)
        antenna, delay_s, rejected = np.full(shape, PADDING), np.zeros(shape), np.zeros(shape, np.int8)
        start = 0
        for part, count, width in zip(parts, counts, widths, strict=True):
            slots = slice(start, start + count), slice(width)
            values[slots], antenna[slots] = part.values, part.antenna
            if part.delay_s is not None:
                delay_s[slots] = part.delay_s
            if part.rejected is not None:
                rejected[slots] = part.rejected
            start += count
        return cls(values, antenna, first.domain, None if first.delay_s is None else delay_s, rejected)

    @classmethod
    def side_by_side(cls, parts: Sequence[Self]) -> Self:
        """The links of all `parts`, which have the same snapshots and domain. A `delay_s` left out is 0."""

        def joined(arrays: list[NDArray[Any] | None], dtype: type) -> NDArray[Any] | None:
            if all(array is None for array in arrays):
                return None
            pairs = zip(parts, arrays, strict=True)
            return np.hstack(
                [np.zeros(part.antenna.shape, dtype) if own is None else own for part, own in pairs]
            )

        return cls(
            np.hstack([part.values for part in parts]),
            np.hstack([part.antenna for part in parts]),
            parts[0].domain,
            joined([part.delay_s for part in parts], np.float64),
            joined([part.rejected for part in parts], np.int8),
        )

    def only(self, slots: Bools) -> "Links":
        """Each snapshot with just the links that `slots` [links] picks."""
        delay_s = None if self.delay_s is None else self.delay_s[:, slots]
        rejected = None if self.rejected is None else self.rejected[:, slots]
        return Links(self.values[:, slots], self.antenna[:, slots], self.domain, delay_s, rejected)


class SiteOrder:
    """Moves arrays from the order in which links were sent to the order of the site's antennas."""

    def __init__(self, antenna: Ints, antennas: int) -> None:
        # Padding and unknown antennas land in one spare column, which is then cut off.
        self._slots = np.arange(len(antenna))[:, None], np.minimum(np.maximum(antenna, PADDING), antennas)
        self._shape = len(antenna), antennas + 1

    def __call__(self, by_link: NDArray[Any], absent: float = 0) -> NDArray[Any]:
        """[snapshots, links, ...] as [snapshots, antennas, ...], with `absent` where no link came."""
        by_antenna = np.zeros(self._shape + by_link.shape[2:], by_link.dtype)
        if absent:
            by_antenna.fill(absent)
        by_antenna[self._slots] = by_link
        return by_antenna[:, :-1]


@dataclass(frozen=True, slots=True)
class Levels:
    """How strong each link is, and whether a signal stands out of its noise."""

    power: Floats  # [snapshots, links] float64 mean(|h|^2); not finite if a tap is not, and 0 if silent
    even: Bools  # [snapshots, links] the taps are as even as white noise


def measure(cir: Complexes) -> Levels:
    """The levels of `cir` [snapshots, links, taps], at any scale that float32 can hold.

    For white noise, mean(|h|^2) / mean(|h|)^2 is 4 / pi. A signal's peaks raise it.
    """
    taps = cir.shape[-1]
    with np.errstate(all="ignore"):
        magnitude = np.abs(cir)
        total = np.einsum("slt->sl", magnitude)
        magnitude /= np.maximum(total, _TINY)[..., None]
        unevenness = taps * np.einsum("slt,slt->sl", magnitude, magnitude)
        power = np.square(total, dtype=np.float64) * unevenness / taps**2
    power[total < _TINY] = 0
    if taps < _FEWEST_TAPS_TO_JUDGE:
        return Levels(power, np.zeros(power.shape, bool))
    return Levels(power, unevenness < 1 / (np.pi / 4 - 0.9 / taps**0.5))


def find_noise(cir: Complexes, levels: Levels, usable: Bools) -> Bools:
    """[snapshots, links] the links that hold no signal, yet are loud beside their snapshot's others.

    A link is loud if it stands well above the noise floor of the links that do hold a signal, so a weak
    or blocked link passes.
    """
    even = usable & levels.even
    if np.count_nonzero(even):
        rows = np.flatnonzero(even.any(1))
        quartile = np.sort(np.abs(cir[rows]))[..., cir.shape[-1] // 4]
        # The lower quartile of noise power is -log(3/4) times its mean.
        floor = median_of(np.square(quartile, dtype=np.float64) / -np.log(0.75), usable[rows] & ~even[rows])
        even[rows] &= levels.power[rows] > _LOUD_OVER_FLOOR * floor[:, None]
    return even


def find_phaseless(values: Complexes, usable: Bools) -> Bools:
    """[snapshots, links] the `usable` links that are purely real, as magnitudes are.

    A few values may be real by chance, so short links are judged only together with their whole snapshot.
    """
    length = values.shape[-1]
    real: Bools = usable & (values[..., length // 3].imag == 0)  # one value clears nearly every link
    if not np.count_nonzero(real):
        return real
    real[real] = ~values[real].imag.any(-1)
    if length < _FEWEST_TAPS_TO_JUDGE:
        real &= ((real == usable).all(1) & (length * real.sum(1) >= _FEWEST_TAPS_TO_JUDGE))[:, None]
    return real


def median_of(values: Floats, among: Bools) -> Floats:
    """[snapshots] the lower median of the `values` [snapshots, links] that `among` picks; inf for none."""
    in_order = np.sort(np.where(among, values, np.inf))
    median: Floats = in_order[np.arange(len(values)), (among.sum(1) - 1) // 2]
    return median
