"""Places the snapshots in metres from the antennas' positions, or says why that cannot be done."""

import logging
from dataclasses import dataclass

import numpy as np

from adapos.arrays import Floats
from adapos_training.placement import radius_of
from adapos_training.teacher import diagnosis
from adapos_training.teacher.anchoring import Anchored, can_fix_a_frame, laid_over
from adapos_training.teacher.calibration import CLEAR_GAIN, Calibration, calibrate
from adapos_training.teacher.geometry import Geometry
from adapos_training.teacher.lookalikes import Lookalikes
from adapos_training.teacher.overlay import Overlays
from adapos_training.teacher.tracks import FAIR_REVISITS, MOST_FOLDED, Tracks

log = logging.getLogger(__name__)

_LEAST_AGREEMENT = 0.2
_GOOD_AGREEMENT = 0.5
_MOST_BENT = 0.15  # of the places' radius
_MOST_UNSETTLED = 0.15  # of the same
_MOST_SLIDING = 0.2  # of the same
_MOST_PLAY = 0.12  # of the same
_FEET_A_METRE = 3.28
_NEAR_SCALES = (0.7, 1.4)  # which unknown offsets would otherwise hide
_CLEARLY_BETTER = 1.1  # times the agreement
_UNCALIBRATED = "the radios seem to have delays or phases of their own"


class NoFrame(Exception):
    """The antennas' positions do not settle a frame. The message says why."""


@dataclass(frozen=True)
class Solution:
    anchored: Anchored
    places: Floats  # [nodes, 2] in metres
    error_m: float  # along one axis
    checks: dict[str, float]
    as_given: bool  # nothing in the site file had to be corrected; the radios' offsets are no part of it


