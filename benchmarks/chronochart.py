"""ChronoChart (Sharghi Foroushani et al., IPIN 2026): a chart from time stamps alone, as a baseline.

The three losses and their Nash-MTL combination are the published ones. The networks are smaller, so that a
CPU trains them in minutes; docs/paper.md has the differences. Run `python -m benchmarks.chronochart DATA`.
"""

from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Annotated

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from typer import Option

from adapos.arrays import Floats, Ints
from adapos.errors import InputError
from adapos.scoring import score
from adapos.site import Site
from adapos_training.dropout import FixedN, RandomN
from adapos_training.fit import fit
from adapos_training.network.blueprint import Blueprint
from adapos_training.network.heads import Estimate, full_precision
from adapos_training.paper import PAPER
from adapos_training.paper.centring import Centring
from adapos_training.predictor import predictor
from adapos_training.preset import Lesson, Preset
from adapos_training.snapshots import Snapshots
from benchmarks.charting_data import Folder, load, run_command
from benchmarks.paper.baselines import in_site_order

_WINDOW_S = 2.5  # as published for DICHASUS
_MASKED_SHARE = 0.9
_PRODUCT_TAPS = 13
_HIDDEN = (512, 256, 128, 64)
_NASH_SWEEPS = 30


class Products(nn.Module):
    """For arrays: h conj(h') for the antenna pairs of each array, at the taps round the power's centroid."""

    pairs: Tensor

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        array_of = torch.from_numpy(blueprint.site.array_of)
        self.register_buffer("pairs", torch.nonzero(array_of[:, None] == array_of).T, persistent=False)
        first = max(0, blueprint.taps // 4 - _PRODUCT_TAPS // 3)
        self.taps = slice(first, min(blueprint.taps, first + _PRODUCT_TAPS))
        self.size = self.pairs.shape[1] * (self.taps.stop - first)

    def forward(self, cir: Tensor) -> Tensor:
        """Complex [batch, antennas, taps] gives [batch, size]."""
        cir = cir[..., self.taps]
        cir = cir / cir.abs().sqrt().clamp(min=1e-9)  # or the strongest array would drown the others
        product = (cir[:, self.pairs[0]] * cir[:, self.pairs[1]].conj()).flatten(1)
        # Each pair is there both ways round, so the sum of the two parts loses nothing.
        return functional.rms_norm(product.real + product.imag, (self.size,))


class Convolutions(nn.Module):
    """For single antennas: a CNN along the taps, with each antenna's magnitude as an input channel."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        taps = blueprint.taps
        for inputs, outputs, stride in ((blueprint.antennas, 32, 1), (32, 64, 2), (64, 64, 2)):
            layers += [nn.Conv1d(inputs, outputs, 5, stride, 2), nn.GroupNorm(1, outputs), nn.ReLU()]
            taps = -(-taps // stride)
        self.layers = nn.Sequential(*layers, nn.Flatten())
        self.size = outputs * taps

    def forward(self, cir: Tensor) -> Tensor:
        """Complex [batch, antennas, taps] gives [batch, size]."""
        features: Tensor = self.layers(functional.normalize(cir.abs(), dim=2))
        return features


class ChronoNetwork(nn.Module):
    """Features, then an MLP with layer norm. Missing antennas are zeroed."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        self.antennas = blueprint.antennas
        self.centring = Centring(blueprint.site, blueprint.taps)
        has_arrays = len(blueprint.site.array_names) < blueprint.antennas
        self.extractor = (Products if has_arrays else Convolutions)(blueprint)
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise((self.extractor.size, *_HIDDEN)):
            layers += [nn.Linear(inputs, outputs), nn.ReLU(), nn.LayerNorm(outputs)]
        self.hidden = nn.Sequential(*layers)
        self.output = nn.Linear(_HIDDEN[-1], 2)
        self.log_speed = nn.Parameter(torch.zeros(()))  # of k, in chart units a second

    def forward(self, cir: Tensor, antenna: Tensor) -> Estimate:
        return Estimate.at(self.chart(self.features(cir, antenna)))

    def features(self, cir: Tensor, antenna: Tensor) -> Tensor:
        with full_precision(cir):
            centred = torch.complex(*self.centring(cir))
        features: Tensor = self.extractor(in_site_order(centred, antenna, self.antennas))
        return features

    def chart(self, features: Tensor) -> Tensor:
        hidden = self.hidden(features).float()
        with full_precision(hidden):
            position: Tensor = self.output(hidden)
        return position


class ChronoObjective:
    """An anchor, a positive within half of `window_s` on its track, and a negative from anywhere else."""

    def __init__(self, lesson: Lesson, rng: np.random.Generator, window_s: float) -> None:
        self._lesson, self._window_s = lesson, window_s
        self._start, self._stop = windows(lesson.snapshots, window_s / 2)
        size = self._stop - self._start
        self._anchors = np.flatnonzero((size > 1) & (size < len(size)))
        if not len(self._anchors):
            raise InputError(
                f"time_s: ChronoChart needs snapshots that have others both within {window_s / 2:g} s and "
                "beyond. Give time stamps, or change --window-s"
            )

    def triplets(self, rng: np.random.Generator) -> tuple[Ints, Ints, Ints]:
        anchor = rng.choice(self._anchors, self._lesson.batch)
        start, size = self._start[anchor], (self._stop - self._start)[anchor]
        positive = start + rng.integers(size - 1)
        negative = rng.integers(len(self._start) - size)
        return anchor, positive + (positive >= anchor), negative + size * (negative >= start)

    def __call__(self, network: nn.Module, rng: np.random.Generator) -> Tensor:
        assert isinstance(network, ChronoNetwork)
        rows = self.triplets(rng)
        features = network.features(*self._lesson.inputs(np.concatenate(rows), rng))
        masked = functional.dropout(features[: self._lesson.batch], _MASKED_SHARE)
        anchor, positive, negative, view = network.chart(torch.cat([features, masked])).chunk(4)

        time_s = self._lesson.snapshots.time_s
        lag_s = torch.from_numpy(np.abs(time_s[rows[0]] - time_s[rows[1]])).to(anchor)
        weight = 1 - 2 * lag_s / self._window_s
        near, far = (anchor - positive).norm(dim=1), (anchor - negative).norm(dim=1)
        losses = [
            functional.softplus(near - far).mean(),
            (weight * (near - network.log_speed.exp() * lag_s).square()).sum() / weight.sum(),
            (anchor - view).square().sum(1).mean(),
        ]
        with full_precision(anchor):
            return bargain(losses, list(network.parameters()))


def windows(snapshots: Snapshots, reach_s: float) -> tuple[Ints, Ints]:
    """[snapshots] the first row, and one past the last, on each one's track and less than `reach_s` away."""
    interval_s = np.full(len(snapshots) - 1, 2 * reach_s)
    interval_s[snapshots.steps] = np.diff(snapshots.time_s)[snapshots.steps]
    clock_s = np.concatenate([[0], np.cumsum(interval_s)])
    return np.searchsorted(clock_s, clock_s - reach_s, "right"), np.searchsorted(clock_s, clock_s + reach_s)


def bargain(losses: list[Tensor], weights: list[nn.Parameter]) -> Tensor:
    """A stand-in loss whose gradient is the Nash-MTL combination of those of `losses`."""
    each = [torch.autograd.grad(loss, weights, retain_graph=True, materialize_grads=True) for loss in losses]
    gradients = torch.stack([torch.cat([part.flatten() for part in parts]) for parts in each])
    alpha = nash_weights((gradients @ gradients.T).double().cpu().numpy())
    return nn.utils.parameters_to_vector(weights) @ (torch.from_numpy(alpha).to(gradients) @ gradients)


def nash_weights(gram: Floats) -> Floats:
    """The alpha > 0 with gram @ alpha = 1 / alpha (Navon et al., ICML 2022), for `gram` [losses, losses].

    It is the minimum of the convex alpha @ gram @ alpha / 2 - sum(log(alpha)), found one axis at a time.
    """
    own = np.maximum(np.diag(gram), 1e-24)
    alpha: Floats = own**-0.5
    for _ in range(_NASH_SWEEPS):
        for loss in range(len(alpha)):
            others = gram[loss] @ alpha - gram[loss, loss] * alpha[loss]
            alpha[loss] = (np.sqrt(others**2 + 4 * own[loss]) - others) / (2 * own[loss])
    return alpha


def chronochart(site: Site, steps: int, window_s: float = _WINDOW_S) -> Preset:
    return replace(
        PAPER,
        name="chronochart",
        network=ChronoNetwork,
        objective=partial(ChronoObjective, window_s=window_s),
        dropout=FixedN(len(site.ids)),
        optimisers=lambda network: [torch.optim.Adam(network.parameters(), lr=1e-3, fused=True)],
        steps=lambda _: steps,
        minutes=lambda _: np.inf,
        batch=128,
    )


def main(
    data: Folder,
    steps: Annotated[int, Option(min=1)] = 5000,
    window_s: Annotated[float, Option(min=1e-6, help="T: positives lie within half of it.")] = _WINDOW_S,
    random_n: Annotated[bool, Option("--random-n", help="Add the AdaPos paper's antenna dropout.")] = False,
    seed: Annotated[int, Option(min=0)] = 0,
) -> None:
    """Train ChronoChart without labels, and print its error on the test recording."""
    train, test = load(data)
    preset = chronochart(train.site, steps, window_s)
    if random_n:
        preset = replace(preset, dropout=RandomN())
    predict = predictor(fit(train, preset, seed=seed, show_progress=True), preset)
    evaluation = score(predict, test, affine=True, array_counts=(), array_down=False)
    print(f"Mean error in {evaluation.unit}:")
    for count, figures in evaluation.by_antennas.items():
        print(f"  {count:4} antennas  {figures.mean:.3f}")


if __name__ == "__main__":
    run_command(main)
