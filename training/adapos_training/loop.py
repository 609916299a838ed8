"""The one training loop. It knows nothing of what is being learned."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn
from tqdm import tqdm

from adapos.errors import AdaPosError
from adapos_training.precision import mixed_precision
from adapos_training.preset import Objective, Preset
from adapos_training.team import Team

_PAUSE_EVERY_S = 20.0
_SLACK = 0.05  # of the budget, so that slow first steps do not hurry a run that has time enough


class _Loss(nn.Module):
    """The objective as a module, since DistributedDataParallel must see the whole forward pass."""

    def __init__(self, network: nn.Module, objective: Objective) -> None:
        super().__init__()
        self.network, self._objective = network, objective

    def forward(self, rng: np.random.Generator) -> torch.Tensor:
        return self._objective(self.network, rng)


@dataclass
class Loop:
    """Runs for `steps`, or hurries through the same schedule if the time budget would end first.

    In each step, every process of the `team` draws a batch of its own.
    """

    network: nn.Module
    objective: Objective
    preset: Preset
    seed: int
    steps: int
    team: Team
    step: int = 0
    progress: float = 0.0  # from 0 to 1

    def __post_init__(self) -> None:
        self.optimisers = self.preset.optimisers(self.network)
        self._loss = self.team.sharing_gradients(_Loss(self.network, self.objective))
        self._peak_rates = [group["lr"] for group in self._groups()]

    def run(self, seconds: float, pause: Callable[[], str], show_progress: bool) -> None:
        """Train to the end within `seconds`. Now and then `pause` may save, and gives a note for the bar."""
        started = paused = time.monotonic()
        resumed_at = self.progress
        bar_format = "{l_bar}{bar}| {elapsed}<{remaining}{postfix}"
        hidden = None if show_progress else True
        with tqdm(
            desc="Training", total=1.0, initial=resumed_at, bar_format=bar_format, disable=hidden
        ) as bar:
            while self.progress < 1:
                self._take_step()
                now = time.monotonic()
                spent = (self.team.most((now - started) / seconds) - _SLACK) / (1 - _SLACK)
                self.step += 1
                self.progress = min(
                    1.0, max(self.progress + 1 / self.steps, resumed_at + spent * (1 - resumed_at))
                )
                bar.update(self.progress - bar.n)
                if now - paused > _PAUSE_EVERY_S:
                    bar.set_postfix_str(pause())
                    paused = time.monotonic()

    def state_dict(self) -> dict[str, Any]:
        optimisers = [optimiser.state_dict() for optimiser in self.optimisers]
        return {"step": self.step, "progress": self.progress, "optimisers": optimisers}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.step, self.progress = state["step"], state["progress"]
        for optimiser, saved in zip(self.optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)

    def _groups(self) -> list[dict[str, Any]]:
        return [group for optimiser in self.optimisers for group in optimiser.param_groups]

    def _take_step(self) -> None:
        rising = (self.progress + 1 / self.steps) / self.preset.warm_up
        rate = min(1.0, rising, (1 - self.progress) / self.preset.cool_down)
        for group, peak in zip(self._groups(), self._peak_rates, strict=True):
            group["lr"] = peak * rate
        # A step's randomness depends on its number alone, so a resumed run repeats an unbroken one.
        rng = np.random.default_rng([self.seed, self.step, self.team.rank])
        torch.default_generator.manual_seed(int(rng.integers(2**63)))
        self.network.train()
        self.network.zero_grad()
        with mixed_precision(self.team.device):
            loss = self._loss(rng)
        loss.backward()
        if not nn.utils.clip_grad_norm_(self.network.parameters(), 1.0, foreach=True).isfinite():
            raise AdaPosError(f"training diverged at step {self.step}: the gradient is not finite")
        for optimiser in self.optimisers:
            optimiser.step()
