"""Robust sparse least squares over the places of a recording's nodes, as in SLAM."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg, splu

from adapos.arrays import Floats, Ints
from adapos.scoring import Affine
from adapos_training.snapshots import track_ends

_MOST_ITERATIONS = 100


@dataclass(frozen=True)
class Nodes:
    """Every few snapshots of each track. The others lie on straight lines between them."""

    rows: Ints  # [nodes] the snapshot of each
    track: Ints  # [nodes]
    time: Floats  # [nodes] from its track's start, in usual intervals between nodes
    to_snapshots: sparse.csr_array  # [snapshots, nodes] interpolation

    @classmethod
    def every(cls, stride: int, track: Ints, time_s: Floats) -> Self:
        index = np.arange(len(track))
        start, end = track_ends(track)
        rows = index[((index - start) % stride == 0) | (index == end)]
        # Time stamps that repeat or crowd together are spread out, or speeds would have no bound.
        interval_s = np.where(np.diff(track) == 0, np.diff(time_s), 0.0)
        usual_s = np.median(interval_s[interval_s > 0]) if (interval_s > 0).any() else 1.0
        time = np.concatenate([[0], np.cumsum(np.maximum(interval_s / usual_s, 0.25))]) / stride
        before, share = np.divmod(np.interp(time, time[rows], np.arange(len(rows))), 1)
        columns = np.stack([before, np.minimum(before + 1, len(rows) - 1)], 1).astype(int)
        return cls(
            rows, track[rows], time[rows], combine(columns, np.stack([1 - share, share], 1), len(rows))
        )

    def __len__(self) -> int:
        return len(self.rows)


def combine(columns: Ints, weights: Floats | Sequence[float], nodes: int) -> sparse.csr_array:
    """[rows, nodes] the matrix whose rows are weighted sums of the nodes in `columns` [rows, few]."""
    starts = np.arange(len(columns) + 1) * columns.shape[1]
    values = np.broadcast_to(weights, columns.shape).astype(float).ravel()
    return sparse.csr_array((values, columns.ravel(), starts), shape=(len(columns), nodes))


@dataclass(frozen=True)
class Quadratic:
    """A cost near the current places, as a function of the vectors `matrix @ places`."""

    matrix: sparse.csr_array  # [rows, nodes]
    gradient: Floats  # [rows, 2]
    curvature: Floats  # [rows, 2, 2]
    # [rows, 2, few] Unknowns that all rows share give way as the places move. That takes this, times its
    # transpose, off the curvature (the Schur complement).
    relief: Floats | None = None

    @classmethod
    def spring(cls, matrix: sparse.csr_array, stretch: Floats, weight: Floats) -> Self:
        """Half of `weight` [rows] times the squared length of `stretch` [rows, 2]."""
        return cls(matrix, weight[:, None] * stretch, weight[:, None, None] * np.eye(2))

    @classmethod
    def along(cls, matrix: sparse.csr_array, slope: Floats, residual: Floats, weight: Floats) -> Self:
        """Half the weighted squares of `residual` [rows, few], whose gradients are `slope` [rows, few, 2]."""
        weighted = slope * weight[..., None]
        return cls(
            matrix, np.einsum("rfi,rf->ri", weighted, residual), np.einsum("rfi,rfj->rij", weighted, slope)
        )


def descend(places: Floats, costs: Iterable[Quadratic], damping: float) -> Floats:
    """One damped Gauss-Newton step. `damping` is the weight that holds each node where it is."""
    gradient = np.zeros_like(places)
    blocks = dict.fromkeys([(0, 0), (0, 1), (1, 1)], sparse.csr_array((len(places), len(places))))
    reliefs = [np.zeros((places.size, 0))]
    for cost in costs:
        if cost.relief is not None:
            reliefs.append(np.concatenate([cost.matrix.T @ cost.relief[:, i] for i in (0, 1)]))
        gradient += cost.matrix.T @ cost.gradient
        for i, j in blocks:
            blocks[i, j] = blocks[i, j] + cost.matrix.T @ cost.matrix.multiply(cost.curvature[:, i, j, None])
    stiff, relief = _assemble(blocks, damping), np.concatenate(reliefs, 1)
    curvature = LinearOperator(stiff.shape, lambda x: stiff @ x - relief @ (x @ relief), dtype=np.float64)
    # A direct solve fills in without bound when closures are noisy. Solving along the tracks alone is cheap
    # and takes out the stiff part, so that conjugate gradients need few steps for the rest.
    along = {key: sparse.triu(sparse.tril(block, 2), -2) for key, block in blocks.items()}
    factors = splu(_assemble(along, damping).tocsc())
    preconditioner = LinearOperator(curvature.shape, factors.solve, dtype=np.float64)
    step: Floats = cg(curvature, gradient.T.ravel(), rtol=1e-6, maxiter=_MOST_ITERATIONS, M=preconditioner)[0]
    return places - step.reshape(2, -1).T


def _assemble(blocks: dict[tuple[int, int], Any], damping: float) -> sparse.csr_array:
    hold = damping * sparse.eye_array(blocks[0, 0].shape[0])
    rows = [[blocks[0, 0] + hold, blocks[0, 1]], [blocks[0, 1], blocks[1, 1] + hold]]
    return sparse.block_array(rows, format="csr")


def cauchy(length: Floats, scale: Floats | float) -> Floats:
    """The weight of a residual under a Cauchy loss: 1 / scale^2 if it is small, and falling off if not."""
    return 1 / (length**2 + scale**2)


def fit_robustly(chart: Floats, target_m: Floats) -> Affine:
    """The affine map from `chart` [points, 2] to `target_m` that a minority of wrong points cannot bend."""
    terms, weight = np.column_stack([chart, np.ones(len(chart))]), np.ones((len(chart), 1))
    for _ in range(10):
        solution = np.linalg.lstsq(terms * weight, target_m * weight)[0]
        miss = np.linalg.norm(terms @ solution - target_m, axis=1, keepdims=True)
        weight = np.sqrt(cauchy(miss, 2 * np.median(miss) + 1e-3 * target_m.std(0).max() + 1e-9))
    return Affine(solution[:2].T, solution[2])
