"""Trains with default settings on each kind of input, and scores each model on the site's test drive.

    python -m benchmarks.accuracy DATA --out RESULTS [--sees labels geometry time ...] [--seeds 0 1 2]

DATA is a folder with site.json, train.npz and test.npz. A model that is already in RESULTS is not trained
again, so the command can be stopped and repeated. `part` sees labels, but never one corner of the floor.
--hardship spoils the recordings first; see `benchmarks.hardships`.
"""

import argparse
import json
import resource
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from adapos import Locator, Recording, Site
from adapos.arrays import Bools, Complexes
from adapos.fix import UNRELIABLE
from adapos.scoring import Affine, score
from adapos.simulator import Setup, record
from benchmarks.hardships import HARDSHIPS

SEES = ("labels", "geometry", "time", "few-labels", "part")
FEW_LABELS = 20
WRONG = 5.0
"""A fix is placed wrongly if it is this many times the model's mean error from the truth."""


def train(data: Path, sees: str, seed: int, hardship: str | None, model: Path) -> None:
    """Run `adapos train` on only what `sees` allows, and note its times beside the model."""
    site = Site.load(data / "site.json")
    recording = Recording.load(data / "train.npz", site, labels=sees not in ("geometry", "time"))
    if hardship:
        recording = HARDSHIPS[hardship](recording, np.random.default_rng(seed))
    if sees == "part":
        recording = recording[~_in_corner(recording, recording)]
    if sees in ("time", "few-labels"):
        site = Site.model_validate(
            site.model_dump(exclude={"antennas": {"__all__": {"position_m", "boresight_deg"}}})
        )
    if sees == "few-labels" and recording.position_m is not None:
        recording.position_m[np.random.default_rng(seed).permutation(len(recording))[FEW_LABELS:]] = np.nan
    inputs = model.with_suffix(".npz"), model.with_suffix(".site.json")
    recording.save(inputs[0])
    site.save(inputs[1])
    command = [
        Path(sys.executable).with_name("adapos"),
        "train",
        inputs[0],
        "--site",
        inputs[1],
        "--out",
        model,
    ]
    started, before = time.monotonic(), _processor_s()
    subprocess.run([*map(str, command), "--seed", str(seed)], check=True, stdout=sys.stderr)
    times = {"wall_s": round(time.monotonic() - started), "processor_s": round(_processor_s() - before)}
    times["peak_mb"] = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024  # of any run so far
    model.with_suffix(".times.json").write_text(json.dumps(times))
    inputs[0].unlink()


def report(data: Path, sees: str, seed: int, hardship: str | None, model: Path) -> None:
    locator = Locator(model)
    test = Recording.load(data / "test.npz", locator.site)
    if hardship in ("uncalibrated", "magnitudes"):  # the same seed gives the same radios
        test = HARDSHIPS[hardship](test, np.random.default_rng(seed))
    unlike = {}
    if sees == "part":
        corner = _in_corner(test, Recording.load(data / "train.npz", locator.site))
        whole = np.asarray(test.mask.all(1))
        test, unlike["never visited"] = test[~corner], test[corner & whole]
    evaluation = score(
        locator.locate_recording,
        test,
        affine=locator.info.frame == "chart",
        array_counts=(),
        array_down=False,
    )
    print(f"\n{model.stem}, in {evaluation.unit}; {model.with_suffix('.times.json').read_text()}")
    print("antennas    mean  within radius95  median radius95 / mean  unreliable")
    for count, row in evaluation.by_antennas.items():
        ratio = (row.median_radius95 or np.nan) / (row.mean or np.nan)
        print(f"{count:8} {row.mean:7.3f} {row.within_radius95:16.1%} {ratio:23.2f} {row.unreliable:11.1%}")

    complete = test[np.flatnonzero(test.mask.all(1))]
    fit = evaluation.whole.fit or Affine(np.eye(2), np.zeros(2))
    for name, values in _spoiled(complete).items():
        unlike[name] = replace(complete, values=values.astype(np.complex64))
    for name, recording in unlike.items():
        assert recording.position_m is not None
        fixes = locator.locate_recording(recording)
        error_m = np.linalg.norm(fit(fixes.position) - recording.position_m, axis=1)
        wrong = error_m > WRONG * evaluation.whole.error_m.mean()
        counted = wrong if name != "good" else ~wrong
        if counted.any():
            flagged = np.mean(fixes.status[counted] == UNRELIABLE)
            print(f"{name:16} unreliable on {flagged:6.1%} of {counted.sum()}")


def _in_corner(recording: Recording, training: Recording) -> Bools:
    """[snapshots] those within the circle, round one corner, that holds 15% of `training`."""
    assert recording.position_m is not None
    assert training.position_m is not None
    corner_m = training.position_m[np.argmax(training.position_m @ [1, -1])]
    radius_m = np.quantile(np.linalg.norm(training.position_m - corner_m, axis=1), 0.15)
    return np.asarray(np.linalg.norm(recording.position_m - corner_m, axis=1) < radius_m)


def _spoiled(recording: Recording) -> dict[str, Complexes]:
    values, site, rng = recording.values, recording.site, np.random.default_rng(0)
    count, antennas, length = values.shape
    arrays = len(site.array_names)
    elsewhere = Setup(
        seed=1,
        arrays=arrays,
        elements=-(-antennas // arrays),
        taps=length,
        domain=recording.domain,
        bandwidth_hz=site.bandwidth_hz,
        lost=0,
    )
    return {
        "good": values,
        "noise": rng.normal(size=values.shape) + 1j * rng.normal(size=values.shape),
        "another site": record(elsewhere, count).values[:, :antennas],
        "shuffled": values[np.arange(count)[:, None], rng.random((count, antennas)).argsort(1)],
        "counted from one": np.roll(values, 1, axis=1),
        "reversed": values[:, ::-1],
        "I and Q swapped": values.imag + 1j * values.real,
    }


def _processor_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--sees", nargs="+", choices=SEES, default=SEES)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--hardship", choices=HARDSHIPS)
    options = parser.parse_args()
    for sees in options.sees:
        for seed in options.seeds:
            name = "-".join(filter(None, [options.data.resolve().name, options.hardship, sees, str(seed)]))
            model = options.out / f"{name}.onnx"
            if not model.with_suffix(".times.json").exists():
                train(options.data, sees, seed, options.hardship, model)
            report(options.data, sees, seed, options.hardship, model)


if __name__ == "__main__":
    main()
