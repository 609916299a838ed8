"""Muon: momentum whose matrices are made about orthogonal before each step (Keller Jordan et al., 2024).

`torch.optim.Muon` works in bfloat16 on any hardware, and on one matrix at a time. On a processor without
bfloat16, that takes twice as long as the rest of a training step.
"""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor

from adapos_training.precision import mixed_precision

_MOMENTUM = 0.95
_QUINTIC = 3.4445, -4.7750, 2.0315  # takes every singular value to between 0.7 and 1.2 in a few rounds
_ROUNDS = 5
_ADAMW_RMS = 0.2  # steps are scaled to this, so that AdamW's rates carry over


class Muon(torch.optim.Optimizer):
    """For matrices only. Those of one shape are stacked, and form one parameter group."""

    def __init__(self, matrices: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        by_shape = defaultdict(list)
        for matrix in matrices:
            by_shape[matrix.shape].append(matrix)
        groups = [{"params": alike} for alike in by_shape.values()]
        super().__init__(groups, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            matrices, rate = group["params"], group["lr"]
            gradient = torch.stack([torch.zeros_like(m) if m.grad is None else m.grad for m in matrices])
            momentum = self.state[matrices[0]].setdefault("momentum", torch.zeros_like(gradient))
            momentum.lerp_(gradient, 1 - _MOMENTUM)
            changes = _orthogonal(gradient.lerp_(momentum, _MOMENTUM))
            size = rate * _ADAMW_RMS * max(gradient.shape[1:]) ** 0.5
            for matrix, change in zip(matrices, changes, strict=True):
                matrix.mul_(1 - rate * group["weight_decay"]).sub_(change, alpha=size)


def _orthogonal(stack: Tensor) -> Tensor:
    """`stack` [matrices, rows, columns] with its singular values near one, by Newton-Schulz rounds."""
    if stack.shape[1] > stack.shape[2]:
        return _orthogonal(stack.mT).mT
    linear, cubic, quintic = _QUINTIC
    stack = stack / torch.linalg.matrix_norm(stack, keepdim=True).clamp(min=1e-7)
    with mixed_precision(stack.device):
        for _ in range(_ROUNDS):
            gram = stack @ stack.mT
            stack = stack.baddbmm(gram.baddbmm(gram, gram, beta=cubic, alpha=quintic), stack, beta=linear)
    return stack
