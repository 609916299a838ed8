"""The bodies of the Open Inference Protocol: a JSON header, then the bytes of its binary tensors."""

import struct
from collections.abc import Sequence
from math import prod
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta, Struct, field
from numpy.typing import NDArray

from adapos.errors import InputError

Datatype = Literal["INT8", "INT16", "INT32", "INT64", "FP16", "FP32", "FP64", "BYTES"]

_DTYPES = {f"INT{8 * size}": np.dtype(f"<i{size}") for size in (1, 2, 4, 8)} | {
    f"FP{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)
}
_LENGTH = struct.Struct("<I")

Count = Annotated[int, Meta(ge=0, le=2**31)]


class InputParameters(Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """`binary_data_size` is the tensor's length in bytes, if it follows the JSON."""

    binary_data_size: Count | None = None


class Tensor(Struct, omit_defaults=True, gc=False):
    """Row-major values: in `data`, flat or nested, or as little-endian bytes after the JSON."""

    name: str
    datatype: Datatype
    shape: Annotated[tuple[Count, ...], Meta(max_length=4)]
    parameters: InputParameters | None = None
    data: list[Any] | None = None


class OutputParameters(Struct, forbid_unknown_fields=True, gc=False):
    """`binary_data` overrides the request's `binary_data_output`."""

    binary_data: bool | None = None


class WantedOutput(Struct, gc=False):
    """An output that is asked for."""

    name: str
    parameters: OutputParameters | None = None


class RequestParameters(Struct, forbid_unknown_fields=True, gc=False):
    """Parameters that this server does not honour are refused."""

    binary_data_output: bool = False
    timeout: Annotated[int, Meta(ge=0, le=2**53, description="Microseconds that it may wait.")] = 0


class InferRequest(Struct, gc=False):
    """`cir` and `antenna`, and optionally `delay_s`, `device` and `time_s`."""

    inputs: list[Tensor]
    id: str | None = None
    parameters: RequestParameters = field(default_factory=RequestParameters)
    outputs: list[WantedOutput] | None = None


class InferResponse(Struct, omit_defaults=True, gc=False):
    """`parameters.model` is the id of the model that answered."""

    model_name: str
    model_version: str
    parameters: dict[str, str]
    outputs: list[Tensor]
    id: str | None = None


def find_blocks(inputs: Sequence[Tensor], start: int) -> tuple[list[slice | None], int]:
    """Where each binary input lies in a body whose JSON ends at `start`, and where the body must end."""
    blocks: list[slice | None] = []
    for tensor in inputs:
        size = tensor.parameters.binary_data_size if tensor.parameters else None
        if (size is None) == (tensor.data is None):
            raise InputError(f"{tensor.name}: expected either data or parameters.binary_data_size")
        if size is not None and tensor.datatype in _DTYPES:
            needed = prod(tensor.shape) * _DTYPES[tensor.datatype].itemsize
            if size != needed:
                raise InputError(f"{tensor.name}: its shape needs {needed} bytes, not {size}")
        blocks.append(None if size is None else slice(start, start := start + size))
    return blocks, start


def read_numbers(body: bytes, tensor: Tensor, block: slice | None) -> NDArray[Any]:
    """A tensor of numbers in its shape. In JSON, null is NaN. A binary one is a view, perhaps unaligned."""
    dtype = _DTYPES[tensor.datatype]
    if block is not None:
        return np.ndarray(tensor.shape, dtype, body, block.start)
    items = _flat(tensor)
    try:
        numbers = msgspec.convert(items, list[float | None] if dtype.kind == "f" else list[int])
        with np.errstate(over="ignore"):
            return np.array(numbers, dtype).reshape(tensor.shape)
    except (ValueError, OverflowError) as error:
        raise InputError(f"{tensor.name}: data holds something that is not {tensor.datatype}") from error


def read_texts(body: bytes, tensor: Tensor, block: slice | None) -> list[str]:
    """A BYTES tensor of UTF-8 text, flat."""
    try:
        if block is None:
            return msgspec.convert(_flat(tensor), list[str])
        texts, end = [], block.start
        for _ in range(prod(tensor.shape)):
            start = end + _LENGTH.size
            end = start + _LENGTH.unpack_from(body, end)[0]
            texts.append(body[start:end].decode())
    except (struct.error, msgspec.ValidationError, UnicodeError) as error:
        raise InputError(f"{tensor.name}: expected one UTF-8 text for each snapshot") from error
    if end != block.stop:
        raise InputError(f"{tensor.name}: the lengths of its texts do not add up to binary_data_size")
    return texts


def write_numbers(name: str, values: NDArray[np.float32], binary: bool) -> tuple[Tensor, bytes]:
    """An FP32 output's header, and its bytes if it is binary. In JSON, NaN is null."""
    if not binary:
        return Tensor(name, "FP32", values.shape, None, values.ravel().tolist()), b""
    return Tensor(name, "FP32", values.shape, InputParameters(values.nbytes)), values.tobytes()


def write_texts(name: str, texts: Sequence[str], binary: bool) -> tuple[Tensor, bytes]:
    """A BYTES output's header, and its bytes if it is binary."""
    if not binary:
        return Tensor(name, "BYTES", (len(texts),), None, list(texts)), b""
    block = b"".join([_LENGTH.pack(len(encoded)) + encoded for encoded in map(str.encode, texts)])
    return Tensor(name, "BYTES", (len(texts),), InputParameters(len(block))), block


def _flat(tensor: Tensor) -> list[Any]:
    items = tensor.data or []
    for length in tensor.shape[1:]:
        if not items or not isinstance(items[0], list):
            break
        if not all(isinstance(row, list) and len(row) == length for row in items):
            raise InputError(f"{tensor.name}: the nesting of data does not match its shape")
        items = [item for row in items for item in row]
    if len(items) != prod(tensor.shape):
        raise InputError(f"{tensor.name}: its shape needs {prod(tensor.shape)} values, not {len(items)}")
    return items
