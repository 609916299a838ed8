"""A fingerprint of each snapshot that is close to those of the same place, learned from time alone.

Snapshots that are close in time were taken close together. What they share tells places apart; what they
do not share is fading and noise. A linear step finds the slow features of each array, and a small
contrastive network joins them.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from adapos.arrays import Floats, Ints
from adapos_training.precision import mixed_precision
from adapos_training.snapshots import Snapshots, track_ends
from adapos_training.teacher.principal import principal_features

_SHORTEST_CROSSING = 3.0
_SLOW_FEATURES = 256  # of all arrays together
_WINDOWS_A_CROSSING = 12
_STEPS = 800
_PAIRS = 256
_WIDTH = 16


@dataclass(frozen=True)
class Fingerprints:
    vectors: Floats  # [snapshots, width]
    crossing: float  # how many snapshots the device takes to reach a wholly different part of the site
    change: Floats  # [snapshots] how much the raw channel changes from here on; 0 at a stop, 1 as a rule


def pairs_at(track: Ints, lag: int) -> Ints:
    """The rows whose track still goes on `lag` snapshots later."""
    return np.flatnonzero(track[:-lag] == track[lag:])


def _squared_change(features: Tensor, present: Tensor, first: Ints, second: Ints) -> Tensor:
    """[pairs] the mean squared distance between two rows, over the arrays that both have; NaN for none."""
    both = present[first] & present[second]
    return ((features[first] - features[second]).square().sum(2) * both).sum(1) / both.sum(1)


def _slow_features(features: Tensor, present: Tensor, track: Ints, lag: int, count: int) -> Tensor:
    """The `count` directions of each array that change least over `lag`, in units of that change."""
    first = pairs_at(track, lag)
    both = present[first] & present[first + lag]
    change = (features[first + lag] - features[first]) * both[..., None]
    fast = torch.einsum("saf,sag->afg", change, change).double() / (2 * both.sum(0)[:, None, None] + 1)
    total = torch.einsum("saf,sag->afg", features, features).double() / (present.sum(0)[:, None, None] + 1)
    ridge = 0.3 * fast.diagonal(dim1=1, dim2=2).mean(1) + 1e-6
    whiten = torch.linalg.cholesky(fast + ridge[:, None, None] * torch.eye(fast.shape[1])).inverse()
    axes = whiten.mT @ torch.linalg.eigh(whiten @ total @ whiten.mT)[1][..., -count:]
    return torch.einsum("saf,afk->sak", features, axes.float())


def _crossing(features: Tensor, present: Tensor, track: Ints) -> float:
    """The lag at which the slowest features are halfway to being unrelated."""
    slowest = _slow_features(features, present, track, 1, 3)
    lags, changes = [], []
    for lag in np.unique(np.geomspace(1, len(track) / 8, 40).astype(int)):
        first = pairs_at(track, lag)[:: 1 + len(track) // 5000]
        if len(first) < 20:
            break
        lags.append(lag)
        changes.append(float(_squared_change(slowest, present, first, first + lag).nanmean()))
    unrelated = float(2 * slowest.square().sum() / present.sum())
    if not changes[0] < 0.7 * unrelated:
        return 0.0
    return float(np.interp((changes[0] + unrelated) / 2, np.maximum.accumulate(changes), lags))


def learn_fingerprints(snapshots: Snapshots, rng: np.random.Generator) -> Fingerprints | None:
    """None if snapshots that follow each other are no more alike than any others."""
    torch.manual_seed(int(rng.integers(2**63)))
    features, present = principal_features(snapshots, 3 * _SLOW_FEATURES)
    track = snapshots.track
    crossing = _crossing(features, present, track)
    if crossing < _SHORTEST_CROSSING:
        return None
    window = max(1, round(crossing / _WINDOWS_A_CROSSING))
    lag = max(1, window // 2)
    first = pairs_at(track, lag)
    change = np.full(len(track), np.nan)
    change[first] = _squared_change(features, present, first, first + lag).numpy()
    change /= np.nanquantile(change, 0.75)
    slow = _slow_features(features, present, track, lag, max(6, _SLOW_FEATURES // features.shape[1]))

    inputs = torch.cat([slow, present[..., None]], 2)
    return Fingerprints(_contrast(inputs, track, first[change[first] > 0.25], window, rng), crossing, change)


def _contrast(inputs: Tensor, track: Ints, moving: Ints, window: int, rng: np.random.Generator) -> Floats:
    """Train an MLP on `inputs` [snapshots, arrays, features] to pick out, of many snapshots, the one that
    lies within `window` of a given one of the rows `moving`. Gives its outputs [snapshots, width]."""
    width = inputs[0].numel()
    network = nn.Sequential(
        nn.Linear(width, 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU(), nn.Linear(128, _WIDTH)
    )
    optimiser = torch.optim.AdamW(network.parameters(), 4e-3, weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, _STEPS)
    start, end = track_ends(track)
    for _ in range(_STEPS):
        anchor = rng.choice(moving, _PAIRS)
        near = np.clip(
            anchor + rng.integers(1, window + 1, _PAIRS) * rng.choice([-1, 1], _PAIRS),
            start[anchor],
            end[anchor],
        )
        batch = inputs[np.concatenate([anchor, near])]
        batch = (batch + 0.5 * torch.randn_like(batch)) * (torch.rand(*batch.shape[:2], 1) > 0.1)
        with mixed_precision(batch.device):
            vectors = network(batch.flatten(1))
        likeness = -2 * torch.cdist(*vectors.float().chunk(2)).square().log1p()
        loss = functional.cross_entropy(likeness, torch.arange(_PAIRS))
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        return torch.cat([network(part) for part in torch.split(inputs.flatten(1), 4096)]).numpy()
