"""Two models on one recording: which suits it better, and whether they share a frame. Needs no labels."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from adapos.arrays import Bools, Floats, Ints
from adapos.errors import InputError
from adapos.fix import NO_FIX, UNRELIABLE, Fixes
from adapos.locator import Locator
from adapos.recording import Recording
from adapos.scoring.figures import FEWEST_TO_FIT, score_positions

Choice = Literal["old", "new", "neither"]

_STRETCH = 50  # snapshots; a sample is made of whole stretches, so that it still has tracks
_LONGEST_STEP = 3  # times the usual one
_CLEARLY_MORE_FAILURES = 0.05  # share of the snapshots
_CLEARLY_LONGER = 1.1


@dataclass(frozen=True)
class Suitability:
    """How one model does. Less is better, lengths are medians, and a figure that cannot be had is None."""

    unreliable: float  # share of the snapshots
    no_fix: float  # share of the snapshots
    radius95: float | None
    roughness: float | None  # from a fix to where the device's fixes before and after it would put it
    halves_apart: float | None  # between the fixes from two halves of the antennas
    mean_error_m: float | None  # against labels; for a chart, after an affine fit


@dataclass(frozen=True)
class Agreement:
    """The new model's fixes against the old one's, in the old one's units."""

    median_apart: float
    p95_apart: float
    shift: tuple[float, float]  # the median of new minus old
    turn_deg: float  # counter-clockwise, after any mirroring
    scale: float
    mirrored: bool
    systematic: float  # the RMS distance by which those four together move a fix


@dataclass(frozen=True)
class Comparison:
    """What `compare` found. Lengths are in the old model's units, and errors in metres."""

    snapshots: int
    old: Suitability
    new: Suitability
    agreement: Agreement | None  # None if too few snapshots have a fix from both
    same_frame: bool
    better: Choice
    because: str


def compare(
    old: Locator, new: Locator, for_old: Recording, for_new: Recording, *, most_snapshots: int | None = None
) -> Comparison:
    """Compare two models on one recording, which was read once for each model's site."""
    shared = [name for name in _used(old) if name in _used(new)]
    if not shared:
        raise InputError("the two models have no antenna in common")
    rows = _along_tracks(for_old, most_snapshots)
    for_old, for_new = for_old[rows], for_new[rows]
    before, after = old.locate_recording(for_old), new.locate_recording(for_new)
    agreement = _agreement(before, after)

    one_frame = old.info.frame == new.info.frame and (
        old.info.frame == "site" or old.id == new.id or (old.info.chart_id or old.id) == new.info.chart_id
    )
    to_old_units = 1.0 if one_frame or agreement is None else 1 / agreement.scale
    halves = _halves(old, shared)
    olds = _suitability(old, for_old, before, halves, 1.0)
    news = _suitability(new, for_new, after, halves, to_old_units)
    if one_frame and agreement is not None:
        one_frame = agreement.systematic <= ((olds.radius95 or 0) + (news.radius95 or 0)) / 2
    # A model that squeezes its fixes together is smooth and agrees with itself, and gets no credit for that.
    squeeze = 1.0 if agreement is None else agreement.scale * to_old_units
    return Comparison(len(rows), olds, news, agreement, one_frame, *_choose(olds, news, squeeze))


def _used(locator: Locator) -> list[str]:
    return [name for name, used in zip(locator.site.ids, locator.in_model, strict=True) if used]


