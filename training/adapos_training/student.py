"""The default objective: put each snapshot where the teacher put it, from any subset of its links."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from adapos.errors import InputError
from adapos_training.displacement import displaced
from adapos_training.faults import with_faults
from adapos_training.network.model import Network
from adapos_training.placement import radius_of
from adapos_training.preset import Lesson

_FAULTY_SHARE = 0.2
_FARTHEST_MOVE = 0.17  # of the places' radius
_LINKS_A_STEP = 1000
_FEWEST_SNAPSHOTS = 64


class Student:
    def __init__(self, lesson: Lesson, rng: np.random.Generator) -> None:
        if lesson.placement.places is None:
            raise InputError("this objective needs a teacher that places the snapshots")
        self._lesson = lesson
        self._places = torch.tensor(lesson.placement.places, dtype=torch.float32, device=lesson.device)
        self._farthest_move = _FARTHEST_MOVE * radius_of(lesson.placement.places)

    def __call__(self, network: nn.Module, rng: np.random.Generator) -> Tensor:
        assert isinstance(network, Network)
        lesson, site = self._lesson, self._lesson.snapshots.site
        rows = rng.integers(len(self._places), size=lesson.batch)
        cir, antenna = lesson.inputs(rows, rng)
        # Steps cost about the same, however many antennas they keep.
        links = antenna.shape[1]
        count = max(_LINKS_A_STEP // links, min(_FEWEST_SNAPSHOTS, 2 * _LINKS_A_STEP // links), 8)
        cir, antenna, places = cir[:count], antenna[:count], self._places[rows[:count]]
        if (height_m := lesson.placement.sight_height_m) is not None:
            by_m = self._farthest_move * torch.randn_like(places) * torch.rand_like(places[:, :1])
            cir = displaced(cir, antenna, site, functional.pad(places, (0, 1), value=height_m), by_m)
            places = places + by_m
        some = 1 + int(len(places) * _FAULTY_SHARE)
        faulty = with_faults(cir[:some], antenna[:some], site, rng)
        return network.head.loss(
            network.encode(torch.cat([cir, faulty[0]]), torch.cat([antenna, faulty[1]])), places
        )
