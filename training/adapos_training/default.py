"""The default preset: a teacher places the snapshots, and a small network learns those places."""

import torch
from torch import nn

from adapos_training.dropout import Outages
from adapos_training.muon import Muon
from adapos_training.network.features import FeatureEncoder
from adapos_training.network.map_head import MapHead
from adapos_training.network.model import Architecture
from adapos_training.preset import Preset
from adapos_training.snapshots import Snapshots
from adapos_training.student import Student
from adapos_training.teacher import place
from adapos_training.thinning import without_stops

_WEIGHT_DECAY = 0.05


def _optimisers(network: nn.Module) -> list[torch.optim.Optimizer]:
    """Muon for the hidden matrices, which reaches AdamW's error in far fewer steps; AdamW for the rest."""
    hidden = [
        module.weight
        for name, module in network.named_modules()
        if isinstance(module, nn.Linear) and "output" not in name and "inspector" not in name
    ]
    rest = [weight for weight in network.parameters() if all(weight is not other for other in hidden)]
    return [
        Muon(hidden, lr=5e-3, weight_decay=_WEIGHT_DECAY),
        torch.optim.AdamW(rest, lr=3e-3, betas=(0.9, 0.98), weight_decay=_WEIGHT_DECAY, fused=True),
    ]


def _steps(snapshots: Snapshots) -> int:
    return min(3 * len(snapshots), 7000 + len(snapshots) // 4, 20_000)


def _minutes(snapshots: Snapshots) -> float:
    return max(9.0, min(25.0, len(snapshots) / 2400))


DEFAULT = Preset(
    name="default",
    network=Architecture(encoder=FeatureEncoder, head=MapHead, width=64, heads=4, feed_forward=128, layers=2),
    thinning=without_stops,
    teacher=place,
    objective=Student,
    dropout=Outages(),
    optimisers=_optimisers,
    steps=_steps,
    minutes=_minutes,
    batch=160,
)
