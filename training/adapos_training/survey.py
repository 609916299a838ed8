"""Measures a recording for the sizes that the network should have."""

import numpy as np
import torch

from adapos.arrays import Floats
from adapos.errors import InputError
from adapos_training.network.alignment import Alignment
from adapos_training.network.blueprint import Blueprint
from adapos_training.snapshots import Snapshots

_LANDMARKS = 400
_SAMPLE_LINKS = 4000
_SHORTEST_ECHO_CELLS = 8


def draw_blueprint(snapshots: Snapshots, places: Floats | None) -> Blueprint:
    """`places` is [snapshots, 2] with NaN where unplaced, or None if no place is known."""
    return Blueprint(
        site=snapshots.site,
        taps=snapshots.window.taps,
        echo_s=_echo_s(snapshots),
        landmarks=() if places is None else _landmarks(places[np.isfinite(places[:, 0])]),
    )


def _echo_s(snapshots: Snapshots) -> float:
    """How long after its first arrival the mean link's power stays clear of the noise."""
    alignment = Alignment(snapshots.site, snapshots.window.taps)
    cir, antenna = snapshots.inputs(snapshots.sample(1 + _SAMPLE_LINKS // snapshots.mask.shape[1]))
    links = alignment(cir, antenna)
    after_arrival = alignment.sampler(np.arange(alignment.cells, dtype=float), taper=0.5)
    power = after_arrival.power(torch.cat([links.real, links.imag], 2))[antenna >= 0].sqrt().mean(0).square()
    # The window is circular, so its end holds the rise of the first arrival.
    loud = (power > 1.5 * power.quantile(0.2))[: alignment.cells * 3 // 4].nonzero()
    return max(_SHORTEST_ECHO_CELLS, int(loud.max()) + 1 if len(loud) else 0) * alignment.cell_s


def _landmarks(places: Floats) -> tuple[tuple[float, float], ...]:
    """Each is the place farthest from those before it, so that busy spots get no more than quiet ones."""
    chosen = [0]
    distance = np.linalg.norm(places - places[0], axis=1)
    least = 1e-3 * distance.max()
    while len(chosen) < _LANDMARKS and distance.max() > least:
        chosen.append(int(distance.argmax()))
        distance = np.minimum(distance, np.linalg.norm(places - places[chosen[-1]], axis=1))
    if len(chosen) < 2:
        raise InputError("position_m: all snapshots are at one place, so there is nothing to learn")
    return tuple((x, y) for x, y in places[chosen].tolist())
