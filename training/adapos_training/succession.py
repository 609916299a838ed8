"""Training a successor: a new model of a changed site, which keeps the coordinates of the one that serves."""

import logging
from dataclasses import replace

import numpy as np

from adapos.arrays import Bools, Floats
from adapos.errors import InputError
from adapos.fix import UNRELIABLE
from adapos.links import PADDING, Outcome, measure
from adapos.locator import Locator
from adapos.taps import Taps
from adapos_training.placement import Placement, radius_of
from adapos_training.preset import Preset
from adapos_training.snapshots import Snapshots
from adapos_training.teacher.pose_graph import cauchy

log = logging.getLogger(__name__)

_SAMPLE = 4000
_FEWEST_TRUSTED = 0.25  # share of the old model's fixes; with fewer, the unreliable ones count too
_MOST_MISS = 0.3  # this and the next are shares of the places' radius
_SAME_FRAME = 0.1
_LEAST_COVERED = 0.7


def succeeding(old: Locator, preset: Preset) -> Preset:
    """`preset`, with its places moved into the frame of `old`, which has the recording's site."""

    def teacher(snapshots: Snapshots, rng: np.random.Generator) -> Placement:
        return _in_frame_of(old, snapshots, preset.teacher(snapshots, rng))

    return replace(preset, teacher=teacher, lineage=old.id)


def _in_frame_of(old: Locator, snapshots: Snapshots, placement: Placement) -> Placement:
    """The old model is often wrong by now, but on the whole it still knows where things are."""
    if (places := placement.places) is None:
        raise InputError("--from needs a preset whose teacher places the snapshots, such as the default")
    rows = snapshots.sample(_SAMPLE)
    former, trusted = _former(old, snapshots[rows])
    known = np.isfinite(former[:, 0] + places[rows, 0])
    if (trusted & known).sum() >= _FEWEST_TRUSTED * known.sum():
        known &= trusted
    moved = _warped(places, places[rows[known]], former[known])
    radius = radius_of(former[known])
    miss = np.median(np.linalg.norm(moved[rows[known]] - former[known], axis=1)) / radius
    recognised = miss <= _MOST_MISS
    if placement.frame == old.info.frame == "site":
        # Labels and antenna positions know better than the old model, unless they count from elsewhere.
        shift_m = np.nanmedian(np.linalg.norm(moved - places, axis=1))
        if recognised and shift_m > max(_SAME_FRAME, miss) * radius:
            raise InputError(
                f"--from: the labels or antenna positions put the devices about {shift_m:.1f} m from where "
                "the old model does. Give them in its coordinates, or train without --from"
            )
        moved = places
    elif not recognised:
        raise InputError(
            "--from: the old model no longer knows this site well enough to pass on its frame. Give antenna "
            "positions or a few labels, or train without --from"
        )
    else:
        placement = replace(
            placement,
            frame=old.info.frame,
            chart_id=old.info.chart_id,
            learned_from=(*placement.learned_from, "an older model"),
            places=moved,
            error=float(np.hypot(placement.error * radius_of(moved) / radius_of(places), miss * radius / 2)),
            sight_height_m=None,
        )
    _check_coverage(moved, old.info.extent)
    return replace(placement, checks=placement.checks | {"from_old": float(miss)})


def _former(old: Locator, snapshots: Snapshots) -> tuple[Floats, Bools]:
    """Where the old model puts the snapshots, [snapshots, 2], and whether it trusts each fix."""
    used, taps = snapshots.mask & old.in_model, old.info.window.taps
    cir = np.zeros((*used.shape, taps), np.complex64)
    cir[..., : snapshots.window.taps] = snapshots.cir[..., :taps] * used[..., None]
    antenna = np.where(used, np.arange(used.shape[1]), PADDING)
    fixes = old.infer(Taps(cir, antenna, np.where(used, Outcome.USED, Outcome.MISSING), measure(cir)))
    return fixes.position, fixes.status < UNRELIABLE


def _warped(places: Floats, some: Floats, target: Floats) -> Floats:
    """`places` under the smooth map that takes most of `some` of them near their `target`.

    Two charts of one floor differ by a slight bend, which a cubic follows. It is too stiff to follow the
    patches where the old model is wrong.
    """
    centre, radius = some.mean(0), radius_of(some)

    def terms(points: Floats) -> Floats:
        x, y = ((points - centre) / radius).T
        return np.stack([x**i * y ** (order - i) for order in range(4) for i in range(order + 1)], 1)

    # Bends are damped, so that they do not run wild where the old model gave no answers.
    damping = np.diag([0.0] * 3 + [0.1] * 7)
    known = terms(some)
    weight: Floats = np.ones(len(some))
    for _ in range(12):
        weighted = known.T * weight / weight.sum()
        solution = np.linalg.lstsq(weighted @ known + damping**2, weighted @ target)[0]
        miss = np.linalg.norm(known @ solution - target, axis=1)
        weight = cauchy(miss, np.median(miss) + 1e-9)
    warped: Floats = terms(places) @ solution
    return warped


def _check_coverage(places: Floats, extent: tuple[float, float, float, float]) -> None:
    low, high = np.reshape(extent, (2, 2))
    shared = np.minimum(np.nanmax(places, 0), high) - np.maximum(np.nanmin(places, 0), low)
    if (covered := np.prod(shared.clip(min=0) / (high - low + 1e-9))) < _LEAST_COVERED:
        log.warning(
            "The recording spans only %.0f%% of the floor that the old model knew. The new one will not know "
            "the rest.",
            100 * covered,
        )
