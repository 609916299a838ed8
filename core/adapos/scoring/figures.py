"""The error figures of one set of predictions."""

from dataclasses import dataclass

import numpy as np

from adapos.arrays import Floats
from adapos.errors import InputError
from adapos.fix import UNRELIABLE, Fixes
from adapos.scoring.affine import Affine

FEWEST_TO_FIT = 10
"""An affine map passes through any three points, so a fit to a handful says nothing."""


@dataclass(frozen=True)
class Figures:
    """Errors are in metres, over every fix, `unreliable` ones too. A figure that cannot be had is None."""

    snapshots: int  # with a true position
    no_fix: float  # share of those snapshots
    unreliable: float | None = None  # share of those snapshots
    mean: float | None = None
    median: float | None = None
    rms: float | None = None
    p95: float | None = None
    within_radius95: float | None = None  # share of the fixes whose radius holds the true position
    median_radius95: float | None = None


@dataclass(frozen=True, eq=False)
class Scored:
    """Figures, and the points behind them: one for each fix that has a true position."""

    figures: Figures
    truth_m: Floats  # [fixes, 2]
    predicted: Floats  # [fixes, 2] as the predictor gave them
    error_m: Floats  # [fixes] after `fit`, if there is one
    fit: Affine | None


def score_positions(prediction: Floats | Fixes, truth_m: Floats, *, affine: bool | Affine) -> Scored:
    """Score positions [snapshots, 2] against the truth. NaN is no fix in one, and no label in the other.

    With `affine` true, errors are taken after the best affine map for these points; or give the map to use.
    """
    fixes = prediction if isinstance(prediction, Fixes) else None
    position = np.asarray(prediction if fixes is None else fixes.position, np.float64)
    if position.shape != truth_m.shape:
        raise InputError(f"predictions: expected the shape {list(truth_m.shape)}, got {list(position.shape)}")
    labelled = np.isfinite(truth_m).all(1)
    if not labelled.any():
        raise InputError("position_m: there are no true positions to score against")
    located = labelled & np.isfinite(position).all(1)
    snapshots = int(labelled.sum())
    no_fix = float(1 - located.sum() / snapshots)
    unreliable = None if fixes is None else float(np.mean(fixes.status[labelled] == UNRELIABLE))
    position, truth_m = position[located], truth_m[located]

    if len(position) < (FEWEST_TO_FIT if affine is True else 1):
        return Scored(Figures(snapshots, no_fix, unreliable), truth_m[:0], position[:0], np.empty(0), None)
    fit = Affine.fit(position, truth_m) if affine is True else affine or None
    error_m = np.linalg.norm((fit(position) if fit else position) - truth_m, axis=1)
    within = median_radius_m = None
    if fixes is not None:
        radius_m = fixes.radius95[located] * (fit.stretch(fixes.covariance[located]) if fit else 1)
        within, median_radius_m = float(np.mean(error_m <= radius_m)), float(np.median(radius_m))
    figures = Figures(
        snapshots,
        no_fix,
        unreliable,
        mean=float(error_m.mean()),
        median=float(np.median(error_m)),
        rms=float(np.sqrt(np.mean(error_m**2))),
        p95=float(np.quantile(error_m, 0.95)),
        within_radius95=within,
        median_radius95=median_radius_m,
    )
    return Scored(figures, truth_m, position, error_m, fit)
