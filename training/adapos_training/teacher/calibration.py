"""Finds out whether the radios add fixed delays and phases of their own, and takes them out."""

import logging
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from adapos.arrays import Floats
from adapos.scoring import Affine
from adapos.site import LIGHT_M_S
from adapos_training.teacher import diagnosis, offsets
from adapos_training.teacher.anchoring import Anchored
from adapos_training.teacher.geometry import Geometry
from adapos_training.teacher.overlay import LAST_SLACK, overlays, play_m
from adapos_training.teacher.phases import rephased
from adapos_training.teacher.tracks import ANNEALING

log = logging.getLogger(__name__)

_SLACKS = (4.0, 2.0, 2.0, 2.0, 1.0, 1.0, 1.0, 1.0)
_CLEAR_GAIN = 0.15  # in the mean log likelihood of a snapshot
_RIVAL_EVIDENCE = 0.1
DEBUG = False


@dataclass(frozen=True)
class Calibration:
    anchored: Anchored  # its geometry holds the offsets
    places: Floats  # [nodes, 2] in metres
    play_m: float  # how far the places could lie from here with other offsets, and fit about as well


def calibrate(given: Anchored, places: Floats, chart: Floats | None) -> Calibration | None:
    """None unless offsets explain the arrivals clearly better than `places` [nodes, 2] do with none.

    `chart` [nodes, 2] has the right shape, and NaN where it has no place.
    """
    geometry, to_snapshots = given.geometry, given.nodes.to_snapshots
    shape = places if chart is None else chart
    charted = np.flatnonzero(np.isfinite(to_snapshots @ shape[:, 0]))
    rows = charted[diagnosis.sample(charted)]
    points = (to_snapshots @ shape)[rows]
    best, *rivals = overlays(_without_trust(geometry[rows]), points)
    start = np.where(np.isfinite(shape), Affine.fit(points, best.places)(shape), places)

    free = _rephased(geometry, to_snapshots @ start)
    free.offsets = best.geometry.offsets * free.is_range
    anchored = given.on(free)
    start = anchored.relax(start, _SLACKS)
    if DEBUG: print('   gain', anchored.evidence(start), given.evidence(places), free.offsets)
    if anchored.evidence(start) < given.evidence(places) + _CLEAR_GAIN:
        return None
    anchored = given.on(_needed(geometry, free, to_snapshots @ start))
    found = anchored.relax(start, ANNEALING[3:])
    apart_m = [
        np.linalg.norm(rival.places - best.places, axis=1).mean()
        for rival in rivals
        if rival.evidence > best.evidence - _RIVAL_EVIDENCE
    ]
    play = play_m(anchored.geometry[rows], (to_snapshots @ found)[rows])
    if DEBUG: print('   play', play, max(apart_m, default=0), anchored.evidence(found))
    return Calibration(anchored, found, max([play, *apart_m]))


def _without_trust(geometry: Geometry) -> Geometry:
    """With every offset unknown, and cosines that are right but for theirs, whatever the phases are."""
    bearings = rephased(geometry.bearings, None)[0]
    return replace(geometry, bearings=bearings, unknown=np.ones_like(geometry.unknown))


def _rephased(geometry: Geometry, places: Floats) -> Geometry:
    """With the phases that suit `places` [snapshots, 2] taken out, and every offset unknown."""
    bearings = rephased(geometry.bearings, geometry.rays(places)[1])[0]
    return replace(geometry, bearings=bearings, unknown=np.ones_like(geometry.unknown))


def _needed(given: Geometry, free: Geometry, places: Floats) -> Geometry:
    """`free`, but with the delays or the phases as given, if `places` [snapshots, 2] fit them as well."""
    rows = diagnosis.sample(places)
    afresh = _rephased(given, places)
    afresh.offsets = free.offsets * free.is_range
    only_delays = replace(afresh, bearings=given.bearings, unknown=afresh.is_range)
    only_phases = replace(afresh, offsets=given.offsets, unknown=~afresh.is_range)
    evidence = [
        each[rows].log_likelihood(slice(None), places[rows], LAST_SLACK).mean()
        for each in (only_delays, only_phases, afresh)
    ]
    if DEBUG: print('   kinds', np.array(evidence))
    return (only_delays, only_phases, afresh)[np.argmax(np.subtract(evidence, [0, 0, _CLEAR_GAIN]))]
