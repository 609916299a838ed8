"""Chooses how to place the snapshots: by labels, by the antennas' positions, or as a chart."""

import logging
from dataclasses import replace

import numpy as np

from adapos.arrays import Floats
from adapos.errors import InputError
from adapos.model_file import Source
from adapos_training.placement import Placement, radius_of
from adapos_training.snapshots import FEWEST_SNAPSHOTS, Snapshots
from adapos_training.teacher import by_geometry
from adapos_training.teacher.by_labels import FEWEST_POINTS, Pins, pin_chart
from adapos_training.teacher.calibration import calibrated_at
from adapos_training.teacher.diagnosis import agreement
from adapos_training.teacher.geometry import Geometry
from adapos_training.teacher.lookalikes import Lookalikes
from adapos_training.teacher.stations import measure
from adapos_training.teacher.tracks import MOST_FOLDED, Tracks

log = logging.getLogger(__name__)

_ENOUGH_LABELLED = 0.5
# These three are set on training recordings whose truth is known, so that the errors' long tail is covered.
_CHART_ERROR_PACES = 1.3
_PINNED_ERROR = 1.4  # times what a few labels show, since they seldom fall where a chart is bent most
# Leaving antennas out moves the places more than they are off, and the part of their error that
# differs from pass to pass shows in calibration anyway.
_UNSEEN_ERROR = 0.65
_CLEAR_SIGHT = 0.7  # the agreement with the geometry at which paths count as mostly direct
_LEAST_JOINED, _LEAST_REVISITED, _LEAST_KEPT = 0.7, 0.3, 0.9
_MOST_LABEL_MISS = 0.15  # of the places' radius


def place(snapshots: Snapshots, rng: np.random.Generator) -> Placement:
    """Use all that the recording and its site file offer. Raises if the result is not worth learning."""
    labels = int(snapshots.labelled.sum())
    surveyed = Placement(frame="site", learned_from=("labels",), places=snapshots.label_m, surveyed=True)
    if labels >= max(FEWEST_SNAPSHOTS, _ENOUGH_LABELLED * len(snapshots)):
        known = snapshots[snapshots.labelled]
        known = known[known.sample(2000)]
        geometry = measure(known)
        height_m = _sight_height_m(known, geometry, known.label_m)
        if geometry and height_m is None:
            height_m = _sight_height_m(known, calibrated_at(geometry, known.label_m), known.label_m)
        return replace(surveyed, sight_height_m=height_m)
    log.info("Placing %d snapshots, of which %d have labels.", len(snapshots), labels)
    try:
        return _estimate(snapshots, rng)
    except InputError as error:
        if labels < FEWEST_SNAPSHOTS:
            raise
        log.warning("Only the %d labelled snapshots are used: %s.", labels, error)
        return surveyed


def _estimate(snapshots: Snapshots, rng: np.random.Generator) -> Placement:
    tracks = Tracks.of(snapshots, rng)
    chart = tracks.chart(rng) if tracks else None
    why_not = "the site file gives none"
    if geometry := measure(snapshots):
        try:
            ties, free_height = tracks or Lookalikes(snapshots), snapshots.site.device_height_m is None
            solution = by_geometry.solve(geometry, ties, chart, free_height=free_height)
            return _from_geometry(snapshots, solution)
        except by_geometry.NoFrame as error:
            why_not = str(error)
    if tracks is None or chart is None:
        timed = len(snapshots.steps) > 0
        raise InputError(
            f"there is too little to learn from. Labels: {snapshots.labelled.sum()}, and alone it takes "
            f"{FEWEST_SNAPSHOTS}. Antenna positions: {why_not}. Time stamps: "
            + ("they show no device moving smoothly; check time_s and device" if timed else "there are none")
        )
    if geometry:
        log.warning("The antennas' positions are not used: %s.", why_not.rstrip("."))
    return _from_chart(snapshots, tracks, chart)


