"""A site made from a recording alone, for the checks that need no radio and no positions."""

from pathlib import Path

import numpy as np

from adapos.errors import InputError
from adapos.recording_format import find_parts, read_arrays
from adapos.site import Site

_BANDWIDTH_HZ = 100e6


def stand_in_site(source: Path) -> Site:
    """The antennas of all parts, standing alone. Subcarriers are taken as evenly spaced and ascending."""
    ids: dict[object, None] = {}
    for path in find_parts(source):
        try:
            arrays = read_arrays(path, labels=False)
        except InputError as error:
            raise InputError(f"recording {path}: {error}") from error
        values = arrays.get("cir", arrays.get("cfr"))
        if values is None or values.ndim < 3 or "antenna" not in arrays:
            raise InputError(
                f"recording {path}: expected the keys antenna, and cir or cfr [N, A, T]; "
                "for other layouts, use adapos import arrays"
            )
        ids |= dict.fromkeys(arrays["antenna"].ravel().tolist())
    assert values is not None
    length = values.shape[2]
    subcarriers_hz = (np.arange(length) - length // 2) * _BANDWIDTH_HZ / max(1, length)
    return Site.of(
        carrier_hz=10 * _BANDWIDTH_HZ,
        bandwidth_hz=_BANDWIDTH_HZ,
        taps=length if "cir" in arrays else None,
        subcarriers_hz=None if "cir" in arrays else subcarriers_hz.tolist(),
        phase=values.dtype.kind == "c" or values.ndim > 3,
        antennas=[{"id": name} for name in ids],
    )
