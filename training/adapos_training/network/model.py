"""Encoder, antenna vectors, transformer and head, put together."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from adapos.errors import InputError
from adapos_training.network.blueprint import Blueprint
from adapos_training.network.features import FeatureEncoder
from adapos_training.network.heads import Estimate, Head, PointHead
from adapos_training.network.inspector import Evidence, Inspector
from adapos_training.network.map_head import MapHead
from adapos_training.network.transformer import Transformer, share_of


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """A network's parts and sizes. Call it with a blueprint to build one.

    `encoder(blueprint, width)` gives a module that maps `cir` [batch, links, taps, 2] and `antenna`
    [batch, links] to tokens [batch, links, width]. Padding has the antenna -1 and zeros for taps; its
    token must be finite, and it must not change any other.
    """

    encoder: Callable[[Blueprint, int], nn.Module]
    head: Callable[[Blueprint, int], Head] = PointHead
    width: int
    heads: int
    feed_forward: int
    layers: int

    def __post_init__(self) -> None:
        if self.width % self.heads:
            raise InputError(f"width: {self.width} is not a multiple of the {self.heads} attention heads")

    def __call__(self, blueprint: Blueprint) -> "Network":
        return Network(self, blueprint)


class Network(nn.Module):
    """Any subset of a site's links, in any order, gives one estimate."""

    def __init__(self, architecture: Architecture, blueprint: Blueprint) -> None:
        super().__init__()
        width = architecture.width
        self.encoder = architecture.encoder(blueprint, width)
        self.antenna_vectors = nn.Embedding(blueprint.antennas, width)
        nn.init.normal_(self.antenna_vectors.weight, std=0.1)
        self.transformer = Transformer(
            width, architecture.heads, architecture.feed_forward, architecture.layers
        )
        self.head = architecture.head(blueprint, width)
        self.inspector = None
        if isinstance(self.encoder, FeatureEncoder) and isinstance(self.head, MapHead):
            self.inspector = Inspector(blueprint, self.encoder.features, width)

    def forward(self, cir: Tensor, antenna: Tensor) -> Estimate:
        """`cir` float32 [batch, links, taps, 2] and `antenna` int64 [batch, links], -1 for padding."""
        pooled, evidence = self.encode(cir, antenna)
        estimate = self.head.estimate(pooled)
        if self.inspector is None:
            return estimate
        suspicion = self.inspector(evidence)
        novelty = torch.cat([estimate.novelty, suspicion.amax(1, keepdim=True)], 1)
        return Estimate(estimate.position, estimate.covariance, novelty, suspicion)

    def encode(self, cir: Tensor, antenna: Tensor) -> tuple[Tensor, Evidence | None]:
        """The links' mean token [batch, width], and what the inspector needs, if there is one."""
        present = antenna >= 0
        cir = torch.where(present[..., None, None], cir, 0.0)
        if isinstance(self.encoder, FeatureEncoder):
            features = self.encoder.features(cir, antenna)
            tokens = self.encoder.embed(features, antenna)
        else:
            tokens = self.encoder(cir, antenna)
        tokens = self.transformer(tokens + self.antenna_vectors(antenna.clamp(min=0)), present)
        pooled = (share_of(present)[:, None] @ tokens).flatten(1)
        if self.inspector is None or not isinstance(self.head, MapHead):
            return pooled, None
        return pooled, Evidence(antenna, features, tokens, self.head.map(pooled))
