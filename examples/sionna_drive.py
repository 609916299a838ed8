"""Ray-traces two drives through a small room with Sionna RT, and saves them as plain arrays.

python examples/sionna_drive.py traced

It needs `pip install sionna-rt`, and not adapos. docs/importing.md goes on from its files to a served model.
"""

import argparse
import csv
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sionna import rt

CARRIER_HZ, BANDWIDTH_HZ = 3.7e9, 100e6
FIRST_TAP, LAST_TAP = -4, 27  # a window that opens ahead of the earliest path
DEVICE_HEIGHT_M = 1.0
RATE_HZ = 5.0
SNR_DB = 30.0
# Sionna's scene `box` is a room of 10 x 10 x 5 m round the origin. Each array has a place and a heading.
ARRAYS = {
    "south": ((-4.0, -4.5, 2.5), 50.0),
    "east": ((4.5, -1.0, 2.5), 170.0),
    "north": ((-1.0, 4.5, 2.5), -80.0),
}


def build_scene() -> Any:
    scene = rt.load_scene(rt.scene.box)
    scene.frequency = CARRIER_HZ
    (room,) = scene.objects.values()
    room.radio_material = rt.ITURadioMaterial("walls", "concrete", thickness=0.2)
    # A channel is the same both ways, and few transmitters trace faster than many: so the arrays send.
    scene.tx_array = rt.PlanarArray(num_rows=1, num_cols=4, pattern="tr38901", polarization="V")
    scene.rx_array = rt.PlanarArray(num_rows=1, num_cols=1, pattern="iso", polarization="V")
    for name, (centre_m, heading_deg) in ARRAYS.items():
        scene.add(rt.Transmitter(name, list(centre_m), orientation=[float(np.radians(heading_deg)), 0, 0]))
    return scene


def save_antennas(scene: Any, path: Path) -> None:
    """One row for each element, in the order of Sionna's axes."""
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["id", "array", "x", "y", "z", "boresight"])
        for name, (centre_m, heading_deg) in ARRAYS.items():
            offsets_m = scene.tx_array.rotate(scene.wavelength, scene.get(name).orientation).numpy().T
            for number, offset_m in enumerate(offsets_m):
                table.writerow([f"{name}{number}", name, *np.add(centre_m, offset_m).round(5), heading_deg])


def drive(time_s: NDArray[np.float64]) -> NDArray[np.float64]:
    """[snapshots, 2] metres along a curve that crosses itself all over the floor, at about 1 m/s."""
    return np.stack([3.5 * np.sin(0.31 * time_s), 3.5 * np.sin(0.227 * time_s + 1)], 1)


def trace(scene: Any, position_m: NDArray[np.float64]) -> NDArray[np.complex64]:
    """Taps [receivers, their 1 antenna, transmitters, their antennas, 1 instant, taps]."""
    names = [f"device{number}" for number in range(len(position_m))]
    for name, (x, y) in zip(names, position_m.tolist(), strict=True):
        scene.add(rt.Receiver(name, [x, y, DEVICE_HEIGHT_M]))
    paths = rt.PathSolver()(scene, max_depth=2, samples_per_src=2000, refraction=False)
    # By default Sionna starts every link at its own first path, which erases the differences in delay.
    taps: NDArray[np.complex64] = paths.taps(
        BANDWIDTH_HZ, FIRST_TAP, LAST_TAP, normalize_delays=False, out_type="numpy"
    )
    for name in names:
        scene.remove(name)
    return taps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder")
    folder = parser.parse_args().folder
    if folder.exists():
        parser.error(f"{folder} is already there")
    folder.mkdir(parents=True)
    scene, rng = build_scene(), np.random.default_rng(0)
    save_antennas(scene, folder / "antennas.csv")
    for name, start_s, snapshots in (("train", 0.0, 1500), ("test", 1000.0, 300)):
        time_s = start_s + np.arange(snapshots) / RATE_HZ
        position_m = drive(time_s)
        taps = np.concatenate([trace(scene, part) for part in np.array_split(position_m, snapshots // 300)])
        deviation = np.median(np.abs(taps).max(-1)) * 10 ** (-SNR_DB / 20) / np.sqrt(2)
        taps += deviation * (rng.standard_normal(taps.shape) + 1j * rng.standard_normal(taps.shape))
        np.savez(folder / f"{name}.npz", taps=taps, time_s=time_s, position_m=position_m)
        print(f"Wrote {folder / name}.npz, with taps {list(taps.shape)}")


if __name__ == "__main__":
    main()
