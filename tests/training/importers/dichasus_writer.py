"""Simulated channels in the files of DICHASUS. The records are written by the `tfrecord` package."""

import json
from typing import NamedTuple

import numpy as np
from tfrecord.writer import TFRecordWriter

from adapos.simulator import Setup
from adapos.simulator.paths import trace
from adapos.site import Site

CARRIER_HZ, BANDWIDTH_HZ, SUBCARRIERS, HEIGHT_M = 1.272e9, 50_055_865.92, 1024, 0.5
ASSIGNMENTS = {
    "A": [[6, 2, 16, 18], [28, 5, 10, 14]],
    "B": [[24, 8, 22, 15], [30, 26, 21, 25]],
    "C": [[3, 7, 1, 12], [0, 13, 31, 29]],
    "D": [[20, 11, 9, 27], [19, 4, 23, 17]],
}
PLACES = {"A": (1, 1, 35), "B": (19, 1, 140), "C": (19, 13, -150), "D": (1, 13, -30)}  # x, y, heading


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _field(number, content):
    return bytes([number << 3 | 2]) + _varint(len(content)) + content


def tensor(array):
    """The bytes of `tf.io.serialize_tensor`."""
    shape = b"".join(_field(2, b"\x08" + _varint(size)) for size in array.shape)
    dtype = {"float32": 1, "float64": 2}[array.dtype.name]
    return bytes([8, dtype]) + _field(2, shape) + _field(4, array.tobytes())


def write_records(path, csi, time_s, position_m):
    """`csi` is [records, antennas, subcarriers], as stored."""
    writer = TFRecordWriter(str(path))
    for values, time, position in zip(csi, time_s, position_m, strict=True):
        per_antenna = tensor(np.zeros(len(values), np.float32))
        writer.write(
            {
                "csi": (tensor(np.stack([values.real, values.imag], -1).astype(np.float32)), "byte"),
                "snr": (per_antenna, "byte"),
                "cfo": (per_antenna, "byte"),
                "pos-tachy": (tensor(np.array(position, np.float64)), "byte"),
                "time": (float(time), "float"),
                "gt-interp-age-tachy": (0.01, "float"),
            }
        )
    writer.close()
    return path


def spec(*, vectors=True):
    arrays = []
    for name, (x, y, heading) in PLACES.items():
        cos, sin = np.cos(np.radians(heading)), np.sin(np.radians(heading))
        array = {"name": name, "type": "patch", "spacingX": 0.118, "spacingY": 0.118, "location": [x, y, 2.5]}
        array |= {"assignments": ASSIGNMENTS[name], "direction": [cos, sin, 0]}
        arrays.append(array | ({"rightvector": [-sin, cos, 0], "upvector": [0, 0, 1]} if vectors else {}))
    return {"identifier": "cf0x", "frequency": CARRIER_HZ, "bandwidth": BANDWIDTH_HZ, "antennas": arrays}


def true_site():
    """Worked out apart from the importer: the first column is on the left of someone who faces the array."""
    antennas = {}
    for name, (x, y, heading) in PLACES.items():
        for (row, column), index in np.ndenumerate(ASSIGNMENTS[name]):
            level = complex(x, y) + 0.118 * (column - 1.5) * np.exp(1j * np.radians(heading + 90))
            position_m = level.real, level.imag, 2.5 + (0.059, -0.059)[row]
            antennas[index] = {
                "id": str(index),
                "array": name,
                "position_m": position_m,
                "boresight_deg": heading,
            }
    in_order = [antennas[index] for index in range(32)]
    return Site(carrier_hz=CARRIER_HZ, bandwidth_hz=BANDWIDTH_HZ, taps=80, antennas=in_order)


class Drive(NamedTuple):
    cfr: np.ndarray  # [records, 32, 1024] the true channel, by ascending frequency, starting near zero delay
    time_s: np.ndarray
    position_m: np.ndarray
    offsets: dict

    def stored(self, clock_taps=0.0):
        """As the receivers store it: with their own errors, late by the device's clock, the carrier first."""
        k = np.arange(SUBCARRIERS)
        sto, cpo = (np.array(self.offsets[key])[:, None] for key in ("sto", "cpo"))
        errors = np.exp(-1j * (2 * np.pi * sto * k / SUBCARRIERS + cpo))
        late = np.exp(-2j * np.pi * np.reshape(clock_taps, (-1, 1, 1)) * (k - 512) / SUBCARRIERS)
        return np.roll(self.cfr * errors * late, 512, -1)

    def write(self, folder, csi=None, name="dichasus-cf02", order=slice(None)):
        folder.mkdir(exist_ok=True)
        (folder / "spec.json").write_text(json.dumps(spec()))
        (folder / f"reftx-offsets-{name}.json").write_text(json.dumps(self.offsets))
        csi = self.stored() if csi is None else csi
        return write_records(
            folder / f"{name}.tfrecords", csi[order], self.time_s[order], self.position_m[order]
        )


def simulate(records):
    rng = np.random.default_rng(0)
    position_m = rng.uniform([2, 2, HEIGHT_M], [18, 12, HEIGHT_M], (records, 3))
    paths = trace(Setup().scene, true_site(), position_m)
    delay_taps = (paths.delay_s - paths.delay_s.min((1, 2), keepdims=True)) * BANDWIDTH_HZ
    angle = (
        (-2 * np.pi * delay_taps).astype(np.float32)[..., None]
        * np.arange(-512, 512, dtype=np.float32)
        / 1024
    )
    cfr = (paths.gain.astype(np.complex64)[..., None, :] @ (np.cos(angle) + 1j * np.sin(angle)))[..., 0, :]
    cfr += 0.05 * (rng.standard_normal(cfr.shape) + 1j * rng.standard_normal(cfr.shape))
    offsets = {"cpo": [0.0, *rng.uniform(-3, 3, 31)], "sto": [0.0, *rng.uniform(-4.6, 4.6, 31)]}
    return Drive(cfr, 1000 + 0.5 * np.arange(records), position_m, offsets)
