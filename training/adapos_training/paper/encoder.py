"""The paper's signal encoder: three channels of each link, and a light 1D ResNet (section III)."""

import torch
from torch import Tensor, nn

from adapos_training.network.blueprint import Blueprint
from adapos_training.network.heads import full_precision
from adapos_training.paper.centring import Centring

_MOST_FINAL_TAPS = 12
_TOKEN_SIZE = 0.15  # larger tokens drown the antenna vectors that are added to them


class Channels(nn.Module):
    """Real part, imaginary part and magnitude, after the common delay is removed.

    The paper scales them to [0, 1] and leaves the scope open. Here each link is divided by its own peak, and
    the two parts keep their sign, so that zero still means no signal.
    """

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        self.centring = Centring(blueprint.site, blueprint.taps)

    def forward(self, cir: Tensor) -> Tensor:
        """`cir` [batch, links, taps, 2] gives [batch, links, 3, taps]."""
        with full_precision(cir):
            real, imag = self.centring(cir)
            magnitude = (real * real + imag * imag).sqrt()
            peak = magnitude.amax(2, keepdim=True).clamp(min=1e-12)
            return torch.stack([real / peak, imag / peak, magnitude / peak], 2)


class ResNet(nn.Sequential):
    """Maps [batch, inputs, taps] to [batch, outputs].

    Each block halves the taps, and doubles the `stem` channels up to `widest`. There is no batch norm, whose
    statistics would depend on the padding and on how many antennas are present.
    """

    def __init__(self, *, inputs: int, taps: int, stem: int, widest: int, outputs: int) -> None:
        channels = stem
        blocks: list[nn.Module] = []
        while len(blocks) < 2 or taps > _MOST_FINAL_TAPS:
            wider = min(2 * channels, widest)
            blocks.append(_Block(channels, wider))
            channels, taps = wider, (taps + 1) // 2
        super().__init__(
            nn.Conv1d(inputs, stem, 3, padding=1),
            nn.ReLU(),
            *blocks,
            nn.Flatten(),  # a mean over the taps would discard the arrival time
            nn.Linear(channels * taps, outputs),
            nn.LayerNorm(outputs),
        )


class ResNetEncoder(nn.Module):
    """One token for each link, with the same weights for all."""

    def __init__(self, blueprint: Blueprint, width: int) -> None:
        super().__init__()
        self.channels = Channels(blueprint)
        self.resnet = ResNet(inputs=3, taps=blueprint.taps, stem=16, widest=64, outputs=width)

    def forward(self, cir: Tensor, antenna: Tensor) -> Tensor:
        """`cir` [batch, links, taps, 2] gives [batch, links, width]."""
        tokens: Tensor = self.resnet(self.channels(cir).flatten(0, 1))
        return _TOKEN_SIZE * tokens.reshape(cir.shape[0], cir.shape[1], -1)


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.residual = nn.Sequential(
            nn.Conv1d(inputs, outputs, 3, stride=2, padding=1),
            nn.ReLU(),
            nn.Conv1d(outputs, outputs, 3, padding=1),
        )
        self.skip = nn.Conv1d(inputs, outputs, 1, stride=2)

    def forward(self, values: Tensor) -> Tensor:
        return torch.relu(self.residual(values) + self.skip(values))
