"""The ONNX file that `MODEL` names, as every peer runs it. Peers check no link and keep no state."""

import json
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

Snapshot = tuple[NDArray[np.float32], NDArray[np.int64]]  # cir [links, taps, 2], antenna [links]


class Graph:
    """One thread, as the server has one core."""

    def __init__(self) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(os.environ["MODEL"], options)
        site = json.loads(self._session.get_modelmeta().custom_metadata_map["adapos"])["site"]
        self._taps: int = site["taps"]
        self._index = {antenna["id"]: index for index, antenna in enumerate(site["antennas"])}

    def from_links(self, links: Sequence[dict[str, Any]]) -> Snapshot:
        planes = np.array([(link["re"], link["im"]) for link in links], np.float32)
        return planes.transpose(0, 2, 1), np.array([self._index[link["antenna"]] for link in links])

    def from_bytes(self, body: bytes) -> Snapshot:
        """The cheapest binary body there is: the antennas' indices, then the taps."""
        links = len(body) // (8 + 8 * self._taps)
        cir = np.frombuffer(body, np.float32, offset=8 * links).reshape(links, self._taps, 2)
        return cir, np.frombuffer(body, np.int64, links)

    def run(self, cir: NDArray[np.float32], antenna: NDArray[np.int64]) -> list[NDArray[np.float32]]:
        """`position` and `radius95` of a batch."""
        return list(self._session.run(["position", "radius95"], {"cir": cir, "antenna": antenna}))

    def answer(self, snapshots: Sequence[Snapshot]) -> list[dict[str, Any]]:
        """Pad to the widest snapshot, and run all at once."""
        if len(snapshots) == 1:
            cir, antenna = snapshots[0][0][None], snapshots[0][1][None]
        else:
            antenna = np.full((len(snapshots), max(len(indices) for _, indices in snapshots)), -1)
            cir = np.zeros((*antenna.shape, self._taps, 2), np.float32)
            for row, (taps, indices) in enumerate(snapshots):
                cir[row, : len(indices)], antenna[row, : len(indices)] = taps, indices
        position, radius95 = (output.tolist() for output in self.run(cir, antenna))
        return [
            {"position": {"x": x, "y": y, "radius95": radius}}
            for (x, y), radius in zip(position, radius95, strict=True)
        ]
