"""TFRecord files of `Example` messages, read without TensorFlow.

A record is its payload's length (8 bytes), that length's checksum (4), the payload, and its checksum (4).
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import google_crc32c
import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from adapos.errors import InputError

_HEADER_BYTES, _CHECKSUM_BYTES = 12, 4
_SEARCH_BYTES = 1 << 20
_DTYPES = {1: "<f4", 2: "<f8", 8: "<c8"}

# The fields that are read here, under the numbers of TensorFlow's example.proto and tensor.proto.
_SCHEMA = """
name: "example.proto" syntax: "proto3"
message_type { name: "Example" field { name: "features" number: 1 type_name: "Features" } }
message_type { name: "Features" field { name: "entries" number: 1 type_name: "Entry" label: LABEL_REPEATED } }
message_type { name: "Entry"
  field { name: "key" number: 1 type: TYPE_STRING } field { name: "value" number: 2 type_name: "Feature" } }
message_type { name: "Feature"
  field { name: "blobs" number: 1 type_name: "Blobs" }
  field { name: "floats" number: 2 type_name: "Floats" } }
message_type { name: "Blobs" field { name: "value" number: 1 type: TYPE_BYTES label: LABEL_REPEATED } }
message_type { name: "Floats" field { name: "value" number: 1 type: TYPE_FLOAT label: LABEL_REPEATED } }
message_type { name: "Tensor"
  field { name: "dtype" number: 1 type: TYPE_INT32 } field { name: "shape" number: 2 type_name: "Shape" }
  field { name: "content" number: 4 type: TYPE_BYTES } }
message_type { name: "Shape" field { name: "axes" number: 2 type_name: "Axis" label: LABEL_REPEATED } }
message_type { name: "Axis" field { name: "size" number: 1 type: TYPE_INT64 } }
"""
_POOL = descriptor_pool.DescriptorPool()
_POOL.Add(text_format.Parse(_SCHEMA, descriptor_pb2.FileDescriptorProto()))
ExampleMessage: Any = message_factory.GetMessageClass(_POOL.FindMessageTypeByName("Example"))
TensorMessage: Any = message_factory.GetMessageClass(_POOL.FindMessageTypeByName("Tensor"))


def checksum(data: bytes) -> bytes:
    """CRC-32C, masked as TensorFlow stores it."""
    crc: int = google_crc32c.value(data)
    return (((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF).to_bytes(4, "little")


class Example:
    """One record's features, each decoded when it is asked for."""

    def __init__(self, payload: bytes) -> None:
        try:
            self._features = {
                entry.key: entry.value for entry in ExampleMessage.FromString(payload).features.entries
            }
        except DecodeError as error:
            raise InputError("its records are not TensorFlow Examples") from error

    def __contains__(self, key: str) -> bool:
        return key in self._features

    def __getitem__(self, key: str) -> NDArray[Any]:
        """A list of floats, or a serialized tensor, as a read-only array."""
        if key not in self:
            raise InputError(f"a record has no feature {key!r}, only {', '.join(sorted(self._features))}")
        feature = self._features[key]
        if feature.floats.value:
            return np.array(feature.floats.value[:])
        try:
            tensor = TensorMessage.FromString(feature.blobs.value[0])
            shape = [axis.size for axis in tensor.shape.axes]
            return np.frombuffer(tensor.content, _DTYPES[tensor.dtype]).reshape(shape)
        except (DecodeError, LookupError, ValueError) as error:
            raise InputError(f"the feature {key!r} is not a tensor of real or complex numbers") from error


class Records:
    """The whole records of a file, one at a time. Afterwards, `losses` says what else the file held."""

    def __init__(self, path: Path, progress: Callable[[int], object] = lambda _: None) -> None:
        self._path, self._progress = path, progress
        self._damaged_bytes = self._cut_bytes = self._record_bytes = 0

    def __iter__(self) -> Iterator[Example]:
        size = self._path.stat().st_size
        with self._path.open("rb") as file:
            start, good_header = 0, file.read(_HEADER_BYTES)
            if not _is_header(good_header):
                raise InputError("it is not a TFRecord file; is it compressed, or a failed download?")
            file.seek(0)
            while header := file.read(_HEADER_BYTES):
                length = int.from_bytes(header[:8], "little")
                end = start + _HEADER_BYTES + length + _CHECKSUM_BYTES
                sound = _is_header(header)
                if len(header) < _HEADER_BYTES or (sound and end > size):
                    self._cut_bytes = size - start
                    return
                if sound:
                    good_header, self._record_bytes = header, end - start
                if sound and checksum(payload := file.read(length)) == file.read(_CHECKSUM_BYTES):
                    yield Example(payload)
                else:
                    if not (sound and _is_header(file.read(_HEADER_BYTES))):
                        # A recording's records are equally long, so the next one starts with the same bytes.
                        end = _find(file, good_header, start + 1)
                    self._damaged_bytes += end - start
                    file.seek(end)
                self._progress(end - start)
                start = end

    @property
    def losses(self) -> list[str]:
        notes = []
        if self._damaged_bytes:
            records = max(1, round(self._damaged_bytes / self._record_bytes))
            notes.append(f"Skipped {self._damaged_bytes:,} damaged bytes, the size of {records:,} record(s).")
        if self._cut_bytes:
            notes.append(
                f"The file is cut off. Its last {self._cut_bytes:,} bytes are only part of a record, which "
                "is lost with all that followed it."
            )
        return notes


def _is_header(header: bytes) -> bool:
    return checksum(header[:8]) == header[8:]


def _find(file: BinaryIO, pattern: bytes, start: int) -> int:
    """Where `pattern` next occurs, or the end of the file."""
    while True:
        file.seek(start)
        block = file.read(_SEARCH_BYTES + len(pattern))
        if (found := block.find(pattern)) >= 0:
            return start + found
        if len(block) <= _SEARCH_BYTES:
            return start + len(block)
        start += _SEARCH_BYTES
