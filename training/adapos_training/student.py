"""The default objective: put each snapshot where the teacher put it, from any subset of its links."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from adapos.errors import InputError
from adapos_training.displacement import displaced
from adapos_training.faults import with_faults, with_lies
from adapos_training.network.inspector import Evidence
from adapos_training.network.model import Network
from adapos_training.placement import radius_of
from adapos_training.preset import Lesson
from adapos_training.thinning import chances

_FAULTY_SHARE = 0.2
_LYING_SHARE = 0.15
_INSPECTOR_WEIGHT = 0.3  # keeps its share of the clipped gradient small
_FARTHEST_MOVE = 0.17  # of the places' radius
_LINKS_A_STEP = 1000
_FEWEST_SNAPSHOTS = 64


class Student:
    def __init__(self, lesson: Lesson, rng: np.random.Generator) -> None:
        if lesson.placement.places is None:
            raise InputError("this objective needs a teacher that places the snapshots")
        self._lesson = lesson
        self._places = torch.tensor(lesson.placement.places, dtype=torch.float32, device=lesson.device)
        self._chances = chances(lesson.placement.places).cumsum()
        self._farthest_move = _FARTHEST_MOVE * radius_of(lesson.placement.places)

    def __call__(self, network: nn.Module, rng: np.random.Generator) -> Tensor:
        assert isinstance(network, Network)
        lesson, site = self._lesson, self._lesson.snapshots.site
        rows = self._chances.searchsorted(rng.random(lesson.batch) * self._chances[-1])
        cir, antenna = lesson.inputs(rows, rng)
        # Steps cost about the same, however many antennas they keep.
        links = antenna.shape[1]
        count = max(_LINKS_A_STEP // links, min(_FEWEST_SNAPSHOTS, 2 * _LINKS_A_STEP // links), 8)
        cir, antenna, places = cir[:count], antenna[:count], self._places[rows[:count]]
        if (height_m := lesson.placement.sight_height_m) is not None:
            by_m = self._farthest_move * torch.randn_like(places) * torch.rand_like(places[:, :1])
            cir = displaced(cir, antenna, site, functional.pad(places, (0, 1), value=height_m), by_m)
            places = places + by_m
        some, liars = (1 + int(len(places) * share) for share in (_FAULTY_SHARE, _LYING_SHARE))
        faulty = with_faults(cir[:some], antenna[:some], site, rng)
        *lies, lying = with_lies(cir[-liars:], antenna[-liars:], site, rng)
        pooled, evidence = network.encode(*map(torch.cat, zip((cir, antenna), faulty, lies, strict=True)))
        loss = network.head.loss(pooled[:-liars], places)
        if network.inspector and evidence:
            unspoiled = Evidence(*(torch.cat([part[: len(places)], part[-liars:]]) for part in evidence))
            loss = loss + _INSPECTOR_WEIGHT * network.inspector.loss(unspoiled, lying)
        return loss
