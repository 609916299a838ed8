"""Array types. Comments name axes: snapshots, antennas (all of a site), links (those sent), taps."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Complexes = NDArray[np.complexfloating[Any, Any]]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Texts = NDArray[np.str_]


def as_pairs(values: Complexes) -> Floats:
    """Complex [...] as float32 [..., 2] (real, imaginary), with no copy if it is complex64."""
    return np.ascontiguousarray(values, np.complex64)[..., None].view(np.float32)


def as_complex(pairs: Floats) -> Complexes:
    """Real [..., 2] as complex64 [...], with no copy if it is float32."""
    return np.ascontiguousarray(pairs, np.float32).view(np.complex64)[..., 0]
