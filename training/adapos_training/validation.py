"""Held-out stretches of time, and what they say of a network: its error and its calibration."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import nn

from adapos.arrays import Bools, Floats, Ints
from adapos_training.dropout import FixedN
from adapos_training.network.calibrated import Calibration, radius95
from adapos_training.network.heads import Estimate
from adapos_training.snapshots import Snapshots

_ONE_IN = 9
_STRETCH_SNAPSHOTS = 30
_MOST_SNAPSHOTS = 3000
_LINKS_A_BATCH = 4096


def held_out(count: int) -> Bools:
    """[count] one stretch in nine. Single snapshots would lie too near to training ones to test anything."""
    stretches = _ONE_IN * int(np.clip(count / _ONE_IN / _STRETCH_SNAPSHOTS, 3, 80))
    return np.arange(count) * stretches // count % _ONE_IN == _ONE_IN // 2


@torch.no_grad()
def predict(network: nn.Module, snapshots: Snapshots, rows: Ints, keep: Bools | None = None) -> Estimate:
    """The network's estimates for `rows`, from the links that `keep` [rows, antennas] allows, on the CPU."""
    network.eval()
    device = next(network.parameters()).device
    estimates = []
    for slots in np.array_split(
        np.arange(len(rows)), -(-len(rows) * snapshots.mask.shape[1] // _LINKS_A_BATCH)
    ):
        cir, antenna = snapshots.inputs(rows[slots], None if keep is None else keep[slots])
        estimates.append(network(cir.to(device), antenna.to(device)))
    return Estimate(*(torch.cat(parts).cpu() for parts in zip(*estimates, strict=True)))


@dataclass(frozen=True)
class Trial:
    """A network's answers on held-out snapshots, from one number of antennas."""

    error: Floats  # [answers] in the frame's units
    radius95: Floats  # [answers] before calibration
    novelty: Floats  # [answers] before calibration

    @classmethod
    def run(cls, network: nn.Module, snapshots: Snapshots, places: Floats, antennas: int) -> Self:
        rng = np.random.default_rng(antennas)
        draws = 1 if antennas == snapshots.mask.shape[1] else min(4, -(-_MOST_SNAPSHOTS // len(snapshots)))
        rows = np.tile(snapshots.sample(_MOST_SNAPSHOTS), draws)
        estimate = predict(
            network, snapshots, rows, FixedN(antennas)(snapshots.mask[rows], snapshots.site, rng)
        )
        error = np.linalg.norm(estimate.position.numpy() - places[rows], axis=1)
        return cls(error, radius95(estimate.covariance).numpy(), estimate.novelty.numpy())


def trials(network: nn.Module, snapshots: Snapshots, places: Floats) -> dict[int, Trial]:
    """Trials from one antenna to all, by their number."""
    counts = np.unique(np.geomspace(1, snapshots.mask.shape[1], 10).round().astype(int))
    return {count: Trial.run(network, snapshots, places, count) for count in counts.tolist()}


def calibrate(by_antennas: dict[int, Trial], place_error: float) -> Calibration:
    """Scale `radius95` to hold 95% of the held-out places, and set the novelty that few of them pass."""
    counts = np.arange(max(by_antennas) + 1)

    def table(values: list[float]) -> tuple[float, ...]:
        return tuple(np.interp(counts, list(by_antennas), values).tolist())

    found = by_antennas.values()
    return Calibration(
        variance_scale=table([max(1e-12, np.quantile(t.error / t.radius95, 0.95) ** 2) for t in found]),
        variance_floor=place_error**2,
        usual_novelty=table([np.median(t.novelty) for t in found]),
        novelty_limit=table([_novelty_limit(t.novelty) for t in found]),
    )


def _novelty_limit(novelty: Floats) -> float:
    """About the 99.7th percentile. The sample is too small to show it, so an exponential tail is assumed."""
    start = np.quantile(novelty, 0.9)
    return float(start + np.log(0.1 / 0.003) * np.mean(novelty[novelty >= start] - start) + 1e-6)
