"""A whole evaluation: one predictor on every subset of one recording."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from typing import Any, TypeVar

import numpy as np
from tqdm import tqdm

from adapos.arrays import Bools, Floats, Ints
from adapos.errors import InputError
from adapos.fix import Fixes
from adapos.recording import Recording
from adapos.scoring.affine import Affine
from adapos.scoring.figures import FEWEST_TO_FIT, Figures, Scored, score_positions
from adapos.scoring.neighbourhoods import ChartQuality, chart_quality
from adapos.scoring.subsets import Subsets, usual_counts

Predictor = Callable[[Recording, Bools], Floats | Fixes]
"""Gives positions [snapshots, 2] from only the links that its second argument [snapshots, antennas] keeps."""

MOST_ARRAYS_DOWN = 16
"""With more arrays than this, taking each one down in turn is slow and shows little, so it is on request."""

_Key = TypeVar("_Key")


@dataclass(frozen=True, eq=False)
class Evaluation:
    """What `score` found. `whole` is for every link that the recording has."""

    affine: bool
    fit_once: bool
    seed: int
    whole: Scored
    by_antennas: dict[int, Figures]
    by_arrays: dict[int, Figures]
    array_down: dict[str, Figures]  # by the name of the array that is down
    chart: ChartQuality | None
    errors_by_antennas: dict[int, Floats]  # [fixes] in metres

    @property
    def unit(self) -> str:
        """What the errors are in. Say it wherever they are shown."""
        return "metres after an affine fit to the true positions" if self.affine else "true metres"

    def as_dict(self) -> dict[str, Any]:
        """The figures, ready for `json.dumps`."""
        groups: dict[str, dict[Any, Figures]] = {
            "by_antennas": self.by_antennas,
            "by_arrays": self.by_arrays,
            "array_down": self.array_down,
        }
        return {
            "unit": self.unit,
            "affine_fit": self.affine,
            "fit_once": self.fit_once,
            "seed": self.seed,
            "all": asdict(self.whole.figures),
            **{name: {str(key): asdict(row) for key, row in rows.items()} for name, rows in groups.items()},
            "chart": None if self.chart is None else asdict(self.chart),
        }


def score(
    predict: Predictor,
    recording: Recording,
    *,
    affine: bool,
    fit_once: bool = False,
    seed: int = 0,
    antenna_counts: Iterable[int] | None = None,
    array_counts: Iterable[int] | None = None,
    array_down: bool | None = None,
    most_snapshots: int | None = None,
    progress: bool = False,
) -> Evaluation:
    """Score `predict` with all links, with each count of antennas and of arrays, and with each array down.

    With `affine`, errors are taken after an affine fit to the true positions: one fit for each subset, or
    with `fit_once` the one made with all links. Counts default to `usual_counts`; give `()` for none.
    With `most_snapshots`, `predict` is given only a random sample of the labelled snapshots.
    """
    site = recording.site
    subsets = Subsets(recording, seed)
    rows = _sample(recording, most_snapshots, seed)
    sample = recording[rows]
    truth_m = _truth(sample, affine)
    antennas = _counts(antenna_counts, len(site.ids), subsets.antennas)
    arrays = _counts(array_counts, len(site.array_names), subsets.arrays)
    if array_down is None:
        array_down = 1 < len(site.array_names) <= MOST_ARRAYS_DOWN
    down = _unique_names(site.array_names) if array_down else []

    runs = 1 + len(antennas) + len(arrays) + len(down)
    with tqdm(
        total=runs, desc="Scoring", unit="subset", leave=False, disable=None if progress else True
    ) as bar:
        # Subsets coincide: all antennas are all arrays, and an antenna that stands alone is an array.
        known: dict[bytes, Scored] = {}

        def run(keep: Bools, fit: bool | Affine) -> Scored:
            keep = keep[rows]
            if (key := np.packbits(keep).tobytes()) not in known:
                known[key] = score_positions(predict(sample, keep.copy()), truth_m, affine=fit)
            bar.update()
            return known[key]

        whole = run(subsets.present, affine)
        fit = whole.fit if fit_once and whole.fit else affine
        by_antennas = {count: run(subsets.antennas(count), fit) for count in antennas}
        by_arrays = {count: run(subsets.arrays(count), fit) for count in arrays}
        by_outage = {name: run(subsets.without_array(index), fit) for index, name in enumerate(down)}
    return Evaluation(
        affine=affine,
        fit_once=affine and fit_once,
        seed=seed,
        whole=whole,
        by_antennas=_figures(by_antennas),
        by_arrays=_figures(by_arrays),
        array_down=_figures(by_outage),
        chart=chart_quality(whole.predicted, whole.truth_m, seed),
        errors_by_antennas={count: scored.error_m for count, scored in by_antennas.items()},
    )


def _truth(recording: Recording, affine: bool) -> Floats:
    labels = int(recording.labelled.sum())
    if recording.position_m is None or not labels:
        raise InputError("position_m: the recording has no true positions to score against")
    if affine and labels < FEWEST_TO_FIT:
        raise InputError(
            f"position_m: an affine fit needs at least {FEWEST_TO_FIT} true positions, got {labels}"
        )
    return recording.position_m


def _sample(recording: Recording, most: int | None, seed: int) -> slice | Ints:
    if most is None or len(recording) <= most:
        return slice(None)
    if most < 1:
        raise InputError(f"snapshots: expected at least 1, got {most}")
    return np.sort(np.random.default_rng(seed).permutation(np.flatnonzero(recording.labelled))[:most])


def _counts(chosen: Iterable[int] | None, total: int, subset: Callable[[int], Bools]) -> list[int]:
    if chosen is None:
        return usual_counts(total)
    counts = sorted(set(map(int, chosen)))
    for count in counts[:1] + counts[-1:]:
        subset(count)  # refuses a count out of range now, and not after the slow part
    return counts


def _unique_names(names: tuple[str, ...]) -> list[str]:
    """An antenna that stands alone lends its id, which may also be the name of an array."""
    return [f"{name} #{index + 1}" if names.count(name) > 1 else name for index, name in enumerate(names)]


def _figures(scored: dict[_Key, Scored]) -> dict[_Key, Figures]:
    return {key: value.figures for key, value in scored.items()}
