"""Chooses how to place the snapshots."""

import numpy as np

from adapos.errors import InputError
from adapos_training.placement import Placement
from adapos_training.snapshots import FEWEST_SNAPSHOTS, Snapshots


def place(snapshots: Snapshots, rng: np.random.Generator) -> Placement:
    if snapshots.labelled.sum() < FEWEST_SNAPSHOTS:
        raise InputError(f"position_m: training needs at least {FEWEST_SNAPSHOTS} labels")
    return Placement(frame="site", learned_from=("labels",), places=snapshots.label_m, surveyed=True)
