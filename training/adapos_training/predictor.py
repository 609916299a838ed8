"""Runs a finished checkpoint in PyTorch, so that it can be scored without being exported."""

import numpy as np
import torch

from adapos.arrays import Bools, Floats, as_pairs
from adapos.links import PADDING
from adapos.recording import Recording
from adapos.scoring import Predictor
from adapos_training.checkpoint import Checkpoint
from adapos_training.preset import Preset
from adapos_training.snapshots import packed

_LINKS_A_BATCH = 4096


def predictor(checkpoint: Checkpoint, preset: Preset) -> Predictor:
    """For `adapos.scoring.score`. As in service, links are removed first, and then checked."""
    model, info = checkpoint.model(preset), checkpoint.finished()[1]
    batch = max(1, _LINKS_A_BATCH // len(info.site.ids))

    @torch.no_grad()
    def predict(recording: Recording, keep: Bools) -> Floats:
        positions = np.empty((len(recording), 2))
        for start in range(0, len(recording), batch):
            rows = slice(start, start + batch)
            taps = info.window.prepare(recording[rows].links(keep[rows]))
            # Padding changes no answer, but it costs as much as a link.
            slots = packed(taps.antenna != PADDING)
            cir, antenna = torch.from_numpy(as_pairs(taps.cir[slots])), torch.from_numpy(taps.antenna[slots])
            positions[rows] = model(cir, antenna)[0].numpy()
        return positions

    return predict
