"""Lays a chart over the site when the radios' offsets are unknown. The chart itself is blind to them."""

from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from adapos.arrays import Floats
from adapos.scoring import Affine
from adapos_training.teacher import offsets
from adapos_training.teacher.anchoring import floor_grid, in_front
from adapos_training.teacher.diagnosis import agreement
from adapos_training.teacher.geometry import Geometry, sample
from adapos_training.teacher.phases import rephased
from adapos_training.teacher.pose_graph import Nodes, descend

_STARTS = np.array([0.3, 0.5, 0.7])  # shares of the way across the floor
_STEPS = 14  # from the first deviation to the last slack; in the first third, offsets are only guessed
_FIRST_DEVIATION = 0.15  # of the site's size; so loose that any start feels every arrival
_LAST_SLACK = 2.0  # leaves room for the chart's own error
_DAMPING = 0.1  # for each snapshot, over the square of the site's size
_RIVAL_EVIDENCE = 0.1  # in the mean log likelihood of a snapshot
_INDEPENDENT = 30  # echoes bias whole stretches of the floor alike, however often they are measured


class _Overlay(NamedTuple):
    geometry: Geometry  # with the offsets that suit it
    places: Floats  # [snapshots, 2] in metres
    evidence: float  # the mean log likelihood of a snapshot


class Overlays:
    """The ways in which a chart fits the site, with no trust in the radios' delays or phases."""

    def __init__(self, geometry: Geometry, nodes: Nodes, chart: Floats) -> None:
        """`chart` [nodes, 2] has the right shape, and NaN where it has no place."""
        points = nodes.to_snapshots @ chart
        charted = np.flatnonzero(np.isfinite(points[:, 0]))
        rows = charted[sample(charted)]
        some, self._points = geometry[rows], points[rows]
        self._geometry = replace(
            some, bearings=rephased(some.bearings, None)[0], unknown=np.ones_like(some.unknown)
        )
        fits = _fits(self._geometry, self._points)
        best = fits[0]
        rivals = [each for each in fits if each.evidence > best.evidence - _RIVAL_EVIDENCE]
        self.places = Affine.fit(self._points, best.places)(chart)  # [nodes, 2] in metres, at best
        self.offsets = best.geometry.offsets
        self.agreement = agreement(best.geometry, best.places)
        # How far off the farthest lies that fits about as well, such as a mirror image.
        self.rivals_m = max(
            float(np.linalg.norm(each.places - best.places, axis=1).mean()) for each in rivals
        )

    def agreement_if_shrunk(self, scale: float) -> float:
        """Had the site file's lengths been `scale` times shorter."""
        best = _fits(replace(self._geometry, centre_m=self._geometry.centre_m / scale), self._points)[0]
        return agreement(best.geometry, best.places)


def _fits(geometry: Geometry, chart: Floats) -> list[_Overlay]:
    """The affine maps of `chart` [snapshots, 2] that are reached from a few starts, the best first.

    Each start puts all snapshots at one point. The first step from there is linear in the map, and so finds
    its turn, its scale and its mirroring with no search.
    """
    terms = sparse.csr_array(_terms(chart))
    loosest = max(8 * _LAST_SLACK, _FIRST_DEVIATION * geometry.size_m / geometry.range_deviation_m)
    found = []
    for start in floor_grid(geometry, _STARTS):
        trial, affine = copy(geometry), np.stack([0 * start, 0 * start, start])
        for step, slack in enumerate(np.geomspace(loosest, _LAST_SLACK, _STEPS).tolist()):
            if step < _STEPS / 3:
                offsets.guess(trial, terms @ affine)
            cost = offsets.pull(trial, terms, affine, slack)
            affine = descend(affine, [cost], _DAMPING * len(chart) / geometry.size_m**2)
        places = terms @ affine
        offsets.settle(trial, places, _LAST_SLACK)
        found.append(_Overlay(trial, places, trial.log_likelihood(slice(None), places, _LAST_SLACK).mean()))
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
