"""Compares an ONNX file with the PyTorch model that it came from."""

import numpy as np
import torch
from torch import Tensor

from adapos.errors import AdaPosError
from adapos.links import PADDING
from adapos.locator import open_session
from adapos.model_file import INPUTS, OUTPUTS
from adapos_training.network.calibrated import Calibrated

_BATCH_SIZES = (1, 2, 7)


def verify(content: bytes, model: Calibrated, probe: Tensor) -> None:
    """Raise unless both agree at every link count, on subsets of `probe` [snapshots, antennas, taps, 2]."""
    session = open_session(content)
    generator = torch.Generator().manual_seed(0)
    antennas = probe.shape[1]
    for links in range(1, antennas + 1):
        # Past the first counts, the batch sizes take turns, so that a large site does not take minutes.
        for batch in _BATCH_SIZES if links <= 8 or links == antennas else [_BATCH_SIZES[links % 2]]:
            rows = torch.randint(len(probe), (batch, 1), generator=generator)
            antenna = torch.rand(batch, antennas, generator=generator).argsort()[:, :links]
            cir = probe[rows, antenna]
            antenna[2:, 1::3] = PADDING
            with torch.no_grad():
                expected = [output.numpy() for output in model(cir, antenna)]
            actual = session.run(OUTPUTS, dict(zip(INPUTS, (cir.numpy(), antenna.numpy()), strict=True)))
            position, _, radius, *_ = expected
            size = radius.max() + 1e-3 * np.abs(np.nan_to_num(position)).max()
            tolerances = (0, 0.01 * size), (0.01, 0.01 * size**2), (0.01, 0.01 * size), *[(0.01, 0.01)] * 2
            for name, ours, theirs, (rtol, atol) in zip(OUTPUTS, expected, actual, tolerances, strict=True):
                # A snapshot whose only antennas were never heard in training has a NaN position.
                if ours.shape != theirs.shape or not np.allclose(
                    theirs, ours, rtol, atol, name == "position"
                ):
                    raise AdaPosError(
                        f"export failed: ONNX Runtime and PyTorch disagree on {name} for a batch of {batch} "
                        f"with {links} links; no model was written"
                    )
