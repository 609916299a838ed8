"""What the tensors of the Open Inference Protocol mean for the model `adapos`."""

from collections.abc import Sequence
from math import isinf, isnan, nan
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from adapos.arrays import Ints, as_complex
from adapos.errors import InputError, LimitError
from adapos.fix import STATUSES
from adapos.links import PADDING, Links
from adapos.site import Site
from adapos_service.settings import MAX_DEVICE_CHARACTERS, MAX_LINKS
from adapos_service.tensors import (
    InferRequest,
    InferResponse,
    Tensor,
    read_numbers,
    read_texts,
    write_numbers,
    write_texts,
)
from adapos_service.work import Answer, Work

MODEL_NAME = "adapos"
MODEL_VERSION = "1"  # the same across swaps, so that a client which names it keeps working
MODEL_PATHS = (f"/v2/models/{MODEL_NAME}", f"/v2/models/{MODEL_NAME}/versions/{MODEL_VERSION}")

INPUT_TYPES = {  # the first is the usual one
    "cir": ("FP32", "FP16", "INT8", "INT16"),
    "antenna": ("INT64", "INT32"),
    "delay_s": ("FP32", "FP64"),
    "device": ("BYTES",),
    "time_s": ("FP64",),  # float32 would round a Unix time to two minutes
}
OUTPUT_SHAPES = {
    "position": [-1, 2],
    "radius95": [-1],
    "status": [-1],
    "covariance": [-1, 2, 2],
    "track": [-1, 5],
}
_USUAL_OUTPUTS = ("position", "radius95", "status")


def describe_model(site: Site) -> dict[str, Any]:
    """The protocol's model metadata."""
    shapes = {"cir": [-1, -1, site.length(site.default_domain), 2], "antenna": [-1, -1], "delay_s": [-1, -1]}
    inputs = [
        {"name": name, "datatype": types[0], "shape": shapes.get(name, [-1])}
        for name, types in INPUT_TYPES.items()
    ]
    outputs = [
        {"name": name, "datatype": "BYTES" if name == "status" else "FP32", "shape": shape}
        for name, shape in OUTPUT_SHAPES.items()
    ]
    return {
        "name": MODEL_NAME,
        "versions": [MODEL_VERSION],
        "platform": "onnx_onnxv1",
        "inputs": inputs,
        "outputs": outputs,
    }


def to_work(request: InferRequest, blocks: Sequence[bytes | None], site: Site, max_batch: int) -> Work:
    """The request's tensors, checked against each other and the site before any is read."""
    given = _inputs(request, blocks)
    domain, shape = site.default_domain, given["cir"][0].shape
    if shape[2:] != (site.length(domain), 2) or not shape[0]:
        raise InputError(
            f"cir: expected the shape [batch >= 1, links, {site.length(domain)}, 2], got {list(shape)}"
        )
    count, width = shape[:2]
    if count > max_batch or width > MAX_LINKS:
        raise LimitError(
            f"cir: the limits are {max_batch} snapshots of {MAX_LINKS} links, got {count} of {width}"
        )
    for name, (tensor, _) in given.items():
        allowed = [(count,), (count, 1)] if name in ("device", "time_s") else [(count, width)]
        if name != "cir" and tensor.shape not in allowed:
            raise InputError(f"{name}: expected the shape {list(allowed[0])}, got {list(tensor.shape)}")

    antenna = read_numbers(*given["antenna"]).astype(np.int64, copy=False)
    _check_antennas(antenna, len(site.ids))
    links = Links(as_complex(read_numbers(*given["cir"])), antenna, domain)
    work = Work(links, [None] * count, [None] * count, describe=False)
    if "delay_s" in given:
        links.delay_s = read_numbers(*given["delay_s"]).astype(np.float64)
    if "device" in given:
        work.device = devices = read_texts(*given["device"])
        if max(map(len, devices)) > MAX_DEVICE_CHARACTERS:
            raise InputError(f"device: an id is longer than {MAX_DEVICE_CHARACTERS} characters")
    if "time_s" in given:
        times_s = read_numbers(*given["time_s"]).ravel().tolist()
        if any(map(isinf, times_s)):
            raise InputError("time_s: expected finite seconds, or NaN for none")
        work.time_s = [None if isnan(time_s) else time_s for time_s in times_s]
    return work


def wanted_outputs(request: InferRequest) -> dict[str, bool]:
    """Whether each output that the request asks for is to be binary."""
    usually = request.parameters.binary_data_output
    if not request.outputs:
        return dict.fromkeys(_USUAL_OUTPUTS, usually)
    wanted = {}
    for output in request.outputs:
        if output.name not in OUTPUT_SHAPES:
            raise InputError(f"outputs: there is no {output.name!r:.80}, only {', '.join(OUTPUT_SHAPES)}")
        binary = output.parameters.binary_data if output.parameters else None
        wanted[output.name] = usually if binary is None else binary
    return wanted


def encode_answers(
    request: InferRequest, wanted: dict[str, bool], answers: Sequence[Answer]
) -> tuple[bytes, bytes]:
    """The response's JSON, and the bytes that follow it."""
    tensors, blocks = [], []
    for name, binary in wanted.items():
        pieces = [_output(name, answer) for answer in answers]
        values = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
        if name == "status":
            tensor, block = write_texts(name, [STATUSES[status] for status in values.tolist()], binary)
        else:
            tensor, block = write_numbers(name, values, binary)
        tensors.append(tensor)
        blocks.append(block)
    parameters = {"model": model} if (model := answers[-1].model) else {}
    response = InferResponse(MODEL_NAME, MODEL_VERSION, parameters, tensors, request.id)
    return msgspec.json.encode(response), b"".join(blocks)


def _inputs(request: InferRequest, blocks: Sequence[bytes | None]) -> dict[str, tuple[Tensor, bytes | None]]:
    given = {}
    for tensor, block in zip(request.inputs, blocks, strict=True):
        if (types := INPUT_TYPES.get(tensor.name)) is None:
            raise InputError(f"inputs: there is no {tensor.name!r:.80}, only {', '.join(INPUT_TYPES)}")
        if tensor.name in given:
            raise InputError(f"inputs: {tensor.name} appears twice")
        if tensor.datatype not in types:
            raise InputError(
                f"{tensor.name}: expected the datatype {' or '.join(types)}, got {tensor.datatype}"
            )
        given[tensor.name] = tensor, block
    if "cir" not in given or "antenna" not in given:
        raise InputError("inputs: both cir and antenna are needed")
    return given


def _check_antennas(antenna: Ints, antennas: int) -> None:
    for row, indices in enumerate(antenna.tolist()):
        distinct = set(indices)
        distinct.discard(PADDING)
        if len(distinct) < len(indices) - indices.count(PADDING):
            raise InputError(f"antenna[{row}]: an index appears twice")
        if distinct and not 0 <= min(distinct) < antennas and distinct.isdisjoint(range(antennas)):
            raise InputError(f"antenna[{row}]: no index is in the site, which has 0 to {antennas - 1}")


def _output(name: str, answer: Answer) -> NDArray[Any]:
    if name != "track":
        values: NDArray[Any] = getattr(answer.batch, name)[answer.rows]
        return values
    tracks = np.full((answer.rows.stop - answer.rows.start, 5), nan, np.float32)
    for row, fix in enumerate(answer.fixes):
        if track := fix.track:
            tracks[row] = track.x, track.y, track.vx, track.vy, track.radius95
    return tracks
