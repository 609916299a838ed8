"""Puts the tracks into the frame of a few surveyed points."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from adapos.arrays import Floats
from adapos_training.teacher.pose_graph import Nodes, Quadratic, cauchy, fit_robustly
from adapos_training.teacher.tracks import ANNEALING, Tracks

FEWEST_POINTS = 4
_FOLDS = 4


@dataclass(frozen=True)
class Pins:
    """The labelled snapshots, as points on the tracks."""

    matrix: sparse.csr_array  # [labels, nodes]
    label_m: Floats  # [labels, 2]

    @classmethod
    def of(cls, nodes: Nodes, places: Floats, label_m: Floats) -> Self:
        """Those of `label_m` [snapshots, 2] that are not NaN, and for which `places` has a place."""
        rows = np.flatnonzero(np.isfinite(label_m[:, 0] + (nodes.to_snapshots @ places)[:, 0]))
        return cls(nodes.to_snapshots[rows], label_m[rows])

    def miss_m(self, places: Floats) -> Floats:
        """[labels] how far each label is from where `places` [nodes, 2] puts its snapshot."""
        miss_m: Floats = np.linalg.norm(self.matrix @ places - self.label_m, axis=1)
        return miss_m

    def span(self, places: Floats) -> bool:
        """Whether they are enough, and spread widely enough over `places`, to fix a frame."""
        if len(np.unique(self.label_m, axis=0)) < FEWEST_POINTS:
            return False
        pinned, whole = (
            np.linalg.eigvalsh(np.cov(part.T))
            for part in (self.matrix @ places, places[np.isfinite(places[:, 0])])
        )
        surveyed = np.linalg.eigvalsh(np.cov(self.label_m.T))
        return bool((pinned > 0.04 * whole).all() and surveyed[0] > 1e-4 * surveyed[1])

    def pull(self, places: Floats, deviation_m: float) -> Quadratic:
        """A label that is far off, as a mistyped one is, has little pull."""
        weight = 30 * cauchy(self.miss_m(places), 2 * deviation_m)
        return Quadratic.spring(self.matrix, self.matrix @ places - self.label_m, weight)


def pin_chart(tracks: Tracks, chart: Floats, pins: Pins) -> tuple[Floats, float]:
    """The places [nodes, 2] in the labels' frame, and their error along one axis, from labels left out."""

    def pinned(pins: Pins, slacks: tuple[float, ...]) -> Floats:
        start = fit_robustly(pins.matrix @ chart, pins.label_m)(np.nan_to_num(chart))
        pace = tracks.motion.pace(start)
        return tracks.relax(start, slacks, lambda places, slack: [pins.pull(places, slack * pace)])

    misses_m = []
    folds = _FOLDS if len(pins.label_m) >= 2 * _FOLDS else len(pins.label_m)
    fold = np.arange(len(pins.label_m)) % folds
    for left_out in range(folds):
        kept = np.flatnonzero(fold != left_out)
        places = pinned(Pins(pins.matrix[kept], pins.label_m[kept]), (4, 2, 2, 1, 1))
        misses_m.append(pins.miss_m(places)[fold == left_out])
    # Three quarters of a round Gaussian lie within 1.67 deviations. More would let in mistyped labels.
    error_m = float(np.quantile(np.concatenate(misses_m), 0.75)) / 1.67
    return np.where(np.isfinite(chart), pinned(pins, ANNEALING[3:]), np.nan), error_m
