"""Trains and scores one run at a time, and keeps the figures in a file from which the work resumes."""

import hashlib
import time
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import ValidationError

from adapos.errors import InputError, explain
from adapos.files import replacing
from adapos.recording import Recording
from adapos.scoring import Predictor, score, score_positions
from adapos.site import Description
from adapos_training.dropout import Unit
from adapos_training.fit import fit
from adapos_training.predictor import predictor
from adapos_training.preset import Preset
from adapos_training.snapshots import Snapshots
from benchmarks.paper.plan import Run, Scale, SubsetRun, counts, units


class Result(Description):
    """Mean errors in metres after an affine fit to the true positions; None where nothing was located."""

    errors: dict[Unit, dict[int, float | None]]  # by how many of the unit were kept in evaluation
    cpu_s: float


class Results(Description):
    scale: Scale
    data: str  # a digest of both recordings
    runs: dict[str, Result]  # by the run's name

    @classmethod
    def open(cls, path: Path, scale: Scale, train: Recording, test: Recording) -> Self:
        """What is at `path` already, or no results."""
        digests = "".join(Snapshots.of(recording).digest() for recording in (train, test))
        data = hashlib.sha256(digests.encode()).hexdigest()[:16]
        if not path.exists():
            return cls(scale=scale, data=data, runs={})
        try:
            found = cls.model_validate_json(path.read_bytes())
        except ValidationError as error:
            raise InputError(f"{path} does not hold this command's results: {explain(error)}") from error
        if found.data != data:
            raise InputError(f"{path} holds results for other recordings; name another --out")
        if found.scale != scale:
            raise InputError(f"{path} holds results at another scale ({found.scale}); name another --out")
        return found

    def save(self, path: Path) -> None:
        with replacing(path) as file:
            file.write(self.model_dump_json(indent=1).encode())


def measure(
    run: Run, preset: Preset, train: Recording, test: Recording, seed: int, checkpoint: Path
) -> Result:
    started = time.process_time()
    predict = predictor(fit(train, preset, seed=seed, checkpoint=checkpoint), preset)
    errors = _on_subset(predict, run, test) if isinstance(run, SubsetRun) else _on_random_links(predict, test)
    return Result(errors=errors, cpu_s=time.process_time() - started)


def _on_subset(predict: Predictor, run: SubsetRun, test: Recording) -> dict[Unit, dict[int, float | None]]:
    assert test.position_m is not None
    keep = np.broadcast_to(run.subset.antennas(test.site), test.mask.shape)
    scored = score_positions(predict(test, keep), test.position_m, affine=True)
    return {"arrays": {len(run.subset.arrays): scored.figures.mean}}


def _on_random_links(predict: Predictor, test: Recording) -> dict[Unit, dict[int, float | None]]:
    site = test.site
    evaluation = score(
        predict,
        test,
        affine=True,
        antenna_counts=counts(site, "antennas"),
        array_counts=counts(site, "arrays") if "arrays" in units(site) else (),
        array_down=False,
    )
    return {
        "antennas": {count: figures.mean for count, figures in evaluation.by_antennas.items()},
        "arrays": {count: figures.mean for count, figures in evaluation.by_arrays.items()},
    }
