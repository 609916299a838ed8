"""DICHASUS recordings: each record's subcarriers, calibrated, as a window of taps.

The first revision of the files has the device's clock taken out, and the second has not. Placing the window
anew in every snapshot serves both.
"""

import hashlib
from collections import Counter
from collections.abc import Callable
from itertools import chain
from pathlib import Path

import numpy as np
import scipy.fft

from adapos.arrays import Bools, Complexes, Floats, as_complex
from adapos.errors import InputError
from adapos.recording import Recording
from adapos.site import Site
from adapos_training.importers.destination import Imported
from adapos_training.importers.dichasus_files import Offsets, read
from adapos_training.importers.tfrecords import Example, Records

_LABELS = ("pos-tachy", "pos-lidar", "pos")  # the most exact first; pos-gnss is not in metres
_MOST_LEAD_TAPS = 16
_PEAK_OVER_MEAN = 15.0  # a tap of white noise passes it once in three million


class _Cutter:
    """From one record's subcarriers to the taps that are kept."""

    def __init__(self, correction: Complexes, taps: int) -> None:
        self._correction = correction  # [antennas, subcarriers]
        self._lead = min(taps * 5 // 13, _MOST_LEAD_TAPS)  # the publishers keep 5 early taps of 13
        self._taps = np.arange(taps)
        self._cfr, self._power = np.empty_like(correction), np.empty(correction.shape, np.float32)
        self._peak_over_mean = min(_PEAK_OVER_MEAN, correction.shape[1] / 16)
        self.missed = 0  # links whose signal peaks outside the window

    def __call__(self, cfr: Complexes) -> tuple[Complexes, Bools]:
        """The window [antennas, taps], and which links [antennas] have a signal in it.

        All links move together by whole taps, which keeps their differences in delay and phase.
        """
        cir = scipy.fft.ifft(np.multiply(cfr, self._correction, out=self._cfr), overwrite_x=True)
        power = np.square(np.abs(cir, out=self._power), out=self._power)
        mean = np.einsum("at->a", power) / power.shape[1]
        sound = np.isfinite(mean) & (mean > 0)
        power[~sound] = 0
        # Each link has one vote, so that a loud, broken one cannot pull the window away.
        peak = (np.where(sound, 1 / mean, 0) @ power).argmax()
        window = (peak - self._lead + self._taps) % power.shape[1]
        inside, highest = power[:, window].max(1), power.max(1)
        self.missed += int(((highest > inside) & (highest > self._peak_over_mean * mean)).sum())
        heard = inside > self._peak_over_mean * mean
        return np.where(heard[:, None], cir[:, window], 0), heard


def read_recording(
    path: Path, site: Site, offsets: Path | None, progress: Callable[[int], object] = lambda _: None
) -> Imported:
    """One file, in order of time. `progress` is told of each stretch of bytes that has been read."""
    records, antennas, taps = Records(path, progress), len(site.ids), site.length("cir")
    examples = iter(records)
    if (first := next(examples, None)) is None:
        raise InputError(" ".join(["it holds no whole record.", *records.losses]))
    shape = _checked_shape(first, antennas, taps)
    cut = _Cutter(read_offsets(offsets, antennas).correction(shape[1]), taps)
    label = next((key for key in _LABELS if key in first), None)

    most = path.stat().st_size // first["csi"].nbytes
    values, mask = np.empty((most, antennas, taps), np.complex64), np.empty((most, antennas), bool)
    time_s, position_m = np.full(most, np.nan), np.full((most, 3), np.nan)
    count, dropped = 0, Counter[str]()
    with np.errstate(all="ignore"):  # a value that is not finite spoils only its own link
        for example in chain([first], examples):
            if "csi" not in example or (csi := example["csi"]).shape != shape:
                dropped["whose csi has another shape"] += 1
                continue
            values[count], mask[count] = cut(as_complex(csi))
            if not mask[count].any():
                dropped["with no signal on any antenna"] += 1
                continue
            if "time" in example and (time := example["time"]).size == 1:
                time_s[count] = time.item()
            if label and label in example and (place := example[label]).shape in ((2,), (3,)):
                position_m[count, : len(place)] = place
            count += 1
    if not count:
        raise InputError("no record has a signal on any antenna")

    values, mask, time_s, position_m = values[:count], mask[:count], time_s[:count], position_m[:count]
    notes = [_calibration_note(offsets), *records.losses]
    notes += [f"Dropped {number:,} record(s) {why}." for why, number in dropped.items()]
    if masked := np.count_nonzero(~mask):
        notes.append(f"Marked {masked:,} link(s) as missing, which have no signal in the window.")
    if cut.missed:
        notes.append(
            f"{cut.missed:,} link(s) peak outside the window of {taps} taps. If they are many, raise --taps, "
            "and check that the offsets are this recording's."
        )
    if (np.diff(order := np.argsort(time_s, kind="stable")) != 1).any():
        for antenna in range(antennas):  # all at once would take twice the memory
            values[:, antenna] = values[order, antenna]
        mask, time_s, position_m = mask[order], time_s[order], position_m[order]
        notes.append("Sorted the records by time.")
    site = site.changed(device_height_m=site.device_height_m or _height_m(position_m[:, 2]))
    device = np.full(count, path.stem)  # each file is a drive of its own, whatever its clock says
    arrays = {"cir": values, "mask": mask, "time_s": time_s, "device": device, "position_m": position_m}
    return Imported(Recording.from_arrays(site, {**arrays, "antenna": site.ids}), notes)


def _checked_shape(example: Example, antennas: int, taps: int) -> tuple[int, ...]:
    csi = example["csi"]
    if csi.dtype.kind != "f" or csi.ndim != 3 or csi.shape[::2] != (antennas, 2):
        raise InputError(
            f"csi: for the {antennas} antennas of the spec, expected real [{antennas}, subcarriers, 2], "
            f"got {csi.dtype} {list(csi.shape)}"
        )
    if taps > csi.shape[1]:
        raise InputError(f"--taps: {csi.shape[1]} subcarriers give no more than that many taps, not {taps}")
    return csi.shape


def read_offsets(path: Path | None, antennas: int) -> Offsets:
    offsets = read(Offsets, path) if path else Offsets(cpo=[0.0] * antennas, sto=[0.0] * antennas)
    if not len(offsets.cpo) == len(offsets.sto) == antennas:
        raise InputError(
            f"{path}: expected {antennas} values each of cpo and sto, "
            f"got {len(offsets.cpo)} and {len(offsets.sto)}"
        )
    return offsets


def _calibration_note(offsets: Path | None) -> str:
    """The offsets have been estimated anew under the same names, so the hash says which these were."""
    if offsets is None:
        return "Not calibrated: the antennas' phases and delays do not fit their positions."
    return f"Calibrated with {offsets.name} (SHA-256 {hashlib.sha256(offsets.read_bytes()).hexdigest()[:8]})."


def _height_m(z_m: Floats) -> float | None:
    known_m = z_m[np.isfinite(z_m)]
    return round(float(np.median(known_m)), 2) if known_m.size else None
