"""Writes a finished checkpoint as one ONNX file, once ONNX Runtime is seen to agree with PyTorch."""

import logging
import warnings
from os import PathLike
from pathlib import Path

import onnx
import torch

from adapos.files import replacing
from adapos.model_file import INPUTS, METADATA_KEY, OUTPUTS
from adapos_export.verify import verify
from adapos_training.checkpoint import Checkpoint
from adapos_training.network.calibrated import Calibrated
from adapos_training.preset import Preset


def export(checkpoint: Checkpoint, preset: Preset, path: str | PathLike[str]) -> None:
    """Export, verify, and rename into place. `preset` is the one that the checkpoint was trained with."""
    model = checkpoint.model(preset)
    graph = _trace(model, checkpoint.blueprint.taps)
    onnx.helper.set_model_props(graph, {METADATA_KEY: checkpoint.finished()[1].model_dump_json()})
    content = graph.SerializeToString()
    verify(content, model, checkpoint.probe)
    with replacing(Path(path)) as file:
        file.write(content)


def _trace(model: Calibrated, taps: int) -> onnx.ModelProto:
    # An axis of size 1 in the example would be fixed at 1 in the file.
    example = torch.ones(3, 5, taps, 2), torch.zeros(3, 5, dtype=torch.int64)
    free = {0: torch.export.Dim("batch"), 1: torch.export.Dim("links")}
    for name in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            model,
            example,
            input_names=INPUTS,
            output_names=OUTPUTS,
            dynamic_shapes=(free, free),
            opset_version=20,
            verbose=False,
        )
    assert program is not None
    graph: onnx.ModelProto = program.model_proto
    # The exporter's notes hold stack traces, and so the paths of the machine that trained.
    body = graph.graph
    for part in (body, *body.node, *body.input, *body.output, *body.value_info, *body.initializer):
        part.ClearField("metadata_props")
    return graph
