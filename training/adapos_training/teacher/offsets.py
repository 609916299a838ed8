"""Solves for the fixed offsets of the ranges and cosines, together with the places.

A delay trades against a stretch of the places, and a ramp of phases against a shift. Solving for offsets and
places in turn would creep along such valleys, so each step for the places allows for how the offsets follow.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from adapos.arrays import Floats
from adapos_training.teacher.geometry import Geometry, Linear
from adapos_training.teacher.pose_graph import Quadratic

SLACKS = (2.0,) * 2 + (1.0,) * 10
"""The slack of each step. With more, late arrivals would pass for direct ones, and drag the delays along."""


def pull(geometry: Geometry, to_snapshots: sparse.csr_array, places: Floats, slack: float) -> Quadratic:
    """The measurements' cost near `places` [nodes, 2]. The unknown offsets are first brought up to date."""
    snapshots = to_snapshots @ places
    if geometry.unknown.any():
        settle(geometry, snapshots, slack)
    linear = geometry.linearised(snapshots, slack)
    cost = Quadratic.along(to_snapshots, linear.slope, linear.residual, linear.weight)
    if not geometry.unknown.any():
        return cost
    root, whitened = _least_squares(geometry, linear)
    relief = (linear.slope * linear.weight[..., None]).transpose(0, 2, 1) @ root
    return replace(cost, gradient=cost.gradient - relief @ whitened, relief=relief)


def settle(geometry: Geometry, places: Floats, slack: float) -> None:
    """One step for the unknown offsets alone, with the snapshots held at `places` [snapshots, 2]."""
    root, whitened = _least_squares(geometry, geometry.linearised(places, slack))
    geometry.offsets = geometry.offsets + root @ whitened


def guess(geometry: Geometry, places: Floats) -> None:
    """Start the unknown offsets afresh, at the median misses of `places` [snapshots or 1, 2]."""
    miss = geometry.measured() - geometry.expected(places)
    most_heard = np.isfinite(geometry.range_m).sum(0).argmax()
    miss[:, geometry.is_range] -= miss[:, [most_heard]]  # takes out the clock
    wanted = geometry.unknown & np.isfinite(miss).any(0)
    geometry.offsets = np.zeros(len(wanted))
    geometry.offsets[wanted] = np.nanmedian(miss[:, wanted], axis=0)


def carry_over(geometry: Geometry, others: list[Geometry], places: Floats, slack: float) -> None:
    """Give `others`, whose stations hang elsewhere, offsets that keep the mean misses of `places`."""
    weight = geometry.linearised(places, slack).weight * geometry.unknown
    weight /= weight.sum(0) + 1e-12
    expected = geometry.expected(places)
    for other in others:
        other.offsets = geometry.offsets + (weight * (expected - other.expected(places))).sum(0)


def _least_squares(geometry: Geometry, linear: Linear) -> tuple[Floats, Floats]:
    """A root [offsets, few] of the offsets' covariance, and their best step [few] along its columns."""
    weight = linear.weight * geometry.unknown
    # Each snapshot's clock takes up what its delays have in common, and so leaves their mean open.
    timed = weight * geometry.is_range
    clock = (linear.weight * geometry.is_range).sum(1, keepdims=True) + 1e-12
    values, vectors = np.linalg.eigh(np.diag(weight.sum(0)) - timed.T @ (timed / clock))
    settled = values > 1e-9 * values.max() + 1e-9
    root = vectors[:, settled] / np.sqrt(values[settled])
    return root, (weight * linear.residual).sum(0) @ root
