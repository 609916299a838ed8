"""How well a place explains the first arrivals, given where the antennas hang.

A station is a compact array, or an antenna alone. Each measurement comes either from the direct path, and
is nearly right, or from some other, and then only arrives late. Which is the case is inferred with the
places (expectation maximisation). It is learned how much likelier a strong arrival is to be direct.
"""

from collections.abc import Sized
from copy import copy
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from adapos.arrays import Bools, Floats, Ints
from adapos_training.teacher.bearings import Bearings

_SAMPLE = 700
_STRENGTH_BINS = 8
_STRAY = 0.01  # share of the arrivals that fit nothing, not even by being late
_WEIGHT = 0.3  # below one, as the errors of neighbouring snapshots are alike
_RANGE_DEVIATION_CELLS = 0.1
_FIRST_COSINE_DEVIATION = 0.02
_LEAST_COSINE_DEVIATION = 0.004


class Fit(NamedTuple):
    """Each is [..., measurements], and zero where there is no measurement."""

    residual: Floats
    direct: Floats  # the probability that it came by the direct path
    log_likelihood: Floats


class Linear(NamedTuple):
    """The stations' ranges and then the axes' cosines, near some places, with the clocks solved for."""

    residual: Floats  # [snapshots, measurements]
    slope: Floats  # [snapshots, measurements, 2] of the residual, against the place
    weight: Floats  # [snapshots, measurements]


