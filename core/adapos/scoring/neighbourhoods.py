"""How well a chart keeps the true neighbourhoods and distances, with no fit."""

from dataclasses import dataclass

import numpy as np

from adapos.arrays import Floats, Ints

_MOST_POINTS = 1500
_NEIGHBOUR_SHARE = 0.05


@dataclass(frozen=True)
class ChartQuality:
    continuity: float  # 1 if true neighbours stay neighbours in the chart
    trustworthiness: float  # 1 if neighbours in the chart are true neighbours
    kruskal_stress: float  # 0 if all distances are right but for one scale; at most 1
    points: int


def chart_quality(chart: Floats, truth_m: Floats, seed: int = 0) -> ChartQuality | None:
    """The figures for finite points [points, 2], or for a random 1,500 of them.

    A neighbourhood is the nearest 5% of the points. None if that is no point, or if the truth never moves.
    """
    rows = np.random.default_rng(seed).permutation(len(chart))[:_MOST_POINTS]
    neighbours = int(_NEIGHBOUR_SHARE * len(rows))
    true_m, charted = _distances(truth_m[rows]), _distances(chart[rows])
    if not neighbours or not true_m.any():
        return None
    true_rank, chart_rank = _ranks(true_m), _ranks(charted)
    # KS = sqrt(sum (D - b E)^2 / sum D^2), with the best scale b = sum D E / sum E^2.
    scale = np.vdot(true_m, charted) / np.vdot(charted, charted) if charted.any() else 0.0
    return ChartQuality(
        continuity=_kept(true_rank, chart_rank, neighbours),
        trustworthiness=_kept(chart_rank, true_rank, neighbours),
        kruskal_stress=float(np.linalg.norm(true_m - scale * charted) / np.linalg.norm(true_m)),
        points=len(rows),
    )


def _distances(points: Floats) -> Floats:
    place = points[:, 0].astype(np.float64) + 1j * points[:, 1]
    distances: Floats = np.abs(place[:, None] - place)
    return distances


def _ranks(distances: Floats) -> Ints:
    """[points, points] 1 for each row's nearest other point, 2 for the next, and 0 for itself."""
    count, columns = len(distances), np.arange(len(distances))
    # A stable argsort takes ten times as long. Floats from 0 up sort as their bits do, so the last bits can
    # carry each column's number through a plain sort, and break ties.
    last_bits = (1 << count.bit_length()) - 1
    keys = distances.view(np.int64) & ~last_bits
    np.fill_diagonal(keys, ~last_bits)
    keys |= columns
    keys.sort()
    keys &= last_bits
    ranks = np.empty((count, count), np.int16)
    np.put_along_axis(ranks, keys, columns, 1)
    return ranks


def _kept(rank: Ints, other_rank: Ints, k: int) -> float:
    """1 - 2 / (N K (2N - 3K - 1)) sum (r - K), over the K nearest whose other rank r is beyond K."""
    n = len(rank)
    beyond = np.maximum(other_rank[rank <= k] - k, 0).sum(dtype=np.int64)
    return float(1 - 2 * beyond / (n * k * (2 * n - 3 * k - 1)))
