"""Judges a trained network on the held-out stretches: its calibration, its error, and whether it will do."""

import hashlib
import logging

import numpy as np
from torch import nn

from adapos.arrays import Bools, Floats
from adapos.errors import InputError
from adapos.model_file import Accuracy, ModelInfo
from adapos_training.dropout import FixedN
from adapos_training.network.calibrated import Calibration
from adapos_training.placement import Placement, radius_of
from adapos_training.snapshots import Snapshots
from adapos_training.validation import calibrate, predict, trials

log = logging.getLogger(__name__)

_MOST_ERROR = 0.6  # of the places' radius; always answering with their centre gives about 0.9
_FEWEST_LINKS = 10


def review(
    network: nn.Module,
    snapshots: Snapshots,
    placement: Placement,
    checking: Bools,
    preset: str,
    has_delays: bool,
) -> tuple[Calibration, ModelInfo]:
    """`checking` [snapshots] marks the held-out ones. Raises if estimated places could not be learned."""
    held = snapshots[checking]
    answers = predict(network, held, np.arange(len(held))).position.numpy()
    places = placement.places
    by_antennas = trials(network, held, answers if places is None else places[checking])
    errors = {count: float(trial.error.mean()) for count, trial in by_antennas.items()}
    place_error = placement.error
    if places is None:
        # The network's answers from all antennas stand in, and count as no better than the next best.
        del errors[max(errors)]
        place_error = min(errors.values(), default=0.0)
        places = predict(network, snapshots, snapshots.sample(2000)).position.numpy()

    radius = radius_of(places) + 1e-12
    if placement.places is not None and errors[max(errors)] > _MOST_ERROR * radius:
        verdict = "on held-out snapshots the network does little better than guessing"
        if not placement.surveyed:
            raise InputError(f"training failed: {verdict}. Record for longer, or train for longer")
        log.warning("Check the labels, or train for longer: %s.", verdict)

    site = snapshots.site
    unheard = np.flatnonzero(snapshots.mask[~checking].sum(0) < _FEWEST_LINKS).tolist()
    if unheard:
        names = ", ".join(repr(site.ids[index]) for index in unheard)
        log.warning(
            "The model will ignore these antennas, of which the recording has next to nothing: %s.", names
        )
    chart_id = placement.chart_id or hashlib.sha256(places.tobytes()).hexdigest()[:16]
    info = ModelInfo(
        site=site,
        frame=placement.frame,
        chart_id=None if placement.frame == "site" else chart_id,
        extent=(*np.nanmin(places, 0).tolist(), *np.nanmax(places, 0).tolist()),
        needs_delay=has_delays and site.shared_clock,
        spare_taps=snapshots.window.spare_taps,
        unheard=tuple(site.ids[index] for index in unheard),
        place_error=place_error,
        preset=preset,
        learned_from=placement.learned_from,
        accuracy=Accuracy(
            against="labels" if placement.surveyed else "estimates",
            snapshots=len(held),
            mean_by_antennas=errors,
        ),
        checks=placement.checks
        | {name: value / radius for name, value in _consistency(network, held, answers).items()},
    )
    return calibrate(by_antennas, place_error, unheard), info


def _consistency(network: nn.Module, held: Snapshots, answers: Floats) -> dict[str, float]:
    """Median distances that need no truth: off a straight track, and between two halves of the antennas."""
    distances = {}
    middle = held.steps[1:][np.diff(held.steps) == 1]
    if len(middle):
        distances["roughness"] = answers[middle] - (answers[middle - 1] + answers[middle + 1]) / 2
    if (antennas := held.mask.shape[1]) > 1:
        rows = held.sample(1000)
        half = FixedN(antennas // 2)(held.mask[rows], held.site, np.random.default_rng(0))
        first, second = (predict(network, held, rows, keep).position.numpy() for keep in (half, ~half))
        distances["halves_apart"] = first - second
    return {name: float(np.median(np.linalg.norm(apart, axis=1))) for name, apart in distances.items()}
