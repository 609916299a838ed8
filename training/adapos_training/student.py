"""The default objective: put each snapshot where the teacher put it, from any subset of its links."""

import numpy as np
import torch
from torch import Tensor, nn

from adapos.errors import InputError
from adapos_training.network.model import Network
from adapos_training.preset import Lesson


class Student:
    def __init__(self, lesson: Lesson, rng: np.random.Generator) -> None:
        if lesson.places is None:
            raise InputError("this objective needs a teacher that places the snapshots")
        self._lesson = lesson
        self._places = torch.tensor(lesson.places, dtype=torch.float32, device=lesson.device)

    def __call__(self, network: nn.Module, rng: np.random.Generator) -> Tensor:
        assert isinstance(network, Network)
        rows = rng.integers(len(self._places), size=self._lesson.batch)
        return network.head.loss(network.encode(*self._lesson.inputs(rows, rng)), self._places[rows])
