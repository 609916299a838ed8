"""The affine map from a chart to true positions. It uses the truth, so its errors are not a live system's."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from adapos.arrays import Floats


@dataclass(frozen=True, eq=False)
class Affine:
    """x = A z + c, which may scale, turn, shear and mirror."""

    matrix: Floats  # [2, 2] A
    offset_m: Floats  # [2] c

    @classmethod
    def fit(cls, chart: Floats, truth_m: Floats) -> Self:
        """The map with the least sum of |A z + c - x|^2 over finite points [points, 2]."""
        chart = chart.astype(np.float64)
        centre, centre_m = chart.mean(0), truth_m.mean(0)
        matrix = np.linalg.lstsq(chart - centre, truth_m - centre_m)[0].T
        return cls(matrix, centre_m - matrix @ centre)

    def __call__(self, chart: Floats) -> Floats:
        """[points, 2] in metres."""
        return chart @ self.matrix.T + self.offset_m

    def stretch(self, covariance: Floats) -> Floats:
        """[points] how much the map enlarges the RMS size of errors with `covariance` [points, 2, 2]."""
        after = np.einsum("ij,pjk,ik->p", self.matrix, covariance, self.matrix)
        stretch: Floats = np.sqrt(after / np.einsum("pii->p", covariance))
        return stretch
