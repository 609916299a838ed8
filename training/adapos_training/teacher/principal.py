"""A short description of each snapshot that needs no training: the principal components of its features."""

import numpy as np
import torch
from torch import Tensor

from adapos.arrays import Ints
from adapos_training.network.features import LinkFeatures
from adapos_training.snapshots import Snapshots
from adapos_training.survey import draw_blueprint

_MOST_LINKS = 12  # of one array
_FEWEST_FEATURES = 16  # of one array
_SAMPLE_LINKS = 100_000


def principal_features(snapshots: Snapshots, count: int) -> tuple[Tensor, Tensor]:
    """About `count` features [snapshots, arrays, features], and where they are present, [snapshots, arrays].

    The strongest come first. A missing array has zeros.
    """
    site = snapshots.site
    features = LinkFeatures(draw_blueprint(snapshots, None))
    arrays = len(site.array_names)
    size = np.bincount(site.array_of).max()
    members = torch.full((arrays, min(size, _MOST_LINKS)), -1)
    for array in range(arrays):
        own = np.flatnonzero(site.array_of == array)
        own = own[np.unique(np.linspace(0, len(own) - 1, members.shape[1]).round().astype(int))]
        members[array, : len(own)] = torch.from_numpy(own)
    present = torch.from_numpy(snapshots.mask)[:, members] & (members >= 0)

    def raw(rows: Ints) -> Tensor:
        links: Tensor = features(*snapshots.in_site_order(rows))
        return links[:, members]

    rows = snapshots.sample(min(3000, _SAMPLE_LINKS // len(site.ids)))
    sample, weight = torch.cat([raw(part) for part in snapshots.blocks(rows)]), present[rows, ..., None]
    mean = (sample * weight).sum(0) / weight.sum(0).clamp(min=1)
    centred = ((sample - mean) * weight).flatten(2).transpose(0, 1)
    axes = torch.svd_lowrank(centred, min(*centred.shape[1:], max(_FEWEST_FEATURES, count // arrays)))[2]
    reduced = torch.empty(len(snapshots), arrays, axes.shape[2])
    for rows in snapshots.blocks():
        centred = ((raw(rows) - mean) * present[rows, ..., None]).flatten(2)
        reduced[rows] = torch.einsum("saf,afk->sak", centred, axes)
    return reduced, present.any(2)