def _along_tracks(recording: Recording, most: int | None) -> Ints:
    """The rows by device and time. If there are more than `most`, stretches from all over the recording."""
    keys = [key for key in (recording.time_s, recording.device) if key is not None]
    rows = np.lexsort(keys) if keys else np.arange(len(recording))
    if most is None or len(rows) <= most:
        return rows
    stretch = min(_STRETCH, most)
    starts = np.linspace(0, len(rows) - stretch, most // stretch).astype(np.int64)
    sample: Ints = rows[(starts[:, None] + np.arange(stretch)).ravel()]
    return sample


def _halves(locator: Locator, ids: list[str]) -> tuple[list[str], list[str]]:
    """Every other array, and the rest. With too few arrays for that, every other antenna."""
    site = locator.site
    group = np.unique(site.array_of[[site.index[name] for name in ids]], return_inverse=True)[1]
    if group.max() < 3:
        group = np.argsort(np.argsort(group, kind="stable"))
    first = [name for name, number in zip(ids, group, strict=True) if number % 2]
    return first, [name for name in ids if name not in first]


def _suitability(
    locator: Locator, recording: Recording, fixes: Fixes, halves: tuple[list[str], list[str]], unit: float
) -> Suitability:
    first, second = (
        locator.locate_recording(recording, np.isin(locator.site.ids, half)).position for half in halves
    )
    error_m = None
    if recording.position_m is not None and recording.labelled.any():
        affine = locator.info.frame == "chart"
        error_m = score_positions(fixes, recording.position_m, affine=affine).figures.mean
    return Suitability(
        unreliable=float(np.mean(fixes.status == UNRELIABLE)),
        no_fix=float(np.mean(fixes.status == NO_FIX)),
        radius95=_median(unit * fixes.radius95),
        roughness=_median(unit * _roughness(recording, fixes.position)),
        halves_apart=_median(unit * np.linalg.norm(first - second, axis=1)),
        mean_error_m=error_m,
    )


def _roughness(recording: Recording, position: Floats) -> Floats:
    """[fixes with two neighbours] the distance from the point between them, for rows in order of time."""
    if recording.time_s is None:
        return np.empty(0)
    step_s = np.diff(recording.time_s)
    follows: Bools = step_s > 0
    if recording.device is not None:
        follows &= recording.device[1:] == recording.device[:-1]
    follows &= step_s <= _LONGEST_STEP * (_median(step_s[follows]) or 0)
    rows = 1 + np.flatnonzero(follows[:-1] & follows[1:])
    share = (step_s[rows - 1] / (step_s[rows - 1] + step_s[rows]))[:, None]
    between = (1 - share) * position[rows - 1] + share * position[rows + 1]
    distance: Floats = np.linalg.norm(position[rows] - between, axis=1)
    return distance


def _agreement(before: Fixes, after: Fixes) -> Agreement | None:
    """From the snapshots that both models trust, or failing that from those that both locate."""
    worse = np.maximum(before.status, after.status)
    rows = worse < UNRELIABLE
    if rows.sum() < max(FEWEST_TO_FIT, len(rows) / 10):
        rows = worse < NO_FIX
    if rows.sum() < FEWEST_TO_FIT:
        return None
    old, new = (fixes.position[rows].astype(np.float64) @ [1, 1j] for fixes in (before, after))  # x + jy
    apart, shift = np.abs(new - old), complex(np.median((new - old).real), np.median((new - old).imag))
    source, target = old - old.mean(), new - new.mean()
    # Fixes along one line fit their mirror image as well as themselves, so it must fit clearly better.
    mirrored = bool(abs(np.vdot(source.conj(), target)) > _CLEARLY_LONGER * abs(np.vdot(source, target)))
    laid = source.conj() if mirrored else source
    turn = float(np.angle(np.vdot(laid, target)))
    scale = float(target.std() / source.std()) if source.std() and target.std() else 1.0
    moved = scale * np.exp(1j * turn) * laid - source + shift
    return Agreement(
        median_apart=float(np.median(apart)),
        p95_apart=float(np.quantile(apart, 0.95)),
        shift=(shift.real, shift.imag),
        turn_deg=float(np.degrees(turn)),
        scale=scale,
        mirrored=mirrored,
        systematic=float(np.sqrt(np.mean(np.abs(moved) ** 2))),
    )


def _choose(old: Suitability, new: Suitability, squeeze: float) -> tuple[Choice, str]:
    """The strongest evidence decides. The radius has no say: a model that is out of date may be sure."""
    if (by_error := _shorter(old.mean_error_m, new.mean_error_m, 1.0)) != "neither":
        return by_error, "its error against the labels is smaller"
    more_failures = new.unreliable + new.no_fix - old.unreliable - old.no_fix
    if abs(more_failures) > _CLEARLY_MORE_FAILURES:
        return "old" if more_failures > 0 else "new", "it gives a reliable fix more often"
    if old.mean_error_m is not None and new.mean_error_m is not None:
        return "neither", "their errors against the labels are within a tenth of each other"
    signs = {
        "its tracks are smoother": _shorter(old.roughness, new.roughness, squeeze),
        "the halves of the antennas agree better": _shorter(old.halves_apart, new.halves_apart, squeeze),
    }
    clear = {sign: choice for sign, choice in signs.items() if choice != "neither"}
    if len(winners := set(clear.values())) == 1:
        return winners.pop(), ", and ".join(clear)
    return "neither", "the figures point both ways" if clear else "no figure differs clearly"


def _shorter(old: float | None, new: float | None, squeeze: float) -> Choice:
    if old is None or new is None:
        return "neither"
    new /= squeeze
    return "new" if old > _CLEARLY_LONGER * new else "old" if new > _CLEARLY_LONGER * old else "neither"


def _median(values: Floats) -> float | None:
    finite = values[np.isfinite(values)]
    return float(np.median(finite)) if finite.size else None