def _from_geometry(snapshots: Snapshots, solution: by_geometry.Solution) -> Placement:
    anchored, places = solution.anchored, solution.places
    sources: tuple[Source, ...] = ("geometry", "time") if isinstance(anchored.ties, Tracks) else ("geometry",)
    pins = Pins.of(anchored.nodes, places, snapshots.label_m)
    if len(pins.label_m):
        if (miss_m := np.median(pins.miss_m(places))) > _MOST_LABEL_MISS * radius_of(places):
            raise by_geometry.NoFrame(
                f"they put the labelled snapshots about {miss_m:.1f} m from their labels. "
                "Are both in the same coordinates?"
            )
        places = anchored.relax(places, (1.0,) * 4, lambda now, _: [pins.pull(now, solution.error_m + 1e-3)])
        sources = ("labels", *sources)
    places = anchored.nodes.to_snapshots @ places
    return Placement(
        frame="site",
        learned_from=sources,
        places=_with_labels(snapshots, places),
        error=_UNSEEN_ERROR * solution.error_m,
        checks=solution.checks,
        sight_height_m=_sight_height_m(snapshots, anchored.geometry, places) if solution.as_given else None,
    )


def _from_chart(snapshots: Snapshots, tracks: Tracks, chart: Floats) -> Placement:
    to_snapshots = tracks.nodes.to_snapshots
    unlabelled = Placement(
        frame="chart",
        learned_from=("time",),
        places=to_snapshots @ chart,
        error=_CHART_ERROR_PACES,
        checks=_checked(tracks, chart),
    )
    if not snapshots.labelled.any():
        return unlabelled
    pins = Pins.of(tracks.nodes, chart, snapshots.label_m)
    if not pins.span(chart):
        raise InputError(
            f"position_m: the labels do not fix a frame. It takes at least {FEWEST_POINTS} points, spread "
            "over the floor and not in one line. For a chart, train with --no-labels"
        )
    places, error_m = pin_chart(tracks, chart, pins)
    if error_m > _MOST_LABEL_MISS * radius_of(places):
        raise InputError(
            "position_m: the labels do not fit the tracks; a label that is left out is missed by "
            f"{error_m:.1f} m. Check that each is on the right snapshot"
        )
    return replace(
        unlabelled,
        frame="site",
        learned_from=("labels", "time"),
        places=_with_labels(snapshots, to_snapshots @ places),
        error=_PINNED_ERROR * error_m,
    )


def _checked(tracks: Tracks, chart: Floats) -> dict[str, float]:
    """The chart's checks, if it passes them."""
    checks = {"joined": float(np.isfinite(chart[:, 0]).mean()), **tracks.checks(chart)}
    if checks["joined"] < _LEAST_JOINED or checks["revisited"] < _LEAST_REVISITED:
        raise InputError(
            "the tracks seldom cross, so they settle no chart; record more passes over the floor"
        )
    if checks["folded"] > MOST_FOLDED or checks["closures_kept"] < _LEAST_KEPT:
        raise InputError(
            f"the chart is folded or torn: {checks['folded']:.0%} of it lies on other places, and it keeps "
            f"{checks['closures_kept']:.0%} of the revisits together. Record for longer, or give antenna "
            "positions"
        )
    if checks["joined"] < 1:
        log.warning("%.1f%% of the tracks meet no others, and are left out.", 100 - 100 * checks["joined"])
    return checks


def _sight_height_m(snapshots: Snapshots, geometry: Geometry | None, places: Floats) -> float | None:
    if geometry is None or not np.isfinite(snapshots.site.positions_m).all():
        return None
    clear = snapshots.site.phase and agreement(geometry, places) > _CLEAR_SIGHT
    return float(geometry.height_m) if clear else None


def _with_labels(snapshots: Snapshots, places: Floats) -> Floats:
    """A label stands for its own snapshot, unless it is far from where everything else puts it."""
    miss_m = np.linalg.norm(places - snapshots.label_m, axis=1)
    doubted = miss_m > 2 * _MOST_LABEL_MISS * radius_of(places)
    if doubted.any():
        x, y = snapshots.label_m[np.nanargmax(miss_m)]
        log.warning(
            "%d labels fit nothing else and are not used, such as x = %g, y = %g.", doubted.sum(), x, y
        )
    return np.where((snapshots.labelled & ~doubted)[:, None], snapshots.label_m, places)
