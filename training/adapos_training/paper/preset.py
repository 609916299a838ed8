"""`--preset paper`. docs/paper.md lists which of these values the paper gives, and which are ours."""

import math

import numpy as np
import torch
from torch import nn

from adapos.arrays import Bools
from adapos.site import Site
from adapos_training.dropout import FixedN
from adapos_training.network.model import Architecture
from adapos_training.paper.encoder import ResNetEncoder
from adapos_training.paper.siamese import Siamese
from adapos_training.placement import Placement
from adapos_training.preset import Preset
from adapos_training.snapshots import Snapshots

_BATCH = 64
_WORK_IN_LINKS = 5_000_000  # about half of the time budget, on one core with bfloat16
_OVERHEAD_IN_LINKS = 200  # what a step costs apart from its links


def _links_kept(site: Site) -> int:
    return round(math.sqrt(2 * len(site.ids)))


def few_antennas(present: Bools, site: Site, rng: np.random.Generator) -> Bools:
    """Fixed-N with N = sqrt(2 x antennas): 3 of 6, or 8 of 32. It learns faster than Random-N."""
    return FixedN(_links_kept(site))(present, site, rng)


def no_teacher(snapshots: Snapshots, rng: np.random.Generator) -> Placement:
    """For an objective that makes a chart by itself, with no places to learn from."""
    return Placement(
        frame="chart", learned_from=("channels", "time") if len(snapshots.steps) else ("channels",)
    )


def adamw(network: nn.Module, rate: float = 1e-3) -> list[torch.optim.Optimizer]:
    return [torch.optim.AdamW(network.parameters(), lr=rate, betas=(0.9, 0.98), fused=True)]


def _steps(snapshots: Snapshots) -> int:
    return _WORK_IN_LINKS // (_BATCH * _links_kept(snapshots.site) + _OVERHEAD_IN_LINKS)


PAPER = Preset(
    name="paper",
    network=Architecture(encoder=ResNetEncoder, width=256, heads=8, feed_forward=1024, layers=3),
    teacher=no_teacher,
    objective=Siamese(),
    dropout=few_antennas,
    optimisers=adamw,
    steps=_steps,
    minutes=lambda _: 15.0,
    batch=_BATCH,
    warm_up=0.05,
    cool_down=0.95,
    reads_labels=False,
)
