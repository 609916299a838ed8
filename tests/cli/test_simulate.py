import inspect

import numpy as np
import pytest

from adapos import Recording, Site
from adapos.simulator import Setup, record
from adapos_cli.simulate import simulate
from tests.cli.averaging_model import run_adapos


def test_with_no_options_it_is_the_demo_site(tmp_path, capsys):
    assert run_adapos(capsys, "simulate", tmp_path, "--snapshots", 40).error is None
    site = Site.load(tmp_path / "site.json")
    train, test = (Recording.load(tmp_path / name, site) for name in ("train.npz", "test.npz"))
    assert site == Setup().site
    np.testing.assert_array_equal(train.values, record(Setup(), 40).values)
    assert len(test) == 10
    assert test.labelled.all()
    assert test.time_s.min() > train.time_s.max()
    assert not np.allclose(test.position_m, train.position_m[:10])


def test_the_help_states_the_true_defaults():
    stated = {
        name: parameter.annotation.__metadata__[0].help.partition("[default: ")[2].removesuffix("]")
        for name, parameter in inspect.signature(simulate).parameters.items()
        if parameter.default is None and getattr(Setup(), name, None) is not None
    }
    assert len(stated) == 12
    assert {name: float(text) for name, text in stated.items()} == Setup().model_dump(include=set(stated))


def test_options_reach_the_files(tmp_path, capsys):
    options = "--snapshots 31 --test-snapshots 5 --devices 3 --arrays 5 --elements 1 --taps 9 --cfr --delays"
    options += " --width-m 6 --depth-m 4 --carrier-hz 5e9 --bandwidth-hz 2e7 --rate-hz 4 --lost 0"
    assert run_adapos(capsys, "simulate", tmp_path, *options.split()).error is None
    site = Site.load(tmp_path / "site.json")
    train = Recording.load(tmp_path / "train.npz", site)
    assert (site.carrier_hz, site.bandwidth_hz, site.taps, len(site.array_names)) == (5e9, 2e7, None, 5)
    assert (train.domain, train.values.shape, train.delay_s.shape) == ("cfr", (31, 5, 9), (31, 5))
    assert train.mask.all()
    assert (train.position_m < [6, 4]).all()
    assert set(np.diff(train.time_s[train.device == "agv-3"])) == {0.25}


def test_an_existing_site_is_replaced_only_when_asked(tmp_path, capsys):
    (tmp_path / "train.npz").write_text("a week of work")
    assert "--force" in run_adapos(capsys, "simulate", tmp_path, "--snapshots", 4).error
    assert [path.read_text() for path in tmp_path.iterdir()] == ["a week of work"]
    assert run_adapos(capsys, "simulate", tmp_path, "--snapshots", 4, "--force").error is None
    assert len(Recording.load(tmp_path / "train.npz", Setup().site)) == 4


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--taps 0", "taps"),
        ("--speed-m-s nan", "speed_m_s"),
        ("--arrays 300", "1200 antennas"),
        ("--elements 250", "too long for the floor"),
        ("--bandwidth-hz 1e10", "does not fit"),
        ("--delays --no-shared-clock", "need a shared clock"),
    ],
)
def test_a_wrong_option_is_named(tmp_path, capsys, options, cause):
    assert cause in run_adapos(capsys, "simulate", tmp_path, *options.split()).error
    assert not list(tmp_path.iterdir())
