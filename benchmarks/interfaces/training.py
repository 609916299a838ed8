"""`export`, and the part of `train` that does not grow with its steps."""

import logging
import warnings
from collections.abc import Iterator
from functools import partial

import torch

from adapos_training.checkpoint import Checkpoint
from adapos_training.presets import preset_named
from adapos_training.snapshots import Snapshots
from benchmarks.interfaces.commands import Commands
from benchmarks.interfaces.sites import STEPS
from benchmarks.interfaces.timing import Bare, Row


def export_and_train(bare: Bare, commands: Commands) -> Iterator[Row]:
    preset, clock, files = preset_named("default"), commands.clock, bare.files
    checkpoint = Checkpoint.load(files.checkpoint)
    model = checkpoint.model(preset)
    tracing_s = clock.once(partial(_trace, model, checkpoint.blueprint.taps))
    yield commands.row("export", files.size, [files.checkpoint, "--out=model.onnx"], tracing_s)

    cir = checkpoint.probe[torch.arange(preset.batch) % len(checkpoint.probe), : (bare.antennas + 1) // 2]
    step_s = clock.usual(partial(_step, model, (cir, torch.arange(cir.shape[1]).repeat(len(cir), 1))), 0)
    steps = preset.steps(Snapshots.of(bare.recording))
    fixed_s = commands.adapos_s(*files.training(commands.scratch / "model.onnx")) - STEPS * step_s
    yield Row(f"`train`, all but its {steps:,} steps", files.size, fixed_s, steps * step_s)


def _trace(model: torch.nn.Module, taps: int) -> None:
    """PyTorch's own export, with no verification."""
    example = torch.ones(3, 5, taps, 2), torch.zeros(3, 5, dtype=torch.int64)
    free = {0: "batch", 1: "links"}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(model, example, dynamic_shapes=(free, free), verbose=False)


def _step(model: torch.nn.Module, inputs: tuple[torch.Tensor, torch.Tensor]) -> None:
    """Forward and backward, with the half of the antennas that dropout keeps on average."""
    model(*inputs)[0].sum().backward()