@dataclass
class Geometry:
    names: tuple[str, ...]  # [stations]
    centre_m: Floats  # [stations, 3]
    facing: Floats  # [stations, 2] unit vectors; NaN where the site file does not say
    height_m: float  # of the device
    range_m: Floats  # [snapshots, stations] plus the snapshot's clock offset; NaN if not measured
    log_power: Floats  # [snapshots, stations]
    bearings: Bearings
    cell_m: float  # the radio's range resolution
    offsets: Floats  # [stations + axes] what the radios add to each range, and then to each cosine
    unknown: Bools  # [stations + axes] the offsets that are solved for, together with the places

    def __post_init__(self) -> None:
        self.size_m = float(np.linalg.norm(np.ptp(self.centre_m, axis=0))) + 1.0
        self.range_deviation_m = _RANGE_DEVIATION_CELLS * self.cell_m
        self.range_direct = np.full(self.range_m.shape, 0.5, np.float32)
        self.cosine_deviation = np.full(self.bearings.cosine.shape, _FIRST_COSINE_DEVIATION, np.float32)
        self.cosine_direct = np.full(self.bearings.cosine.shape, 0.6, np.float32)

    def __getitem__(self, rows: Ints) -> Self:
        """Some of the snapshots."""
        other = copy(self)
        for name in ("range_m", "log_power", "bearings", "range_direct", "cosine_deviation", "cosine_direct"):
            setattr(other, name, getattr(self, name)[rows])
        return other

    @property
    def is_range(self) -> Bools:
        """[stations + axes]"""
        return np.arange(len(self.offsets)) < len(self.names)

    @property
    def station_of(self) -> Ints:
        """[stations + axes]"""
        return np.concatenate([np.arange(len(self.names)), self.bearings.array])

    def measured(self) -> Floats:
        """[snapshots, stations + axes]"""
        return np.concatenate([self.range_m, self.bearings.cosine], 1)

    def expected(self, places: Floats) -> Floats:
        """[..., stations + axes] what perfect radios would measure of `places` [..., 2]."""
        distance, direction = self.rays(places)
        return np.concatenate([distance, self._cosines(direction)], -1)

    def _cosines(self, direction: Floats) -> Floats:
        cosines: Floats = np.einsum(
            "...ai,ai->...a", direction[..., self.bearings.array, :], self.bearings.axis
        )
        return cosines

    def rays(self, places: Floats) -> tuple[Floats, Floats]:
        """From each station to `places` [..., 2]: the distance [..., stations], and the direction."""
        device = np.concatenate([places, np.full_like(places[..., :1], self.height_m)], -1)
        ray = device[..., None, :] - self.centre_m.astype(places.dtype)
        distance = np.sqrt(np.einsum("...i,...i", ray, ray) + 1e-2)
        return distance, ray / distance[..., None]

    def fit_ranges(self, rows: Ints | slice, distance: Floats, slack: float, refine: bool = True) -> Fit:
        """`distance` broadcasts against [rows, stations]. One of the first two arrivals sets the clock."""
        excess = (self.range_m[rows] - self.offsets[self.is_range]).astype(distance.dtype) - distance
        heard, deviation = np.isfinite(excess), slack * self.range_deviation_m
        prior, late_m = self.range_direct[rows], self.size_m / 3 + self.cell_m

        def with_clock(clock: Floats) -> Fit:
            residual = np.where(heard, excess - clock, 0)
            direct = prior * _normal(residual, deviation)
            late = (1 - prior) * expit(2 * residual / deviation) * np.exp(-np.abs(residual) / late_m) / late_m
            density = direct + late + _STRAY / late_m
            return Fit(residual, heard * direct / density, heard * np.log(density * late_m))

        in_order = np.sort(np.nan_to_num(excess, nan=1e9))
        fits = []
        for clock in (in_order[..., :1], in_order[..., 1:2])[: min(1 + refine, excess.shape[-1])]:
            fit = with_clock(clock + deviation / 2)
            if refine:
                fit = with_clock(clock + deviation / 2 + _mean(fit.residual, fit.direct))
            fits.append(fit)
        first_is_better = fits[0].log_likelihood.sum(-1) >= fits[-1].log_likelihood.sum(-1)
        return Fit(
            *(np.where(first_is_better[..., None], a, b) for a, b in zip(fits[0], fits[-1], strict=True))
        )

    def fit_bearings(self, rows: Ints | slice, direction: Floats, slack: float) -> Fit:
        """`direction` broadcasts against [rows, stations, 3]."""
        cosine = self.bearings.cosine[rows] - self.offsets[~self.is_range]
        residual = cosine.astype(direction.dtype) - self._cosines(direction).astype(direction.dtype)
        heard, residual, prior = np.isfinite(residual), np.nan_to_num(residual), self.cosine_direct[rows]
        direct = prior * _normal(residual, slack * self.cosine_deviation[rows])
        density = direct + (1 - prior) / 2
        return Fit(residual, heard * direct / density, heard * np.log(2 * density))

    def log_likelihood(self, rows: Ints | slice, places: Floats, slack: float, refine: bool = True) -> Floats:
        """Of `places` [..., rows or 1, 2], against measurements that say nothing; one for each row."""
        distance, direction = self.rays(places)
        ranges, cosines = (
            self.fit_ranges(rows, distance, slack, refine),
            self.fit_bearings(rows, direction, slack),
        )
        total: Floats = ranges.log_likelihood.sum(-1) + cosines.log_likelihood.sum(-1)
        return total

    def without(self, stations: Ints | list[int]) -> Self:
        """The same stations, with nothing measured at `stations`."""
        gone = np.isin(np.arange(len(self.names)), stations)
        other = copy(self)
        other.range_m = np.where(gone, np.nan, self.range_m)
        other.bearings = replace(
            self.bearings, cosine=np.where(gone[self.bearings.array], np.nan, self.bearings.cosine)
        )
        return other

    def moved(self, station: int, to_m: Floats) -> Self:
        """The same measurements, with `station` at `to_m` [2]."""
        other = copy(self)
        other.centre_m = self.centre_m.copy()
        other.centre_m[station, :2] = to_m
        return other

    def linearised(self, places: Floats, slack: float) -> Linear:
        """Near `places` [snapshots, 2]."""
        distance, direction = self.rays(places)
        ranges = self.fit_ranges(slice(None), distance, slack)
        # Taking out the weighted means is what solving for each snapshot's clock comes to.
        slope = np.stack([_mean(direction[..., i], ranges.direct) - direction[..., i] for i in (0, 1)], -1)
        residual = ranges.residual - _mean(ranges.residual, ranges.direct)
        weight = _WEIGHT * ranges.direct / (slack * self.range_deviation_m) ** 2
        by_range = Linear(residual, slope, weight)

        cosines = self.fit_bearings(slice(None), direction, slack)
        direction, axis = direction[:, self.bearings.array], self.bearings.axis
        across = axis - direction * (direction * axis).sum(2, keepdims=True)
        slope = -across[..., :2] / distance[:, self.bearings.array, None]
        weight = _WEIGHT * cosines.direct / (slack * self.cosine_deviation) ** 2
        by_bearing = Linear(cosines.residual, slope, weight)
        return Linear(*(np.concatenate(parts, 1) for parts in zip(by_range, by_bearing, strict=True)))

    def learn_noise(self, places: Floats, slack: float) -> None:
        """From `places` [snapshots, 2]: how often arrivals of each strength are direct, and how exact."""
        distance, direction = self.rays(places)
        strength = self.log_power + 2 * np.log(distance)
        strength -= np.fmax.reduce(strength, 1, keepdims=True)
        edges = np.quantile(strength[np.isfinite(strength)], np.arange(1, _STRENGTH_BINS) / _STRENGTH_BINS)
        bins = np.searchsorted(edges, strength)

        ranges = self.fit_ranges(slice(None), distance, slack)
        self.range_direct = _by_bin(bins, ranges.direct, np.isfinite(self.range_m)).clip(0.02, 0.95)
        bins = bins[:, self.bearings.array]
        cosines = self.fit_bearings(slice(None), direction, slack)
        self.cosine_direct = _by_bin(bins, cosines.direct, np.isfinite(self.bearings.cosine)).clip(0.02, 0.95)
        if slack == 1:
            self.cosine_deviation = np.sqrt(
                _by_bin(bins, cosines.residual**2, cosines.direct) + _LEAST_COSINE_DEVIATION**2
            )


def sample(rows: Sized) -> Ints:
    """Enough of `rows` for any one estimate, evenly spread."""
    return np.arange(0, len(rows), 1 + len(rows) // _SAMPLE)


def _normal(residual: Floats, deviation: Floats | float) -> Floats:
    density: Floats = np.exp(-0.5 * np.minimum((residual / deviation) ** 2, 100)) / (2.5066 * deviation)
    return density


def _mean(values: Floats, weight: Floats) -> Floats:
    mean: Floats = (values * weight).sum(-1, keepdims=True) / (weight.sum(-1, keepdims=True) + 1e-9)
    return mean


def _by_bin(bins: Ints, values: Floats, weight: Floats | Bools) -> Floats:
    """The weighted mean of the `values` in each one's bin."""
    total, count = (
        np.bincount(bins.ravel(), part.ravel(), _STRENGTH_BINS) for part in (values * weight, weight)
    )
    return (total / (count + 1e-9))[bins].astype(np.float32)
