"""The sites, models and snapshots that every server is given, and the bodies that carry them."""

import subprocess
import sys
from base64 import b64encode
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from adapos.arrays import Floats, Ints, as_pairs
from adapos.links import PADDING
from adapos.simulator import TEST_DRIVE, Setup, record
from adapos.site import Site

ADAPOS = str(Path(sys.executable).with_name("adapos"))

SETUPS = {
    "6x48": Setup(arrays=6, elements=1, taps=48, lost=0),
    "32x32": Setup(arrays=4, elements=8, taps=32, lost=0),
    "32x80": Setup(arrays=4, elements=8, taps=80, lost=0),
}
_DEVICES = 8


@dataclass(frozen=True)
class Sample:
    """One snapshot."""

    site: Site
    cir: Floats  # [links, taps, 2] float32
    antenna: Ints  # [links] int64
    device: str
    time_s: float


class Body(NamedTuple):
    """A request's body, and the length of its JSON if binary tensors follow."""

    content: bytes
    header_length: int | None = None

    def as_request(self, path: str) -> bytes:
        """The whole HTTP request."""
        lines = [f"POST {path} HTTP/1.1", "Host: 127.0.0.1", f"Content-Length: {len(self.content)}"]
        if self.header_length is None:
            lines.append("Content-Type: application/json")
        else:
            lines.append(f"Inference-Header-Content-Length: {self.header_length}")
        return "\r\n".join([*lines, "", ""]).encode() + self.content


Encoder = Callable[[Sample], Body]


def model_for(size: str, folder: Path, seed: int = 0) -> Path:
    """A default model of this size, trained unless `folder` has it. Speed does not depend on its weights."""
    model, setup = folder / size / f"model-{seed}.onnx", SETUPS[size]
    if not model.exists():
        site, recording = model.with_name("site.json"), model.with_name("train.npz")
        setup.site.save(site)
        record(setup, 1500).save(recording)
        options = ["--site", str(site), "--out", str(model), "--seed", str(seed), "--steps", "150"]
        subprocess.run([ADAPOS, "train", str(recording), *options], check=True, capture_output=True)
    return model


def samples(size: str, count: int, *, links: int | None = None, whole_numbers: bool = True) -> list[Sample]:
    """Snapshots of 8 devices, each with `links` random antennas: by default, from a quarter of them to all.

    Radios give whole numbers. Without `whole_numbers`, JSON has some 17 digits for each value.
    """
    setup, rng = SETUPS[size], np.random.default_rng(0)
    recording, antennas = record(setup, count, _DEVICES, drive=TEST_DRIVE), len(setup.site.ids)
    assert recording.device is not None
    assert recording.time_s is not None
    cir = as_pairs(recording.values)
    if whole_numbers:
        cir = np.round(cir * (2000 / np.abs(cir).max((1, 2, 3), keepdims=True)))
    made = []
    for row in range(count):
        antenna = np.sort(rng.permutation(antennas)[: links or rng.integers(-(-antennas // 4), antennas + 1)])
        device, time_s = str(recording.device[row]), float(recording.time_s[row])
        made.append(Sample(setup.site, cir[row, antenna], antenna, device, time_s))
    return made


def padded(sample: Sample) -> Sample:
    """With a slot for every antenna, for a server that batches only equal shapes."""
    spare = len(sample.site.ids) - len(sample.antenna)
    cir = np.pad(sample.cir, ((0, spare), (0, 0), (0, 0)))
    return replace(sample, cir=cir, antenna=np.pad(sample.antenna, (0, spare), constant_values=PADDING))


def as_document(sample: Sample) -> dict[str, Any]:
    """The request of `/v1/locate`."""
    links = [
        {"antenna": sample.site.ids[index], "re": taps[:, 0].tolist(), "im": taps[:, 1].tolist()}
        for index, taps in zip(sample.antenna, sample.cir, strict=True)
    ]
    return {"device": sample.device, "time_s": sample.time_s, "links": links}


def as_json(sample: Sample) -> Body:
    return Body(msgspec.json.encode(as_document(sample)))


def as_bare_bytes(sample: Sample) -> Body:
    return Body(sample.antenna.tobytes() + sample.cir.tobytes())


def as_base64(sample: Sample) -> Body:
    return Body(b'{"base64":"%b"}' % b64encode(as_bare_bytes(sample).content))


def as_json_tensors(sample: Sample) -> Body:
    inputs = [_tensor(name, array, data=array.ravel().tolist()) for name, array in stacked([sample]).items()]
    return Body(msgspec.json.encode({"inputs": inputs}))


def as_binary_tensors(*batch: Sample) -> Body:
    arrays = stacked(batch)
    inputs = [
        _tensor(name, array, parameters={"binary_data_size": array.nbytes}) for name, array in arrays.items()
    ]
    header = msgspec.json.encode({"inputs": inputs, "parameters": {"binary_data_output": True}})
    return Body(header + b"".join(array.tobytes() for array in arrays.values()), len(header))


def stacked(batch: Sequence[Sample]) -> dict[str, NDArray[Any]]:
    """The graph's inputs, for snapshots with equally many links."""
    return {key: np.stack([getattr(sample, key) for sample in batch]) for key in ("cir", "antenna")}


def _tensor(name: str, array: NDArray[Any], **content: Any) -> dict[str, Any]:
    return {"name": name, "datatype": "FP32" if name == "cir" else "INT64", "shape": array.shape, **content}
