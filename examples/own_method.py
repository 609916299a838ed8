"""Chart a simulated site with your own encoder, dissimilarity, loss and dropout rule, and score it.

Run `python examples/own_method.py`. docs/research.md explains each part.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.spatial import KDTree
from torch import Tensor, nn

from adapos import Recording, Site
from adapos.arrays import Bools, Floats
from adapos.scoring import Evaluation, Predictor, score
from adapos.simulator import TEST_DRIVE, Setup, record
from adapos_training.dropout import FixedN
from adapos_training.fit import fit
from adapos_training.neighbours import Dissimilarity, euclidean
from adapos_training.network.blueprint import Blueprint
from adapos_training.network.model import Architecture
from adapos_training.paper import PAPER, Channels, Geodesic, Siamese, adamw, strongest_taps
from adapos_training.predictor import predictor
from adapos_training.snapshots import Snapshots


class MagnitudeEncoder(nn.Module):
    """An encoder: `cir` [batch, links, taps, 2] to tokens [batch, links, width]."""

    def __init__(self, blueprint: Blueprint, width: int) -> None:
        super().__init__()
        self.channels = Channels(blueprint)
        self.project = nn.Linear(blueprint.taps, width)

    def forward(self, cir: Tensor, antenna: Tensor) -> Tensor:
        tokens: Tensor = self.project(self.channels(cir)[:, :, 2])
        return tokens


def hellinger(snapshots: Snapshots) -> Dissimilarity:
    """A dissimilarity: the Hellinger distance between the links' power profiles."""
    magnitude = strongest_taps(snapshots, 0.95).abs()
    return euclidean(nn.functional.normalize(magnitude, dim=2).flatten(1))


def absolute_stress(apart: Tensor, target: Tensor) -> Tensor:
    """A loss: chart distances [pairs] against their targets [pairs]."""
    return (apart - target).abs().mean()


def lose_up_to_two(present: Bools, site: Site, rng: np.random.Generator) -> Bools:
    """A dropout rule: the links to keep, of those `present` [batch, antennas]."""
    return FixedN(len(site.ids) - int(rng.integers(3)))(present, site, rng)


def nearest_power(survey: Recording) -> Predictor:
    """A method from outside AdaPos: the label of the surveyed snapshot with the most alike link powers."""
    labels_m = survey.position_m
    assert labels_m is not None

    def fingerprint(recording: Recording, keep: Bools) -> Floats:
        strength = np.linalg.norm(recording.values, axis=2) * keep
        return np.asarray(strength / np.maximum(strength.sum(1, keepdims=True), 1e-30))

    tree = KDTree(fingerprint(survey, survey.mask))
    return lambda recording, keep: labels_m[tree.query(fingerprint(recording, keep))[1]]


def compare(steps: int = 1500) -> dict[str, Evaluation]:
    setup = Setup(width_m=10, depth_m=8, arrays=6, elements=1, taps=16)
    train, test = record(setup, 2000), record(setup, 600, drive=TEST_DRIVE)
    preset = replace(
        PAPER,
        name="mine",
        network=Architecture(encoder=MagnitudeEncoder, width=32, heads=4, feed_forward=64, layers=2),
        objective=Siamese(distances=Geodesic(hellinger, fuse_time=True, roots=500), loss=absolute_stress),
        dropout=lose_up_to_two,
        optimisers=partial(adamw, rate=5e-3),
        steps=lambda _: steps,
    )
    chart = predictor(fit(train, preset, seed=0), preset)
    # Both meet the same subsets, which depend on the recording and the seed alone.
    return {
        "own chart": score(chart, test, affine=True, antenna_counts=[4, 6]),
        "nearest power": score(nearest_power(train), test, affine=False, antenna_counts=[4, 6]),
    }


if __name__ == "__main__":
    for name, evaluation in compare().items():
        for count, figures in evaluation.by_antennas.items():
            print(f"{name}, {count} antennas: {figures.mean:.2f} {evaluation.unit}")
