"""Sites of sizes that nothing was tuned to, each with a recording and a briefly trained model."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from adapos.arrays import as_pairs
from adapos.files import replacing
from adapos.simulator import Setup, record
from adapos_training.importers.tfrecords import ExampleMessage, TensorMessage, checksum
from benchmarks.serving.traffic import ADAPOS

SIZES = {  # antennas x taps: the site, and the snapshots in its recording
    "2x1": (Setup(arrays=2, elements=1, taps=1, lost=0), 10_000),
    "2x1024": (Setup(arrays=2, elements=1, taps=1024, lost=0), 200),
    "24x56": (Setup(arrays=4, elements=6, taps=56, lost=0), 1000),
    "256x24": (Setup(arrays=16, elements=16, taps=24, lost=0), 200),
}
STEPS = 5
_RECORDS = 4000


@dataclass(frozen=True)
class Files:
    """One size's files. Speed does not depend on a model's weights."""

    size: str
    site: Path
    recording: Path
    model: Path
    checkpoint: Path

    @classmethod
    def made(cls, size: str, folder: Path) -> Self:
        """Simulated and trained, unless `folder` has them."""
        names = "site.json", "drive.npz", "model.onnx", "model.checkpoint"
        files = cls(size, *(folder.resolve() / size / name for name in names))
        if not files.model.exists():
            setup, snapshots = SIZES[size]
            setup.site.save(files.site)
            record(setup, snapshots).save(files.recording)
            subprocess.run([ADAPOS, *files.training(files.model)], check=True, capture_output=True)
        return files

    def training(self, out: Path) -> list[str]:
        """The arguments of `adapos` that train this size's model."""
        return ["train", f"{self.recording}", f"--site={self.site}", f"--out={out}", f"--steps={STEPS}"]


def dichasus_download(folder: Path) -> Path:
    """A file of DICHASUS records with 32 antennas and 1,024 subcarriers, unless `folder` has it."""
    path = folder / "dichasus" / "drive.tfrecords"
    if path.exists():
        return path
    path.parent.mkdir(exist_ok=True)
    spec = {"frequency": 1.272e9, "bandwidth": 50e6, "antennas": [{"assignments": [list(range(32))]}]}
    path.with_name("spec.json").write_text(json.dumps(spec))
    path.with_name("reftx-offsets-drive.json").write_text(json.dumps({"cpo": [1] * 32, "sto": [1] * 32}))
    records = []
    for csi in as_pairs(np.fft.fft(record(Setup(elements=8, taps=1024, lost=0), 8).values)):
        axes = [{"size": size} for size in csi.shape]
        tensor = TensorMessage(dtype=1, shape={"axes": axes}, content=csi.tobytes()).SerializeToString()
        entries = [{"key": "csi", "value": {"blobs": {"value": [tensor]}}}]
        payload = ExampleMessage(features={"entries": entries}).SerializeToString()
        length = len(payload).to_bytes(8, "little")
        records.append(length + checksum(length) + payload + checksum(payload))
    with replacing(path) as file:
        file.writelines(records * (_RECORDS // len(records)))
    return path
