"""Nearest neighbours under any dissimilarity, without an N x N matrix."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

Dissimilarity = Callable[[Tensor], Tensor]
"""Maps rows, int64 [block], to their dissimilarity to every row, float [block, rows].

Infinity marks a pair that may not be neighbours. The caller may overwrite the result.
"""

BLOCK_VALUES = 4_000_000
"""How many dissimilarities are held at once."""


@dataclass(frozen=True)
class Neighbours:
    """Each query's nearest rows, the nearest first."""

    index: Tensor
    """int64 [queries, count]; -1 where a query has fewer neighbours than were asked for."""
    distance: Tensor
    """float32 [queries, count]; infinite where `index` is -1."""


def blocks(rows: Tensor, num_rows: int) -> Iterator[Tensor]:
    """Split `rows` so that a [block, num_rows] matrix stays within `BLOCK_VALUES`."""
    yield from torch.split(rows, max(1, BLOCK_VALUES // max(1, num_rows)))


def nearest_neighbours(
    dissimilarity: Dissimilarity, num_rows: int, count: int, *, queries: Tensor | None = None
) -> Neighbours:
    """Find the `count` nearest other rows of each of `queries` (by default, of every row).

    Time grows with queries x rows, and memory with queries x count.
    """
    if queries is None:
        queries = torch.arange(num_rows)
    index = torch.full((len(queries), count), -1)
    distance = torch.full((len(queries), count), torch.inf)
    found = min(count, num_rows)
    for slots in blocks(torch.arange(len(queries)), num_rows):
        rows = queries[slots]
        block = dissimilarity(rows)
        block[torch.arange(len(rows)), rows] = torch.inf
        nearest = block.topk(found, largest=False)
        index[slots, :found] = nearest.indices
        distance[slots, :found] = nearest.values.float()
    usable = distance.isfinite()
    return Neighbours(index.where(usable, -1), distance.where(usable, torch.inf))


def euclidean(features: Tensor) -> Dissimilarity:
    """The Euclidean distance between the rows of `features`, float [rows, width]."""
    # The matrix product in cdist loses small distances between points far from the origin.
    centred = features - features.mean(0)
    return lambda rows: torch.cdist(centred[rows], centred)
