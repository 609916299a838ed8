"""Held-out stretches of time, and what they say of a network: its error and its calibration."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from scipy.interpolate import make_interp_spline
from torch import Tensor, nn

from adapos.arrays import Bools, Floats, Ints
from adapos_training.dropout import FixedN
from adapos_training.network.calibrated import Calibration, radius95, relative_novelty, widened
from adapos_training.network.heads import Estimate
from adapos_training.snapshots import Snapshots

_ONE_IN = 9
_STRETCH_SNAPSHOTS = 50
_MOST_SNAPSHOTS = 3000
_LINKS_A_BATCH = 4096
_HELD = 0.96  # a little over 95%, as the ends of a held-out stretch lie next to training snapshots


def held_out(count: int) -> Bools:
    """[count] one stretch in nine. Single snapshots would lie too near to training ones to test anything."""
    stretches = _ONE_IN * int(np.clip(count / _ONE_IN / _STRETCH_SNAPSHOTS, 3, 80))
    return np.equal(np.arange(count) * stretches // count % _ONE_IN, _ONE_IN // 2)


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
        estimates.append(network(cir.to(device), antenna.to(device))[:3])
    return Estimate(*(torch.cat(parts).cpu() for parts in zip(*estimates, strict=True)))


@dataclass(frozen=True)
class Trial:
    """A network's answers on held-out snapshots, from one number of antennas."""

    error: Tensor  # [answers] in the frame's units
    radius95: Tensor  # [answers] before calibration
    novelty: Tensor  # [answers, scores] before calibration
    novelty_limit: Tensor  # [scores]

    @classmethod
    def run(cls, network: nn.Module, snapshots: Snapshots, places: Floats, antennas: int) -> Self:
        rng, site = np.random.default_rng(antennas), snapshots.site
        draws = 1 if antennas == len(site.ids) else min(4, -(-_MOST_SNAPSHOTS // len(snapshots)))
        rows = np.tile(snapshots.sample(_MOST_SNAPSHOTS), draws)
        present = snapshots.mask[rows]
        estimate = predict(network, snapshots, rows, FixedN(antennas)(present, site, rng))
        error = (estimate.position - torch.tensor(places[rows], dtype=torch.float32)).norm(dim=1)
        limit = _novelty_limit(estimate.novelty)
        if len(site.array_names) < len(site.ids) and antennas < len(site.ids):
            # As many antennas from the fewest arrays, as after an outage, must not pass for a fault.
            lot = rng.random((len(rows), len(site.array_names)))[:, site.array_of] - present
            keep = lot.argsort(1).argsort(1) < antennas
            limit = limit.maximum(_novelty_limit(predict(network, snapshots, rows, keep).novelty))
        return cls(error, radius95(estimate.covariance), estimate.novelty, limit)


def trials(network: nn.Module, snapshots: Snapshots, places: Floats) -> dict[int, Trial]:
    """Trials from one antenna to all, by their number."""
    antennas, array_of = snapshots.mask.shape[1], snapshots.site.array_of
    one_array_down = max(1, antennas - np.bincount(array_of).max())
    counts = np.unique([*np.geomspace(1, antennas, 9).round().astype(int), one_array_down])
    return {count: Trial.run(network, snapshots, places, count) for count in counts.tolist()}


def calibrate(by_antennas: dict[int, Trial], place_error: float, unheard: list[int]) -> Calibration:
    """Scale `radius95` to hold 95% of the held-out places, and set the novelty that few of them pass."""
    counts = np.arange(max(by_antennas) + 1)

    def table(values: list[Tensor]) -> Any:
        # Counts between those tried are interpolated, and no link at all stands with one.
        spline = make_interp_spline([0, *by_antennas], torch.stack([values[0], *values]).numpy(), k=1)
        return spline(counts).tolist()

    found = list(by_antennas.values())
    usual = [trial.novelty.median(0).values for trial in found]
    limit = [trial.novelty_limit for trial in found]
    novelty = [
        relative_novelty(trial.novelty, *scale) for trial, *scale in zip(found, usual, limit, strict=True)
    ]

    def scales(widening: float) -> list[Tensor]:
        radii = [trial.radius95 * widened(each, widening) for trial, each in zip(found, novelty, strict=True)]
        return [
            (t.error / radius).quantile(_HELD).clamp(min=1e-6) for t, radius in zip(found, radii, strict=True)
        ]

    def mean_log_radius(widening: float) -> float:
        return sum(
            float((s * widened(n, widening)).log().mean())
            for s, n in zip(scales(widening), novelty, strict=True)
        )

    widening = min(np.linspace(0, 2, 9).tolist(), key=mean_log_radius)
    return Calibration(
        variance_scale=table([scale**2 for scale in scales(widening)]),
        widening=widening,
        unheard=tuple(unheard),
        variance_floor=place_error**2,
        usual_novelty=table(usual),
        novelty_limit=table(limit),
    )


def _novelty_limit(scores: Tensor) -> Tensor:
    """[scores] the 99.7th percentile. A small sample may miss the tail, so that is also extended to it."""
    high, higher, highest = scores.quantile(torch.tensor([0.9, 0.98, 0.997]), dim=0)
    limit: Tensor = torch.maximum(higher + 0.9 * (higher - high), highest) + 1e-3
    return limit
