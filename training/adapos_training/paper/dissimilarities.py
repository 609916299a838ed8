"""How unlike two snapshots are: the angle-delay profile (ADP), the CIR amplitude (CIRA), and time.

ADP and its fusion with time are from Stephan et al. (arXiv:2308.09539), and CIRA is from Stahlke et al.
(arXiv:2210.06294). Two snapshots are compared on the links that both have.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from adapos.arrays import as_pairs
from adapos.errors import InputError
from adapos_training.neighbours import Dissimilarity, blocks
from adapos_training.paper.centring import Centring
from adapos_training.snapshots import Snapshots

_FUSION_LAG_S = 2.0
_FUSION_PAIRS = 1000
_FUSION_QUANTILE = 0.75


@dataclass(frozen=True, kw_only=True)
class Adp:
    """d(i, j) = sum over arrays and taps of 1 - |h_i^H h_j|^2 / (|h_i|^2 |h_j|^2), h one tap of one array.

    With U = h h^H / |h|^2 each term is |U_i - U_j|^2 / 2, so the sum is one matrix product.
    """

    power_share: float = 0.9  # only the strongest taps that hold this much count; the rest are mostly noise
    smoothing: int = 2  # U is averaged over so many snapshots on either side, along the track

    def __call__(self, snapshots: Snapshots) -> Dissimilarity:
        arrays = arrays_heard(snapshots)
        if not arrays:
            raise InputError("the angle-delay profile needs an array with at least two antennas")
        cir, mask = strongest_taps(snapshots, self.power_share), torch.from_numpy(snapshots.mask)
        products, present = [], []
        for antennas in arrays:
            cell, heard = cir[:, antennas], mask[:, antennas]
            # An array that lacks some antennas gives the others the size they would have in a whole one.
            unit = _unit(cell, 1) * heard.float().mean(1).sqrt()[:, None, None]
            product = (unit[:, :, None] * unit[:, None].conj()).flatten(1, 2)
            # U is Hermitian, so the sum of its two parts has the same norm in half the numbers.
            products.append((product.real + product.imag) / 2**0.5)
            present.append((heard[:, :, None] & heard[:, None]).flatten(1))
        return _compare(*_smooth(torch.cat(products, 1), torch.cat(present, 1), snapshots, self.smoothing), 2)


@dataclass(frozen=True, kw_only=True)
class Cira:
    """d(i, j) = sum over antennas and taps of |g_i - g_j|, g the magnitude of a link scaled to unit norm."""

    power_share: float = 0.95
    smoothing: int = 2

    def __call__(self, snapshots: Snapshots) -> Dissimilarity:
        cir = strongest_taps(snapshots, self.power_share)
        # A single tap has no shape. Its links are told apart by their power instead.
        amplitude = _unit(cir, 2 if cir.shape[2] > 1 else 1).abs()
        return _compare(*_smooth(amplitude, torch.from_numpy(snapshots.mask), snapshots, self.smoothing), 1)


def fused_with_time(dissimilarity: Dissimilarity, snapshots: Snapshots) -> Dissimilarity:
    """d(i, j) = min(dissimilarity, gamma |t_i - t_j|), where time counts only within one track."""
    gamma = growth_per_second(dissimilarity, snapshots)
    if gamma is None:
        return dissimilarity
    time_s, track = torch.from_numpy(snapshots.time_s), torch.from_numpy(snapshots.track)

    def fused(rows: Tensor) -> Tensor:
        by_time = (gamma * (time_s[rows, None] - time_s).abs()).float()
        return torch.minimum(dissimilarity(rows), by_time.where(track[rows, None] == track, torch.inf))

    return fused


def growth_per_second(dissimilarity: Dissimilarity, snapshots: Snapshots) -> float | None:
    """Gamma: how fast the dissimilarity grows while the device moves. None if time cannot tell.

    It is the upper quartile over pairs about 2 s apart, so stops may fill most of the recording.
    """
    intervals_s = np.diff(snapshots.time_s)[snapshots.steps]
    if not (intervals_s > 0).any():
        return None
    lag = max(1, round(_FUSION_LAG_S / np.median(intervals_s[intervals_s > 0])))
    first = snapshots.sample(_FUSION_PAIRS)
    second = np.minimum(first + lag, np.searchsorted(snapshots.track, snapshots.track[first], "right") - 1)
    apart = torch.cat(
        [
            dissimilarity(torch.from_numpy(first)[slots])[torch.arange(len(slots)), second[slots.numpy()]]
            for slots in blocks(torch.arange(len(first)), len(snapshots))
        ]
    )
    lag_s = torch.from_numpy(snapshots.time_s[second] - snapshots.time_s[first])
    ratio = (apart / lag_s)[apart.isfinite() & (lag_s > 0)]
    return float(ratio.quantile(_FUSION_QUANTILE)) or None if len(ratio) else None


def arrays_heard(snapshots: Snapshots) -> list[Tensor]:
    """The antennas, int64 [antennas], of each array of which the recording has at least two."""
    site, heard = snapshots.site, snapshots.mask.any(0)
    members = [np.flatnonzero(heard & (site.array_of == array)) for array in range(len(site.array_names))]
    return [torch.from_numpy(antennas) for antennas in members if len(antennas) > 1]


def strongest_taps(snapshots: Snapshots, power_share: float) -> Tensor:
    """Complex [snapshots, antennas, taps]: the centred taps that hold `power_share` of the usual link."""
    if not 0 < power_share <= 1:
        raise InputError(f"power_share: expected a share above 0 and up to 1, got {power_share}")
    centring = Centring(snapshots.site, snapshots.window.taps)
    cir = torch.complex(*centring(torch.from_numpy(as_pairs(snapshots.cir))))
    power, order = _unit(cir, 2).abs().square().sum((0, 1)).sort(descending=True)
    needed = 1 + int((power.cumsum(0) < power_share * power.sum()).sum())
    return cir[..., order[:needed]]


def _unit(values: Tensor, axis: int) -> Tensor:
    return values / values.abs().square().sum(axis, keepdim=True).sqrt().clamp(min=1e-18)


def _smooth(values: Tensor, present: Tensor, snapshots: Snapshots, reach: int) -> tuple[Tensor, Tensor]:
    """Average `values` [snapshots, parts, taps] along each track, over the `present` [snapshots, parts]."""
    track = torch.from_numpy(snapshots.track)
    total, count = values.clone(), present.float()
    for lag in range(1, reach + 1):
        earlier = torch.nonzero(track[lag:] == track[:-lag])[:, 0]
        for to, source in ((earlier, earlier + lag), (earlier + lag, earlier)):
            total[to] += values[source]
            count[to] += present[source]
    return total / count.clamp(min=1)[..., None], count > 0


def _compare(values: Tensor, present: Tensor, exponent: int) -> Dissimilarity:
    """Sum |v_i - v_j|^exponent over the parts that both snapshots have, scaled up to all parts.

    `values` [snapshots, parts, taps] is zero where not `present` [snapshots, parts]. So the sum over all
    parts is too large by the sizes of those that only one snapshot has, which two small products take off.
    """
    heard = present.any(0)
    values, has = values[:, heard], present[:, heard].float()
    flat, size = values.flatten(1), values.abs().pow(exponent).sum(2)
    ours, theirs = torch.cat([size, 1 - has], 1), torch.cat([1 - has, size], 1)
    squares = size.sum(1)

    def dissimilarity(rows: Tensor) -> Tensor:
        if exponent == 2:
            total = torch.addmm(squares[rows, None] + squares, flat[rows], flat.T, alpha=-2)
        else:
            total = torch.cdist(flat[rows], flat, p=exponent)
        share = has[rows] @ has.T / has.shape[1]
        total = total.addmm_(ours[rows], theirs.T, alpha=-1).clamp_(min=0).div_(share)
        return total.masked_fill_(share == 0, torch.inf)

    return dissimilarity
