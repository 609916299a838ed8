"""`adapos compare`."""

import json
from dataclasses import replace

import numpy as np
import pytest

from adapos import Antenna, Recording
from tests.cli.averaging_model import run_adapos, write_model
from tests.service.serving import SITE
from tests.service.test_swapping import variant

SIX = SITE.changed(antennas=[Antenna(id=f"a{index}") for index in range(6)])
FOUR = SIX.changed(antennas=SIX.antennas[:4])


@pytest.fixture
def compare(tmp_path, capsys):
    """Compares two models on a circular drive, in which each link errs by 0.1 m along each axis."""
    rng = np.random.default_rng(0)
    time_s = rng.permutation(600) / 5
    truth = 20 + 20j + 10 * np.exp(0.05j * time_s)
    links = truth[:, None, None] + 0.1 * rng.normal(size=(600, 6, 2, 2)) @ [1, 1j]
    drive = Recording.from_arrays(SIX, {"antenna": SIX.ids, "cir": links, "time_s": time_s})

    def run(old, new, *options, labels=False):
        position_m = np.stack([truth.real, truth.imag], 1) if labels else None
        replace(drive, position_m=position_m).save(tmp_path / "drive.npz")
        ended = run_adapos(capsys, "compare", old, new, tmp_path / "drive.npz", *options)
        assert ended.error is None
        return json.loads(ended.out) if "--json" in options else ended.out

    return run


def test_with_no_labels_it_finds_the_better_model_and_asks_the_servers_rule(compare, tmp_path):
    old, new = write_model(tmp_path / "old.onnx", FOUR), write_model(tmp_path / "new.onnx", SIX)
    found = compare(old, new, "--json")
    assert (found["better"], found["same_frame"], found["swap_accepted"]) == ("new", True, False)
    median_of_unit_error = np.sqrt(2 * np.log(2))
    assert found["old"]["roughness"] == pytest.approx(0.1 * np.sqrt(1.5 / 4) * median_of_unit_error, rel=0.1)
    assert found["old"]["halves_apart"] == pytest.approx(0.1 * median_of_unit_error, rel=0.1)
    assert (found["old"]["radius95"], found["old"]["mean_error_m"]) == (0.5, None)

    SIX.save(tmp_path / "site.json")
    text = compare(new, old, "--site", tmp_path / "site.json", "--snapshots", 400)
    assert "Better on this recording: old, because its tracks are smoother" in text
    assert "Live swap: accepted" in text
    assert "400 of 600" in text


def test_it_finds_a_shift_that_no_metadata_shows(compare, tmp_path):
    old = write_model(tmp_path / "old.onnx", SIX)
    (tmp_path / "new.onnx").write_bytes(variant(old, 3))
    found = compare(old, tmp_path / "new.onnx", "--json")
    assert found["agreement"]["shift"] == pytest.approx([3, 3], abs=1e-3)
    assert (found["same_frame"], found["better"]) == (False, "neither")
    assert "recent snapshots elsewhere" in found["swap_refusal"]
    labelled = compare(old, tmp_path / "new.onnx", "--json", labels=True)
    assert labelled["better"] == "old"
    assert labelled["new"]["mean_error_m"] == pytest.approx(3 * np.sqrt(2), abs=0.05)


def test_two_charts_share_a_frame_only_if_they_are_one_chart(compare, tmp_path):
    base = write_model(tmp_path / "base.onnx", SIX, "chart")
    for name, chart_id, shift in (("old", "x", 0), ("retrained", "x", 0.01), ("other", "y", 0)):
        (tmp_path / name).write_bytes(variant(base, shift, chart_id=chart_id))
    for name, same in (("retrained", True), ("other", False)):
        found = compare(tmp_path / "old", tmp_path / name, "--json")
        assert found["same_frame"] == found["swap_accepted"] == same