def solve(
    geometry: Geometry, ties: Tracks | Lookalikes, chart: Floats | None, *, free_height: bool
) -> Solution:
    """Mirrored arrays are turned round, and a few misplaced stations are left out. Each is named.

    Delays and phases of the radios' own are estimated if the arrivals clearly ask for them.
    """
    if not can_fix_a_frame(geometry):
        raise NoFrame(
            "they are too few, or all in one line. It takes three antennas on a shared clock or two arrays, "
            "and boresight_deg if they line one wall"
            if geometry.bearings.site.phase
            else "without phases, it takes cir from three places on a shared clock, not all in one line"
        )
    listed_axis = geometry.bearings.axis
    misplaced: list[str] = []
    may_mirror = True
    while True:
        anchored = Anchored(geometry, ties, free_height=free_height)
        places = anchored.solve(chart)
        snapshots = anchored.nodes.to_snapshots @ places
        if may_mirror and (axes := _mirrored_axes(anchored, chart, snapshots)):
            geometry, may_mirror = diagnosis.mirror(geometry, axes), False
            continue
        overlays = Overlays(geometry, anchored.nodes, places if chart is None else chart)
        calibration = calibrate(anchored, places, overlays)
        if scale := _wrong_scale(geometry, snapshots, overlays, calibration):
            raise NoFrame(
                f"they lie about {scale:.1f} times as far apart as the delays say. Give them in metres"
            )
        fault, error_m = diagnosis.leave_out_in_turn(anchored, _shaped(chart, places))
        if calibration and fault and _rather_left_out(anchored, fault, calibration):
            calibration = None
        if calibration:
            if chart is None:  # ties between lookalikes shrink the places, and offsets would give way to that
                raise NoFrame(f"{_UNCALIBRATED}, and it takes time stamps to estimate those")
            anchored, places = calibration.anchored, calibration.places
            fault, error_m = diagnosis.leave_out_in_turn(anchored, _shaped(chart, places))
            # With offsets, the others alone may slide so far that a sound station seems out of place.
            if fault and diagnosis.evidence_if_moved(anchored, fault) < calibration.evidence + 2 * CLEAR_GAIN:
                fault = None
        if fault is None:
            break
        (x, y), (given_x, given_y, _) = fault.seen_at_m, geometry.centre_m[fault.station]
        misplaced.append(
            f"{geometry.names[fault.station]} seems to hang near x = {x:.1f}, y = {y:.1f} m, "
            f"not at x = {given_x:.1f}, y = {given_y:.1f} m, or has a delay of its own"
        )
        geometry = geometry.without([fault.station])
        if len(misplaced) > max(1, len(geometry.names) // 4) or not can_fix_a_frame(geometry):
            raise NoFrame("; ".join([_UNCALIBRATED, *misplaced] if calibration else misplaced))

    geometry, snapshots, radius_m = anchored.geometry, anchored.nodes.to_snapshots @ places, radius_of(places)
    checks = {"geometry_agreement": diagnosis.agreement(geometry, snapshots), "unsettled": error_m / radius_m}
    if calibration:
        checks |= {**calibration.figures(), "offset_play": calibration.play}
    if isinstance(ties, Tracks):
        bent = np.median(np.linalg.norm(_shaped(chart, places) - places, axis=1)) / radius_m
        checks |= {"bent": float(bent), **ties.checks(places)}
    if doubt := _doubt(checks):
        raise NoFrame(
            "; ".join([*misplaced, f"{doubt}. Check the ids, the positions and the radios' calibration"])
        )
    mirrored = np.unique(geometry.bearings.array[(geometry.bearings.axis * listed_axis).sum(1) < 0])
    for station in mirrored:
        log.warning(
            "The %s is mirrored: the site file lists its elements' positions the wrong way round, or the "
            "radio's phases have the other sign. Training turns it round.",
            geometry.names[station],
        )
    if calibration:
        log.info("The radios are not calibrated. Training estimates their %s.", calibration)
    for message in misplaced:
        log.warning("The %s. Training does not use its position; correct the site file.", message)
    return Solution(anchored, places, error_m, checks, as_given=not len(mirrored) and not misplaced)


def _mirrored_axes(anchored: Anchored, chart: Floats | None, places: Floats) -> list[int]:
    """The bearing axes to turn round. If all are mirrored, `places` [snapshots, 2] have bent to suit them."""
    geometry = anchored.geometry
    axes, agreement = diagnosis.mirrored_axes(geometry, places), diagnosis.agreement(geometry, places)
    every = list(range(len(geometry.bearings.axis)))
    if not every or agreement > _GOOD_AGREEMENT:
        return axes
    trial = anchored.on(diagnosis.mirror(geometry, every))
    mirrored = diagnosis.agreement(trial.geometry, anchored.nodes.to_snapshots @ trial.solve(chart))
    return every if mirrored > max(_GOOD_AGREEMENT, 1.5 * agreement) else axes


def _shaped(chart: Floats | None, places: Floats) -> Floats:
    """`places` [nodes, 2] in the tracks' own shape, which no wrong station has bent."""
    return places if chart is None else laid_over(chart, places)


def _rather_left_out(given: Anchored, fault: diagnosis.Misplaced, calibration: Calibration) -> bool:
    """Whether to do without one station, and trust the other radios, instead of estimating offsets."""
    settled = isinstance(given.ties, Tracks) and calibration.play < _MOST_PLAY
    if not settled and calibration.blames_only(fault.station):
        return True
    # Offsets can half hide a misplaced station. If moving it explains as much, that is the simpler cause.
    return diagnosis.evidence_if_moved(given, fault) > calibration.evidence - CLEAR_GAIN


def _wrong_scale(
    geometry: Geometry, places: Floats, overlays: Overlays, calibration: Calibration | None
) -> float | None:
    """How many times too long the site file's lengths are. `places` [snapshots, 2] assume no offsets."""
    scale = diagnosis.wrong_scale(geometry, places)
    if scale and not calibration:
        return scale
    # A floor passes fairly well for the middle of a larger site, so the likely units get a trial.
    in_metres = max(overlays.agreement, diagnosis.agreement(geometry, places), _LEAST_AGREEMENT)
    near = _NEAR_SCALES if calibration and calibration.play < _MOST_PLAY else ()
    trials = {each: overlays.agreement_if_shrunk(each) for each in (_FEET_A_METRE, scale, *near) if each}
    scale = max(trials, key=trials.__getitem__)
    return scale if trials[scale] > _CLEARLY_BETTER * in_metres else None


def _doubt(checks: dict[str, float]) -> str | None:
    if checks["geometry_agreement"] < _LEAST_AGREEMENT:
        return f"only {max(0, checks['geometry_agreement']):.0%} of the arrivals agree with them"
    if checks.get("offset_play", 0) > _MOST_PLAY:
        return f"{_UNCALIBRATED}, and it takes more of the floor or more antennas to estimate those"
    # A chart is a fair witness only if its passes cross often.
    witnessed = checks.get("revisited", 0) > FAIR_REVISITS
    if checks.get("folded", 0) > MOST_FOLDED or (witnessed and checks["bent"] > _MOST_BENT):
        return "they bend or fold the shape that the tracks have"
    # A chart vouches for the shape alone, and with unknown offsets a shape can slide.
    slides = "offset_play" in checks and checks["unsettled"] > _MOST_SLIDING
    if slides or (not witnessed and checks["unsettled"] > _MOST_UNSETTLED):
        return "the places depend too much on which antennas are asked"
    return None
