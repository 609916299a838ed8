"""Lays a chart over the site when the radios' offsets are unknown. The chart itself is blind to them."""

from copy import copy
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from adapos.arrays import Floats
from adapos_training.teacher import offsets
from adapos_training.teacher.anchoring import floor_grid, in_front
from adapos_training.teacher.geometry import Geometry
from adapos_training.teacher.pose_graph import descend

_STARTS = np.array([0.3, 0.5, 0.7])  # shares of the way across the floor
_STEPS = 14
_FIRST_DEVIATION = 0.15  # of the site's size
LAST_SLACK = 2.0  # leaves room for the chart's own error
_DAMPING = 0.1  # for each snapshot, over the square of the site's size
_INDEPENDENT = 30  # echoes bias whole stretches of the floor alike, however often they are measured


@dataclass(frozen=True)
class Overlay:
    geometry: Geometry  # with the offsets that suit it
    places: Floats  # [snapshots, 2] in metres
    evidence: float  # the mean log likelihood of a snapshot


def overlays(geometry: Geometry, chart: Floats) -> list[Overlay]:
    """The affine maps of `chart` [snapshots, 2] that are reached from a few starts, the best first.

    Each start puts all snapshots at one point. The first step from there is linear in the map, and so finds
    its turn, its scale and its mirroring with no search.
    """
    terms = sparse.csr_array(_terms(chart))
    loosest = max(8 * LAST_SLACK, _FIRST_DEVIATION * geometry.size_m / geometry.range_deviation_m)
    found = []
    for start in floor_grid(geometry, _STARTS):
        trial, affine = copy(geometry), np.stack([0 * start, 0 * start, start])
        for step, slack in enumerate(np.geomspace(loosest, LAST_SLACK, _STEPS).tolist()):
            if step < _STEPS / 3:
                offsets.guess(trial, terms @ affine)
            cost = offsets.pull(trial, terms, affine, slack)
            affine = descend(affine, [cost], _DAMPING * len(chart) / geometry.size_m**2)
        places = terms @ affine
        offsets.settle(trial, places, LAST_SLACK)
        found.append(Overlay(trial, places, trial.log_likelihood(slice(None), places, LAST_SLACK).mean()))
    faced = in_front(geometry, np.array([each.places.mean(0) for each in found]))
    return sorted((found[index] for index in np.flatnonzero(faced)), key=lambda each: -each.evidence)


def play_m(geometry: Geometry, places: Floats) -> float:
    """How far `places` [snapshots, 2] can shift, turn and stretch as a whole, if the offsets follow (RMS)."""
    terms = _terms(places)
    cost = offsets.pull(copy(geometry), sparse.eye_array(len(places), format="csr"), places, 1.0)
    curvature = np.einsum("ra,rb,rij->aibj", terms, terms, cost.curvature, optimize=True).reshape(6, 6)
    if cost.relief is not None:
        relief = np.tensordot(terms, cost.relief, (0, 0)).reshape(6, -1)
        curvature -= relief @ relief.T
    stiffness = np.linalg.eigvalsh(curvature * _INDEPENDENT / len(places))
    return float(np.sqrt(np.sum(1 / np.maximum(stiffness, 1e-12))))


def _terms(chart: Floats) -> Floats:
    """[snapshots, 3] two coordinates and a constant, unrelated and each of RMS one."""
    whitened = np.linalg.svd(chart - chart.mean(0), full_matrices=False)[0] * len(chart) ** 0.5
    return np.column_stack([whitened, np.ones(len(chart))])
