"""The network with its calibration: exactly what the ONNX file computes."""

import torch
from torch import Tensor, nn

from adapos.site import Description


class Calibration(Description):
    """Each table is indexed by the number of links that are present, from 0 to all."""

    variance_scale: tuple[float, ...]
    unheard: tuple[int, ...]  # antennas that training never saw; their links are taken for padding
    widening: float  # see `widened`
    variance_floor: float  # what the training places themselves may be off by, squared, along one axis
    usual_novelty: tuple[tuple[float, ...], ...]  # one value for each of the network's scores
    novelty_limit: tuple[tuple[float, ...], ...]


class Calibrated(nn.Module):
    variance_scale: Tensor
    usual_novelty: Tensor
    novelty_limit: Tensor

    def __init__(self, network: nn.Module, calibration: Calibration) -> None:
        super().__init__()
        self.network, self.unheard = network, calibration.unheard
        self.variance_floor, self.widening = calibration.variance_floor, calibration.widening
        for name in ("variance_scale", "usual_novelty", "novelty_limit"):
            self.register_buffer(name, torch.tensor(getattr(calibration, name)))

    def forward(self, cir: Tensor, antenna: Tensor) -> tuple[Tensor, ...]:
        """The outputs that `adapos.model_file` describes. With no link, the position is NaN."""
        for index in self.unheard:
            antenna = torch.where(antenna == index, -1, antenna)
        position, covariance, novelty, suspicion = self.network(cir, antenna)
        count = (antenna >= 0).sum(1).clamp(max=len(self.variance_scale) - 1)
        scale, usual, limit = self.variance_scale[count], self.usual_novelty[count], self.novelty_limit[count]
        novelty = relative_novelty(novelty, usual, limit)
        scale = scale * widened(novelty, 2 * self.widening)
        covariance = covariance * scale[:, None, None] + self.variance_floor * torch.eye(2)
        position = torch.where(count[:, None] > 0, position, torch.nan)
        suspicion = torch.zeros(antenna.shape) if suspicion is None else suspicion.sigmoid()
        return position, covariance, radius95(covariance), novelty, suspicion


def relative_novelty(scores: Tensor, usual: Tensor, limit: Tensor) -> Tensor:
    """[batch] the highest of `scores` [batch, scores], on a scale where 0 is usual and 1 is the limit."""
    return ((scores - usual) / (limit - usual)).amax(1)


def widened(novelty: Tensor, widening: float) -> Tensor:
    """[batch] a factor for the radius. The network is too sure of snapshots that are a little unusual."""
    return (widening * novelty.clamp(-0.5, 1.5)).exp()


def radius95(covariance: Tensor) -> Tensor:
    """[batch] the radius that holds 95% of a Gaussian with `covariance` [batch, 2, 2], to within 0.5%.

    It runs from 1.960 of the major axis's deviations for a line to 2.448 for a circle.
    """
    xx, xy, _, yy = covariance.flatten(1).unbind(1)
    mean = (xx + yy) / 2
    half_gap = ((xx - mean).square() + xy.square()).sqrt()
    major, minor = mean + half_gap, (mean - half_gap).clamp(min=0)
    return major.sqrt() * (1.960 + 0.488 * (minor / major) ** 1.38)
