import csv
import io

import numpy as np
import pytest

from adapos import Site
from tests.cli.averaging_model import run_adapos, saying, write_model

SITE = Site(carrier_hz=1e9, bandwidth_hz=1e8, taps=1, antennas=[{"id": name} for name in "abcd"])


@pytest.fixture
def inputs(tmp_path):
    np.savez(
        tmp_path / "drive.npz",
        antenna=list("dcba"),
        cir=saying(np.array([[1.5, 2], [3, 4], [5, 6], [2000, 8]]), 4),
        mask=[[1, 1, 1, 1], [0, 1, 0, 0], [0, 0, 0, 0], [1, 1, 1, 1]],
        time_s=[1790000009.125, 1790000001, np.nan, 1790000005],
        device=["007", 'Wagen "ü", 2\n', "=1+1", "1e5"],
    )
    return write_model(tmp_path / "model.onnx", SITE), tmp_path / "drive.npz"


def test_one_row_a_snapshot_in_input_order(inputs, tmp_path, capsys):
    assert run_adapos(capsys, "locate", *inputs, "--out", tmp_path / "fixes.csv").error is None
    written = (tmp_path / "fixes.csv").read_bytes().decode()
    assert list(csv.reader(io.StringIO(written))) == [
        ["x", "y", "radius95", "status", "frame", "antennas_used", "time_s", "device"],
        ["1.5", "2.0", "0.5", "ok", "site", "4", "1790000009.125", "007"],
        ["3.0", "4.0", "1.0", "degraded", "site", "1", "1790000001.0", 'Wagen "ü", 2\n'],
        ["", "", "", "no_fix", "site", "0", "", "'=1+1"],
        ["2000.0", "8.0", "0.5", "unreliable", "site", "4", "1790000005.0", "1e5"],
    ]
    assert run_adapos(capsys, "locate", *inputs).out == written


def test_it_replaces_its_own_output_and_nothing_else(inputs, tmp_path, capsys):
    out = tmp_path / "survey.csv"
    out.write_text("x,y\n1,2\n")
    assert "--force" in run_adapos(capsys, "locate", *inputs, "--out", out).error
    assert out.read_text() == "x,y\n1,2\n"
    assert run_adapos(capsys, "locate", *inputs, "--out", out, "--force").error is None
    assert run_adapos(capsys, "locate", *inputs, "--out", out).error is None
    for path in inputs:
        assert "is an input" in run_adapos(capsys, "locate", *inputs, "--out", path, "--force").error


def test_wrong_files_are_named(inputs, tmp_path, capsys):
    model, recording = inputs
    assert "drive.npz: it is not an ONNX file" in run_adapos(capsys, "locate", recording, model).error
    assert "gone.npz: cannot read" in run_adapos(capsys, "locate", model, tmp_path / "gone.npz").error
    np.savez(recording, antenna=["z"], cir=np.ones((1, 1, 1), complex))
    assert "'z' is not in the site" in run_adapos(capsys, "locate", model, recording).error
