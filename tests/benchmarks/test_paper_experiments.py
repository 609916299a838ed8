import json
from collections import Counter

import numpy as np
import pytest
import torch

from adapos.errors import InputError
from adapos.simulator import TEST_DRIVE, Setup, record
from adapos_training.snapshots import Snapshots
from benchmarks.paper import __main__ as command
from benchmarks.paper.baselines import OnlyArrays, in_site_order
from benchmarks.paper.plan import counts, subset_runs

TINY = {"steps": 1, "batch": 4, "width": 8, "layers": 1}


def test_six_antennas_make_the_57_models_of_table_one():
    runs = list(subset_runs(Setup(arrays=6, elements=1).site, 20, False))
    assert len({run.name for run in runs}) == 57
    assert Counter(len(run.subset.arrays) for run in runs) == {2: 15, 3: 20, 4: 15, 5: 6, 6: 1}


def test_a_large_site_gets_a_ladder_of_counts():
    site = Setup(arrays=5, elements=8).site
    assert counts(site, "antennas") == [2, 4, 8, 16, 32, 40]
    assert counts(site, "arrays") == [1, 2, 3, 4, 5]


def test_missing_antennas_are_zeroed_and_padding_is_dropped():
    placed = in_site_order(torch.tensor([[5.0, 9.0, 7.0]]), torch.tensor([[3, -1, 0]]), 4)
    assert placed.tolist() == [[7, 0, 0, 5]]


def test_a_subsets_own_distances_know_nothing_of_the_other_antennas():
    snapshots = Snapshots.of(record(Setup(arrays=3, elements=1, taps=8), 80))
    before = OnlyArrays((0, 2)).own_distances(snapshots, np.random.default_rng(0))
    snapshots.cir[:, 1] = snapshots.cir[::-1, 1] * 100
    after = OnlyArrays((0, 2)).own_distances(snapshots, np.random.default_rng(0))
    assert torch.equal(before.lengths, after.lengths)


def test_an_interrupted_command_resumes_and_draws_every_figure(tmp_path, monkeypatch):
    setup, out = Setup(arrays=2, elements=2, taps=8), tmp_path / "out"
    setup.site.save(tmp_path / "site.json")
    record(setup, 60).save(tmp_path / "train.npz")
    record(setup, 60, drive=TEST_DRIVE).save(tmp_path / "test.npz")
    measure, started = command.measure, []

    def interrupted_once(run, *arguments):
        started.append(run.name)
        if len(started) == 3:
            raise KeyboardInterrupt
        return measure(run, *arguments)

    monkeypatch.setattr(command, "measure", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        command.experiments(tmp_path, out, **TINY)
    command.experiments(tmp_path, out, **TINY)

    runs = json.loads((out / "results.json").read_text())["runs"]
    assert Counter(started) == Counter([*runs, started[2]])
    figures = {f"figure{number}.png" for number in (3, 4, 5, 6)}
    assert {path.name for path in out.iterdir()} == {"results.json", "tables.md", *figures}
    assert f"{runs['adapos-1-arrays']['errors']['arrays']['2']:.2f}" in (out / "tables.md").read_text()
    with pytest.raises(InputError, match="another scale"):
        command.experiments(tmp_path, out, **{**TINY, "steps": 2})
