"""Places the snapshots in metres from the antennas' positions, or says why that cannot be done."""

import logging
from dataclasses import dataclass

import numpy as np

from adapos.arrays import Floats
from adapos_training.placement import radius_of
from adapos_training.teacher import diagnosis
from adapos_training.teacher.anchoring import Anchored, can_fix_a_frame, laid_over
from adapos_training.teacher.calibration import calibrate
from adapos_training.teacher.geometry import Geometry
from adapos_training.teacher.lookalikes import Lookalikes
from adapos_training.teacher.tracks import MOST_FOLDED, Tracks

log = logging.getLogger(__name__)

_LEAST_AGREEMENT = 0.2
_MOST_BENT = 0.15  # of the places' radius
_MOST_UNSETTLED = 0.15  # of the same
_FAIR_REVISITS = 0.9


class NoFrame(Exception):
    """The antennas' positions do not settle a frame. The message says why."""


@dataclass(frozen=True)
class Solution:
    anchored: Anchored
    places: Floats  # [nodes, 2] in metres
    error_m: float  # along one axis
    checks: dict[str, float]
    as_given: bool  # nothing in the site file had to be corrected


def solve(
    geometry: Geometry, ties: Tracks | Lookalikes, chart: Floats | None, *, free_height: bool
) -> Solution:
    """Mirrored arrays are turned round, and a few misplaced stations are left out. Each is named."""
    if not can_fix_a_frame(geometry):
        raise NoFrame(
            "they are too few, or all in one line. It takes three antennas on a shared clock or two arrays, "
            "and boresight_deg if they line one wall"
        )
    misplaced: list[str] = []
    may_mirror = True
    while True:
        anchored = Anchored(geometry, ties, free_height=free_height)
        places = anchored.solve(chart)
        if calibration := calibrate(anchored, places, chart):
            anchored, places = calibration.anchored, calibration.places
        snapshots = anchored.nodes.to_snapshots @ places
        if may_mirror and (axes := diagnosis.mirrored_axes(anchored.geometry, snapshots)):
            for station in np.unique(geometry.bearings.array[axes]):
                log.warning(
                    "The %s is mirrored: the site file lists its elements' positions the wrong way round. "
                    "Training turns it round; correct the file.",
                    geometry.names[station],
                )
            geometry, may_mirror = diagnosis.mirror(geometry, axes), False
            continue
        if scale := diagnosis.wrong_scale(anchored.geometry, snapshots):
            raise NoFrame(
                f"they lie about {scale:.1f} times as far apart as the delays say. Give them in metres"
            )
        start = places if chart is None else laid_over(chart, places)
        fault, error_m = diagnosis.leave_out_in_turn(anchored, start)
        if fault is None:
            break
        (x, y), (given_x, given_y, _) = fault.seen_at_m, geometry.centre_m[fault.station]
        misplaced.append(
            f"{geometry.names[fault.station]} seems to hang near x = {x:.1f}, y = {y:.1f} m, "
            f"not at x = {given_x:.1f}, y = {given_y:.1f} m, or has a delay of its own"
        )
        geometry = geometry.without([fault.station])
        if len(misplaced) > max(1, len(geometry.names) // 4) or not can_fix_a_frame(geometry):
            raise NoFrame("; ".join(misplaced))

    radius_m = radius_of(places)
    checks = {"geometry_agreement": diagnosis.agreement(anchored.geometry, snapshots), "unsettled": error_m / radius_m}
    if calibration:
        checks["play"] = calibration.play_m / radius_m
    if isinstance(ties, Tracks):
        bent = np.median(np.linalg.norm(start - places, axis=1)) / radius_m
        checks |= {"bent": float(bent), **ties.checks(places)}
    if doubt := _doubt(checks):
        raise NoFrame(
            "; ".join([*misplaced, f"{doubt}. Check the ids, the positions and the radios' calibration"])
        )
    for message in misplaced:
        log.warning("The %s. Training does not use its position; correct the site file.", message)
    return Solution(anchored, places, error_m, checks, as_given=may_mirror and not misplaced)


def _doubt(checks: dict[str, float]) -> str | None:
    if checks["geometry_agreement"] < _LEAST_AGREEMENT:
        return f"only {max(0, checks['geometry_agreement']):.0%} of the arrivals agree with them"
    # A chart is a fair witness only if its passes cross often.
    witnessed = checks.get("revisited", 0) > _FAIR_REVISITS
    if checks.get("folded", 0) > MOST_FOLDED or (witnessed and checks["bent"] > _MOST_BENT):
        return "they bend or fold the shape that the tracks have"
    if not witnessed and checks["unsettled"] > _MOST_UNSETTLED:
        return "the places depend too much on which antennas are asked"
    return None
