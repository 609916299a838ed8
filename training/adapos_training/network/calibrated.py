"""The network with its calibration: exactly what the ONNX file computes."""

import torch
from torch import Tensor, nn

from adapos.site import Description


class Calibration(Description):
    """Each table is indexed by the number of links that are present, from 0 to all."""

    variance_scale: tuple[float, ...]
    variance_floor: float  # what the training places themselves may be off by, squared, along one axis
    usual_novelty: tuple[float, ...]
    novelty_limit: tuple[float, ...]


class Calibrated(nn.Module):
    table: Tensor

    def __init__(self, network: nn.Module, calibration: Calibration) -> None:
        super().__init__()
        self.network = network
        self.variance_floor = calibration.variance_floor
        columns = calibration.variance_scale, calibration.usual_novelty, calibration.novelty_limit
        self.register_buffer("table", torch.tensor(columns).T.contiguous())

    def forward(self, cir: Tensor, antenna: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The position, covariance, 95% radius and novelty (1 is the limit). With no link, a NaN position."""
        position, covariance, novelty = self.network(cir, antenna)
        count = (antenna >= 0).sum(1).clamp(max=len(self.table) - 1)
        scale, usual, limit = self.table[count].unbind(1)
        covariance = covariance * scale[:, None, None] + self.variance_floor * torch.eye(2)
        position = torch.where(count[:, None] > 0, position, torch.nan)
        return position, covariance, radius95(covariance), (novelty - usual) / (limit - usual)


def radius95(covariance: Tensor) -> Tensor:
    """[batch] the radius that holds 95% of a Gaussian with `covariance` [batch, 2, 2], to within 0.5%.

    It runs from 1.960 of the major axis's deviations for a line to 2.448 for a circle.
    """
    xx, xy, _, yy = covariance.flatten(1).unbind(1)
    mean = (xx + yy) / 2
    half_gap = ((xx - mean).square() + xy.square()).sqrt()
    major, minor = mean + half_gap, (mean - half_gap).clamp(min=0)
    return major.sqrt() * (1.960 + 0.488 * (minor / major) ** 1.38)
