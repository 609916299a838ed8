"""The processes that train one network together under `torchrun`. Without it, a team of one."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self, TypeVar, cast

import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel

from adapos.errors import AdaPosError, InputError

Value = TypeVar("Value")

_PATIENCE = timedelta(hours=6)  # the others wait while the leader places the snapshots


def leads() -> bool:
    """Whether this is the one process that writes files and messages."""
    return os.environ.get("RANK", "0") == "0" or not distributed.is_torchelastic_launched()


@dataclass(frozen=True)
class Team:
    rank: int
    size: int
    device: torch.device

    @classmethod
    @contextmanager
    def joined(cls) -> Iterator[Self]:
        device = torch.device("cpu")
        if torch.cuda.is_available():
            torch.cuda.set_device(device := torch.device("cuda", distributed.get_node_local_rank(0)))
        if not distributed.is_torchelastic_launched():
            yield cls(0, 1, device)
            return
        distributed.init_process_group(distributed.get_default_backend_for_device(device), timeout=_PATIENCE)
        try:
            yield cls(distributed.get_rank(), distributed.get_world_size(), device)
        finally:
            distributed.destroy_process_group()

    def from_leader(self, work: Callable[[], Value]) -> Value:
        """The leader does `work`, and everyone gets its result, or its error."""
        if self.size == 1:
            return work()
        result: list[Any] = [None]
        if self.rank == 0:
            try:
                result = [work()]
            except AdaPosError as error:
                result = [error]
        distributed.broadcast_object_list(result)
        if isinstance(result[0], AdaPosError):
            raise result[0]
        return cast(Value, result[0])

    def require_same(self, run: str) -> None:
        """Raise unless all have the same digest of their data and settings."""
        if self.from_leader(lambda: run) != run:
            raise InputError(f"process {self.rank} has other recordings or options than process 0")

    def most(self, value: float) -> float:
        """The largest of everyone's values."""
        if self.size == 1:
            return value
        values = torch.tensor(value, dtype=torch.float64, device=self.device)
        distributed.all_reduce(values, distributed.ReduceOp.MAX)
        return float(values)

    def sharing_gradients(self, module: nn.Module) -> nn.Module:
        if self.size == 1:
            return module
        # An objective may leave a part of the network out, and buffers never change.
        return DistributedDataParallel(module, find_unused_parameters=True, forward_sync_buffers=False)
