"""What the tensors of the Open Inference Protocol mean for the model `adapos`."""

from collections.abc import Sequence
from functools import lru_cache
from math import isnan, nan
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
from adapos_service.web.messages import check_time, decode
from adapos_service.web.tensors import (
    InferRequest,
    InferResponse,
    Tensor,
    find_blocks,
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
# The metadata lists only these, since the protocol promises all that it lists to a request that names none.
_USUAL_OUTPUTS = {"position": [-1, 2], "radius95": [-1], "status": [-1]}
_OUTPUTS = (*_USUAL_OUTPUTS, "covariance", "track")
_USUAL_HEADER_BYTES = 1024


def describe_model(site: Site) -> dict[str, Any]:
    """The protocol's model metadata."""
    shapes = {"cir": [-1, -1, site.length(site.default_domain), 2], "antenna": [-1, -1], "delay_s": [-1, -1]}
    inputs = [
        {"name": name, "datatype": types[0], "shape": shapes.get(name, [-1])}
        for name, types in INPUT_TYPES.items()
    ]
    outputs = [
        {"name": name, "datatype": "BYTES" if name == "status" else "FP32", "shape": shape}
        for name, shape in _USUAL_OUTPUTS.items()
    ]
    return {
        "name": MODEL_NAME,
        "versions": [MODEL_VERSION],
        "platform": "onnx_onnxv1",
        "inputs": inputs,
        "outputs": outputs,
    }


class Inputs:
    """A request's input tensors, checked against each other and against links of `length` values."""

    def __init__(self, tensors: Sequence[Tensor], header_bytes: int, length: int, max_batch: int) -> None:
        _check_names_and_types(tensors)
        shape = next(tensor.shape for tensor in tensors if tensor.name == "cir")
        if shape[2:] != (length, 2) or not shape[0]:
            raise InputError(f"cir: expected the shape [batch >= 1, links, {length}, 2], got {list(shape)}")
        count, width = shape[:2]
        if count > max_batch or width > MAX_LINKS:
            raise LimitError(
                f"cir: the limit is {max_batch} snapshots of {MAX_LINKS} links, got {count} of {width}"
            )
        for tensor in tensors:
            allowed = [(count,), (count, 1)] if tensor.name in ("device", "time_s") else [(count, width)]
            if tensor.name != "cir" and tensor.shape not in allowed:
                raise InputError(
                    f"{tensor.name}: expected the shape {list(allowed[0])}, got {list(tensor.shape)}"
                )
        blocks, self._body_bytes = find_blocks(tensors, header_bytes)
        self._given = {tensor.name: (tensor, block) for tensor, block in zip(tensors, blocks, strict=True)}
        self._nobody = (None,) * count

    def read(self, body: bytes, site: Site) -> Work:
        """The tensors' values, from the body that has this header."""
        given = self._given
        if len(body) != self._body_bytes:
            raise InputError(
                f"binary_data_size: the body should have {self._body_bytes} bytes, not {len(body)}"
            )
        antenna = read_numbers(body, *given["antenna"]).astype(np.int64)  # a copy, and so aligned
        _check_antennas(antenna, len(site.ids))
        links = Links(as_complex(read_numbers(body, *given["cir"])), antenna, site.default_domain)
        work = Work(links, self._nobody, self._nobody, describe=False)
        if "delay_s" in given:
            links.delay_s = read_numbers(body, *given["delay_s"]).astype(np.float64)
        if "device" in given:
            devices = read_texts(body, *given["device"])
            if max(map(len, devices)) > MAX_DEVICE_CHARACTERS:
                raise InputError(f"device: an id is longer than {MAX_DEVICE_CHARACTERS} characters")
            work.device = [device or None for device in devices]
        if "time_s" in given:
            times_s = read_numbers(body, *given["time_s"]).ravel().tolist()
            work.time_s = [None if isnan(time_s) else time_s for time_s in times_s]
            for time_s in work.time_s:
                check_time(time_s)
        return work


class Outputs:
    """What a request wants back, and how soon."""

    def __init__(self, request: InferRequest) -> None:
        self.within_s = request.parameters.timeout / 1e6
        self._id = request.id
        usually = request.parameters.binary_data_output
        self._binary = {} if request.outputs else dict.fromkeys(_USUAL_OUTPUTS, usually)
        for output in request.outputs or ():
            if output.name not in _OUTPUTS:
                raise InputError(f"outputs: there is no {output.name!r:.80}, only {', '.join(_OUTPUTS)}")
            binary = output.parameters.binary_data if output.parameters else None
            self._binary[output.name] = usually if binary is None else binary

    def write(self, answers: Sequence[Answer]) -> tuple[bytes, bytes]:
        """The response's JSON, and the bytes that follow it."""
        tensors = []
        for name, binary in self._binary.items():
            values = _output(name, answers[0])
            if len(answers) > 1:
                values = np.concatenate([_output(name, answer) for answer in answers])
            if name == "status":
                tensors.append(_write_statuses(tuple(values.tolist()), binary))
            else:
                tensors.append(write_numbers(name, values, binary))
        parameters = {"model": model} if (model := answers[-1].model) else {}
        headers, blocks = zip(*tensors, strict=True)
        response = InferResponse(MODEL_NAME, MODEL_VERSION, parameters, list(headers), self._id)
        return msgspec.json.encode(response), b"".join(blocks)


@lru_cache(16)
def _write_statuses(statuses: tuple[int, ...], binary: bool) -> tuple[Tensor, bytes]:
    return write_texts("status", [STATUSES[status] for status in statuses], binary)


def read_request(
    body: bytes, header_length: bytes | None, site: Site, max_batch: int
) -> tuple[Work, Outputs]:
    """A request's work and wishes. `header_length` is that of its JSON, if binary tensors follow."""
    end = len(body)
    if header_length is not None:
        end = int(header_length) if header_length.isdigit() and len(header_length) < 19 else 0
        if not 0 < end <= len(body):
            raise InputError(f"Inference-Header-Content-Length: expected a number from 1 to {len(body)}")
    read_header = _read_usual_header if end <= _USUAL_HEADER_BYTES else _read_header
    inputs, outputs = read_header(body[:end], site.length(site.default_domain), max_batch)
    return inputs.read(body, site), outputs


def _read_header(header: bytes, length: int, max_batch: int) -> tuple[Inputs, Outputs]:
    request = decode(header, InferRequest)
    return Inputs(request.inputs, len(header), length, max_batch), Outputs(request)


# A client that sends binary tensors sends the same few headers again and again.
_read_usual_header = lru_cache(256)(_read_header)


def _check_names_and_types(tensors: Sequence[Tensor]) -> None:
    names = set()
    for tensor in tensors:
        if (types := INPUT_TYPES.get(tensor.name)) is None:
            raise InputError(f"inputs: there is no {tensor.name!r:.80}, only {', '.join(INPUT_TYPES)}")
        if tensor.name in names:
            raise InputError(f"inputs: {tensor.name} appears twice")
        if tensor.datatype not in types:
            raise InputError(
                f"{tensor.name}: expected the datatype {' or '.join(types)}, got {tensor.datatype}"
            )
        names.add(tensor.name)
    if not names >= {"cir", "antenna"}:
        raise InputError("inputs: both cir and antenna are needed")


def _check_antennas(antenna: Ints, antennas: int) -> None:
    before = None
    for row, indices in enumerate(antenna.tolist()):
        if indices == before:  # as it mostly is, while no antenna fails
            continue
        before = indices
        distinct = set(indices)
        distinct.discard(PADDING)
        if len(distinct) < len(indices) - indices.count(PADDING):
            raise InputError(f"antenna[{row}]: an index appears twice")
        if distinct and not 0 <= indices[0] < antennas and distinct.isdisjoint(range(antennas)):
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
