import time
from dataclasses import replace

import numpy as np
import pytest
import torch

from adapos import InputError
from adapos.simulator import Setup, record
from adapos_training import loop
from adapos_training.checkpoint import Checkpoint
from adapos_training.default import DEFAULT
from adapos_training.fit import fit
from adapos_training.placement import Placement
from adapos_training.snapshots import Snapshots
from adapos_training.student import Student

RECORDING = record(Setup(arrays=3, elements=2, taps=16), 500)
QUICK = replace(DEFAULT, steps=lambda _: 20, batch=32).resized(width=16, layers=1)


def interrupted_at(step):
    def objective(lesson, rng):
        student, calls = Student(lesson, rng), iter(range(step))

        def loss(network, rng):
            if next(calls, None) is None:
                raise KeyboardInterrupt
            return student(network, rng)

        return loss

    return replace(QUICK, objective=objective)


def test_a_seed_repeats_a_run_and_another_does_not():
    first, again, other = (fit(RECORDING, QUICK, seed=seed).weights for seed in (1, 1, 2))
    torch.testing.assert_close(first, again, atol=0, rtol=0)
    assert not torch.equal(first["head.usual"], other["head.usual"])


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_PAUSE_EVERY_S", 0.0)
    path = tmp_path / "run.checkpoint"
    with pytest.raises(KeyboardInterrupt):
        fit(RECORDING, interrupted_at(12), checkpoint=path)
    assert path.stat().st_mode & 0o077 == 0
    with pytest.raises(InputError, match="has not finished"):
        Checkpoint.load(path).finished()
    fit(RECORDING, interrupted_at(8), checkpoint=path)
    torch.testing.assert_close(Checkpoint.load(path).weights, fit(RECORDING, QUICK).weights, atol=0, rtol=0)


def test_a_run_with_other_data_is_not_resumed(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_PAUSE_EVERY_S", 0.0)
    with pytest.raises(KeyboardInterrupt):
        fit(RECORDING, interrupted_at(12), checkpoint=tmp_path / "run")
    with pytest.raises(KeyboardInterrupt):
        fit(RECORDING[1:], interrupted_at(8), checkpoint=tmp_path / "run")


def test_the_time_budget_ends_a_run_that_has_steps_to_spare():
    started = time.monotonic()
    assert fit(RECORDING, replace(QUICK, steps=lambda _: 10**9), minutes=0.01).info.frame == "site"
    assert time.monotonic() - started < 60


def test_the_held_out_stretches_never_reach_the_objective():
    seen = []

    def objective(lesson, rng):
        seen.append(len(lesson.snapshots))
        return Student(lesson, rng)

    accuracy = fit(RECORDING, replace(QUICK, objective=objective)).info.accuracy
    assert accuracy.snapshots > 0
    assert seen == [len(RECORDING) - accuracy.snapshots]


def test_estimates_that_the_channels_do_not_bear_out_are_not_passed_off_as_a_model():
    def teacher(snapshots, rng):
        return Placement(frame="chart", learned_from=("time",), places=rng.normal(size=(len(snapshots), 2)))

    with pytest.raises(InputError, match="little better than guessing"):
        fit(RECORDING, replace(QUICK, teacher=teacher))


def test_labels_all_at_one_place_are_refused():
    with pytest.raises(InputError, match="one place"):
        fit(replace(RECORDING, position_m=np.ones((500, 2))), QUICK)


@pytest.mark.parametrize("content", [b"", b"not a checkpoint", b"PK\x03\x04 cut off"])
def test_a_file_that_is_no_checkpoint_is_named(tmp_path, content):
    (tmp_path / "x").write_bytes(content)
    with pytest.raises(InputError, match="not an adapos checkpoint"):
        Checkpoint.load(tmp_path / "x")


def test_an_antenna_that_training_never_heard_changes_no_answer(caplog):
    deaf = replace(RECORDING, mask=RECORDING.mask & (np.arange(6) != 2))
    model = fit(deaf, QUICK).model(QUICK)
    cir, antenna = Snapshots.of(RECORDING).in_site_order(np.arange(5))
    torch.testing.assert_close(model(cir, antenna), model(cir, antenna.where(antenna != 2, -1)))
    assert "'a2'" in caplog.text
