"""Compares the site file with what was measured, and finds what is wrong in it."""

from dataclasses import dataclass, replace

import numpy as np

from adapos.arrays import Floats, Ints
from adapos_training.teacher import offsets
from adapos_training.teacher.anchoring import Anchored, can_fix_a_frame
from adapos_training.teacher.geometry import Geometry, sample

_ALL = slice(None)
_SUSPECTS = 6
_SLACKS = (4.0,) * 3 + (2.0,) * 3 + (1.0,) * 2
_CLEAR_GAIN = 0.4  # in the mean log likelihood of a snapshot
_LEAST_SHIFT = 0.05  # of the site's size; an obstacle in front of a station can feign less


@dataclass(frozen=True)
class Misplaced:
    station: int
    seen_at_m: Floats  # [2]
    places: Floats  # [nodes, 2] as the other stations have them


def agreement(geometry: Geometry, places: Floats) -> float:
    """The share of the measurements that `places` [snapshots, 2] explain, beyond those that chance does."""
    rows = sample(places)
    elsewhere = np.random.default_rng(0).permutation(rows)
    (ours, count), (chance, _) = (_fitting(geometry, rows, places[which]) for which in (rows, elsewhere))
    return float((ours.sum() - chance.sum()) / max(1, count.sum() - chance.sum()))


def mirrored_axes(geometry: Geometry, places: Floats) -> list[int]:
    """The bearing axes whose cosines fit `places` [snapshots, 2] far better with the other sign."""
    rows = sample(places)
    direction = geometry.rays(places[rows])[1]
    as_given, mirrored = (
        candidate.fit_bearings(rows, direction, 2.0).direct.mean(0)
        for candidate in (geometry, mirror(geometry, list(range(len(geometry.bearings.axis)))))
    )
    return np.flatnonzero(mirrored > 1.5 * as_given + 0.1).tolist()


def mirror(geometry: Geometry, axes: list[int]) -> Geometry:
    sign = np.where(np.isin(np.arange(len(geometry.bearings.axis)), axes), -1, 1)
    return replace(geometry, bearings=replace(geometry.bearings, axis=geometry.bearings.axis * sign[:, None]))


def wrong_scale(geometry: Geometry, places: Floats) -> float | None:
    """How many times longer the site file's lengths are than the delays say, if they are clearly not metres.

    Each station's own offset is taken out first, so that cables of unequal length do not count.
    """
    excess = [geometry.range_m, geometry.rays(places)[0]]
    measured, expected = (np.diff(np.where(np.isfinite(excess[0]), part, np.nan), axis=1) for part in excess)
    enough = np.isfinite(measured).sum(0) > 100
    if not enough.any():
        return None
    spread = [
        np.subtract(*np.nanquantile(part[:, enough], [0.9, 0.1], axis=0)) for part in (expected, measured)
    ]
    # Blocked paths widen the measured spread, so only a narrow one is proof.
    scale = float(np.median(spread[0] / (spread[1] + 1e-9)))
    return scale if scale > 1.7 else None


def evidence_if_moved(anchored: Anchored, fault: Misplaced) -> float:
    """The mean log likelihood of a snapshot, had the site file put the station where it seems to hang."""
    corrected = anchored.on(anchored.geometry.moved(fault.station, fault.seen_at_m))
    return corrected.evidence(corrected.relax(fault.places, offsets.SLACKS))


def leave_out_in_turn(anchored: Anchored, start: Floats) -> tuple[Misplaced | None, float]:
    """Solve from `start` [nodes, 2] without each station, and see where that station then seems to hang.

    The whole solution would bend to suit a misplaced station, and hide it. How far the places move from one
    solution to the next gives the second result: their error along one axis, in metres (the jackknife).
    """
    geometry, to_snapshots = anchored.geometry, anchored.nodes.to_snapshots
    rows = sample(to_snapshots @ start)
    fitting, count = _fitting(geometry, rows, (to_snapshots @ start)[rows])
    heard = np.flatnonzero(count)
    # Unknown offsets take up part of a shift, so that less of it is left to show.
    slacks, more_fits = (offsets.SLACKS, 1.25) if geometry.unknown.any() else (_SLACKS, 1.4)
    solutions, suspects = [], {}
    for station in heard[np.argsort(fitting[heard] / count[heard])[:_SUSPECTS]].tolist():
        others = Anchored(geometry.without([station]), anchored.ties)
        solutions.append(others.relax(start, slacks))
        if not can_fix_a_frame(others.geometry):
            continue  # the others alone are no witness
        places = (to_snapshots @ solutions[-1])[rows]
        stayed = geometry[rows]
        stayed.offsets = others.geometry.offsets
        for slack in slacks if geometry.unknown.any() else ():
            offsets.settle(stayed, places, slack)
        moved = _moved(stayed, station, places)
        before, after = (each.log_likelihood(_ALL, places, 1.0).mean() for each in (stayed, moved))
        fitted, fits = (_fitting(each, _ALL, places)[0][station] for each in (stayed, moved))
        shift_m = np.linalg.norm(moved.centre_m - geometry.centre_m)
        clear = after > before + _CLEAR_GAIN and fits > more_fits * fitted
        if clear and shift_m > _LEAST_SHIFT * geometry.size_m:
            suspects[after] = Misplaced(station, moved.centre_m[station, :2], solutions[-1])
    error_m = np.sqrt((len(heard) - 1) * np.var(solutions, axis=0).mean(1)).mean()
    return suspects[max(suspects)] if suspects else None, float(error_m)


def _fitting(geometry: Geometry, rows: Ints | slice, places: Floats) -> tuple[Floats, Floats]:
    """[stations] how many measurements fit, and how many there are. The bounds are fixed, not learned."""
    distance, direction = geometry.rays(places)
    ranges, cosines = geometry.fit_ranges(rows, distance, 1.0), geometry.fit_bearings(rows, direction, 1.0)
    timed, sighted = np.isfinite(geometry.range_m[rows]), np.isfinite(geometry.bearings.cosine[rows])
    on_time = timed & (np.abs(ranges.residual) < 2 * geometry.range_deviation_m)
    on_time &= on_time.sum(1, keepdims=True) > 1  # the free clock lets any one arrival fit
    in_line = sighted & (np.abs(cosines.residual) < 0.04)
    of_station = geometry.bearings.array[:, None] == np.arange(len(geometry.names))
    return on_time.sum(0) + in_line.sum(0) @ of_station, timed.sum(0) + sighted.sum(0) @ of_station


def _moved(geometry: Geometry, station: int, places: Floats) -> Geometry:
    """With the station where its measurements are likeliest, by a grid search that closes in."""
    for reach, side, slack in ((1.0, 15, 6.0), (0.15, 7, 3.0), (0.05, 7, 1.5), (0.015, 5, 1.0)):
        shifts = np.stack(np.meshgrid(*[np.linspace(-reach, reach, side)] * 2), -1).reshape(-1, 2)
        trials = [
            geometry.moved(station, to) for to in geometry.centre_m[station, :2] + geometry.size_m * shifts
        ]
        if geometry.unknown.any():
            offsets.carry_over(geometry, trials, places, slack)
        evidence = [trial.log_likelihood(_ALL, places, slack, refine=slack < 3).sum() for trial in trials]
        geometry = trials[np.argmax(evidence)]
    return geometry
