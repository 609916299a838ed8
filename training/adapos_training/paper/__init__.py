"""The published method: Pirkl et al., "Resilient Channel Charting Under Varying Radio Link Availability".

`PAPER` is the whole recipe of arXiv:2602.04704, and the other names are parts for building variants of it.
"""

from adapos_training.paper.dissimilarities import Adp, Cira, strongest_taps
from adapos_training.paper.distances import Distances, Geodesic, paper_distances
from adapos_training.paper.encoder import Channels, ResNet, ResNetEncoder
from adapos_training.paper.preset import PAPER, adamw
from adapos_training.paper.siamese import Siamese, weighted_stress

__all__ = [
    "PAPER",
    "Adp",
    "Channels",
    "Cira",
    "Distances",
    "Geodesic",
    "ResNet",
    "ResNetEncoder",
    "Siamese",
    "adamw",
    "paper_distances",
    "strongest_taps",
    "weighted_stress",
]
