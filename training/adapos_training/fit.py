"""From a recording to a finished checkpoint: place, train, calibrate."""

import hashlib
import logging
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import nn

from adapos.arrays import Floats, as_pairs
from adapos.errors import InputError
from adapos.recording import Recording
from adapos_training.checkpoint import Checkpoint
from adapos_training.clock import with_checked_clock
from adapos_training.loop import Loop
from adapos_training.precision import without_denormals
from adapos_training.preset import Lesson, Preset
from adapos_training.review import review
from adapos_training.snapshots import Snapshots
from adapos_training.survey import draw_blueprint
from adapos_training.team import Team, leads
from adapos_training.validation import held_out, predict

log = logging.getLogger(__name__)


@without_denormals()
def fit(
    recording: Recording,
    preset: Preset,
    *,
    seed: int = 0,
    minutes: float | None = None,
    checkpoint: Path | None = None,
    show_progress: bool = False,
) -> Checkpoint:
    """Train and calibrate a network, in at most about `minutes`.

    With `checkpoint`, the run is saved there as it goes, and an unfinished run of the same data, preset
    and seed that is found there is resumed. Under `torchrun` the processes share the steps, and only the
    first reads and writes the checkpoint.
    """
    started = time.monotonic()
    if minutes is not None and not 0 < minutes < np.inf:
        raise InputError(f"minutes: expected a number above 0, got {minutes}")
    snapshots = Snapshots.of(recording if preset.reads_labels else replace(recording, position_m=None))
    snapshots = preset.thinning(with_checked_clock(snapshots))
    budget_s = 60 * (minutes or preset.minutes(snapshots))
    steps = preset.steps(snapshots)
    settings = preset.name, preset.lineage, preset.sizes, _describe(preset.dropout), steps, seed
    run = hashlib.sha256(repr((snapshots.digest(), settings)).encode()).hexdigest()[:16]

    with Team.joined() as team:
        team.require_same(run)
        state = team.from_leader(lambda: _resumable(checkpoint, run) or _begin(snapshots, preset, run, seed))
        places = state.placement.places
        placed = np.ones(len(snapshots), bool) if places is None else np.isfinite(places[:, 0])
        checking = np.zeros_like(placed)
        checking[placed] = held_out(int(placed.sum()))
        learning = placed & ~checking
        held, held_places = snapshots[checking], None if places is None else places[checking]

        torch.manual_seed(seed)
        network = preset.network(state.blueprint).to(team.device)
        lesson = Lesson(
            snapshots[learning], state.placement[learning], preset.dropout, preset.batch, team.device
        )
        objective = preset.objective(lesson, np.random.default_rng(seed))
        loop = Loop(network, objective, preset, seed, -(-steps // team.size), team)
        if state.loop:
            network.load_state_dict(state.weights)
            loop.load_state_dict(state.loop)
            log.info("Resuming from %s, %.0f%% done.", checkpoint, 100 * loop.progress)

        def pause() -> str:
            if checkpoint and leads():
                replace(state, weights=network.state_dict(), loop=loop.state_dict()).save(checkpoint)
            return "" if held_places is None else f"held-out error {_error(network, held, held_places):.3g}"

        # However long placing took, the network gets a fair part of the budget.
        seconds = max(0.97 * budget_s - (time.monotonic() - started), budget_s / 2)
        loop.run(seconds, pause, show_progress and leads())
    calibration, info = review(
        network, snapshots, state.placement, checking, preset.name, recording.delay_s is not None
    )
    weights = {key: value.cpu() for key, value in network.state_dict().items()}
    state = replace(state, weights=weights, loop=None, calibration=calibration, info=info)
    if checkpoint and leads():
        state.save(checkpoint)
    return state


def _describe(part: object) -> str:
    return getattr(part, "__qualname__", None) or repr(part)


def _resumable(path: Path | None, run: str) -> Checkpoint | None:
    if path is None or not path.exists():
        return None
    found = Checkpoint.load(path)
    if found.loop and found.run != run:
        log.info("%s is an unfinished run with other data or settings; starting afresh.", path)
    return found if found.loop and found.run == run else None


def _begin(snapshots: Snapshots, preset: Preset, run: str, seed: int) -> Checkpoint:
    rng = np.random.default_rng(seed)
    placement = preset.teacher(snapshots, rng)
    fullest = np.argsort(-snapshots.mask.sum(1), kind="stable")[: len(snapshots) // 2]
    return Checkpoint(
        run=run,
        sizes=preset.sizes,
        blueprint=draw_blueprint(snapshots, placement.places),
        placement=placement,
        weights={},
        probe=torch.from_numpy(as_pairs(snapshots.cir[rng.choice(fullest, 8)])),
    )


def _error(network: nn.Module, held: Snapshots, places: Floats) -> float:
    rows = held.sample(500)
    return float(np.linalg.norm(predict(network, held, rows).position.numpy() - places[rows], axis=1).mean())
