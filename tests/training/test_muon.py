import copy

import torch

from adapos_training.muon import Muon


def test_it_takes_the_steps_of_pytorchs_muon():
    torch.manual_seed(0)
    start = [torch.randn(shape) for shape in [(16, 16), (16, 16), (8, 24), (24, 8)]]
    ours, theirs = (copy.deepcopy(start) for _ in range(2))
    optimisers = [
        Muon(ours, lr=0.01, weight_decay=0.1),
        torch.optim.Muon(theirs, lr=0.01, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
    ]
    for _ in range(10):
        for one, other in zip(ours, theirs, strict=True):
            one.grad = other.grad = torch.randn_like(one)
        for optimiser in optimisers:
            optimiser.step()
    for before, one, other in zip(start, ours, theirs, strict=True):
        assert (one - other).norm() < 0.03 * (other - before).norm()
