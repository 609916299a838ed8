"""Training under a real torchrun, with two processes."""

import subprocess
import sys

import torch

SCRIPT = """
import os, sys, torch
from dataclasses import replace
from pathlib import Path
from adapos.simulator import Setup, record
from adapos_training.default import DEFAULT
from adapos_training.fit import fit
from adapos_training.student import Student

losses = []

def objective(lesson, rng):
    def loss(network, rng):
        losses.append(student(network, rng))
        return losses[-1]
    student = Student(lesson, rng)
    return loss

preset = replace(DEFAULT, steps=lambda _: 40, batch=32, objective=objective).resized(width=16, layers=1)
done = fit(record(Setup(arrays=3, elements=2, taps=16), 500), preset, checkpoint=Path("run.checkpoint"))
torch.save((done.weights, torch.stack(losses).detach()), os.environ["RANK"])
"""


def test_two_processes_share_the_steps_and_end_with_the_same_weights(tmp_path):
    (tmp_path / "train.py").write_text(SCRIPT)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    subprocess.run([*torchrun, "--nproc-per-node", "2", "train.py"], cwd=tmp_path, check=True, timeout=120)

    (weights, losses), (other_weights, other_losses) = (torch.load(tmp_path / rank) for rank in "01")
    assert len(losses) == len(other_losses) == 20
    assert (losses != other_losses).all()
    torch.testing.assert_close(weights, other_weights, atol=0, rtol=0)
    assert (tmp_path / "run.checkpoint").exists()
