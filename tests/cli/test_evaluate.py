import json
import re
import subprocess
import sys
from html import escape

import numpy as np
import pytest

from adapos import Recording, Site
from tests.cli.averaging_model import run_adapos, saying, write_model

ODD_NAME = "<b>$x_{ & {{7}}"


def write_inputs(folder, frame="site", antennas=4, snapshots=400, gain=1.0, **changes):
    """Each link says the true position with such noise that the model's radius95 is right."""
    rng = np.random.default_rng(0)
    listed = [{"id": f"a{n}", "array": ODD_NAME if n < 2 else None} for n in range(antennas)]
    site = Site(carrier_hz=1e9, bandwidth_hz=1e8, taps=1, antennas=listed)
    truth_m = rng.uniform(10, 50, (snapshots, 2))
    noise = rng.normal(0, 1 / 2.448, (snapshots, antennas, 1, 2)) @ [1, 1j]
    fields = {"values": gain * (saying(truth_m, antennas) + noise), "position_m": truth_m}
    fields |= {"mask": np.ones((snapshots, antennas), bool)} | changes
    Recording(site, **fields).save(folder / "test.npz")
    return write_model(folder / "model.onnx", site, frame), folder / "test.npz"


def evaluate(capsys, *arguments):
    ended = run_adapos(capsys, "evaluate", *arguments, "--json")
    assert ended.error is None
    return json.loads(ended.out, parse_constant=pytest.fail)


def test_the_figures_match_the_rayleigh_distribution(tmp_path, capsys):
    found = evaluate(capsys, *write_inputs(tmp_path, snapshots=1000))
    assert (found["frame"], found["unit"], found["affine_fit"]) == ("site", "true metres", False)
    assert list(found["by_antennas"]) == ["1", "2", "3", "4"]
    for count, row in found["by_antennas"].items():
        radius_m = int(count) ** -0.5
        assert row["mean"] == pytest.approx(radius_m / 2.448 * (np.pi / 2) ** 0.5, rel=0.05)
        assert row["median_radius95"] == pytest.approx(radius_m)
        assert row["within_radius95"] == pytest.approx(0.95, abs=0.02)
        assert row["unreliable"] == row["no_fix"] == 0
    assert found["by_arrays"]["3"] == found["all"]
    assert found["array_down"][ODD_NAME]["mean"] > 1.1 * found["array_down"]["a2"]["mean"]
    assert found["chart"]["continuity"] > 0.99


def test_a_chart_is_always_fitted_and_a_site_model_on_request(tmp_path, capsys):
    inputs = write_inputs(tmp_path, gain=2j)
    assert evaluate(capsys, *inputs)["all"]["mean"] > 10
    assert "in true metres" in run_adapos(capsys, "evaluate", *inputs).out
    fitted = evaluate(capsys, *inputs, "--affine")
    assert fitted["all"]["mean"] < 0.3
    assert fitted["all"]["median_radius95"] == pytest.approx(0.25, rel=0.01)
    inputs = write_inputs(tmp_path, "chart", gain=2j)
    assert evaluate(capsys, *inputs)["by_antennas"] == fitted["by_antennas"]
    table = run_adapos(capsys, "evaluate", *inputs).out
    assert "after an affine fit" in table
    assert re.search(rf"^2 +{fitted['by_antennas']['2']['mean']:.3f} ", table, re.MULTILINE)


def test_counts_can_be_chosen_and_keep_their_subsets(tmp_path, capsys):
    inputs = write_inputs(tmp_path)
    chosen = evaluate(capsys, *inputs, "--antennas", "2", "--arrays", "none", "--no-array-down")
    assert chosen["by_antennas"] == {"2": evaluate(capsys, *inputs)["by_antennas"]["2"]}
    assert chosen["by_arrays"] == chosen["array_down"] == {}
    assert evaluate(capsys, *inputs, "--seed", 1)["by_antennas"]["2"] != chosen["by_antennas"]["2"]


def test_a_large_site_gets_a_few_counts_on_a_sample(tmp_path, capsys):
    found = evaluate(capsys, *write_inputs(tmp_path, antennas=400))
    assert (len(found["by_antennas"]), found["array_down"]) == (18, {})
    assert (found["all"]["snapshots"], found["recorded_snapshots"]) == (320, 400)


@pytest.mark.parametrize(("frame", "unit"), [("site", "true metres"), ("chart", "after an affine fit")])
def test_the_report_stands_alone_and_shows_ids_as_text(tmp_path, capsys, frame, unit):
    found = evaluate(capsys, *write_inputs(tmp_path, frame), "--report", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert [address[:5] for address in re.findall(r'(?:src|href)="(.*?)"', page)] == ["data:"] * 6
    assert unit in page
    assert f"{found['by_antennas']['3']['mean']:.3f}" in page
    assert escape(ODD_NAME) in page
    assert ODD_NAME not in page


@pytest.mark.parametrize(
    "odd", [{"snapshots": 1}, {"mask": np.zeros((400, 4), bool)}], ids=["one snapshot", "no fix at all"]
)
def test_a_report_of_next_to_nothing_replaces_an_earlier_one(tmp_path, capsys, odd):
    report = tmp_path / "report.html"
    report.write_text("<!doctype html>my own page")
    inputs = write_inputs(tmp_path, **odd)
    assert "--force" in run_adapos(capsys, "evaluate", *inputs, "--report", report).error
    report.write_text('<!doctype html><meta name="generator" content="adapos evaluate">')
    assert run_adapos(capsys, "evaluate", *inputs, "--report", report).error is None
    assert "By antenna count" in report.read_text("utf-8")
    assert report.read_text("utf-8").startswith(
        '<!doctype html><meta name="generator" content="adapos evaluate">'
    )


def test_only_the_report_needs_the_train_extra(tmp_path):
    plain = (
        "import sys; sys.modules.update(dict.fromkeys(['torch', 'scipy', 'onnx', 'matplotlib', 'jinja2']))"
    )
    command = [sys.executable, "-c", f"{plain}; from adapos_cli.main import main; main()", "evaluate"]
    command += write_inputs(tmp_path)
    assert "true metres" in subprocess.check_output(command, text=True)
    ended = subprocess.run([*command, "--report", tmp_path / "report.html"], text=True, capture_output=True)
    assert "train extra" in ended.stderr
    assert (ended.returncode, ended.stdout) == (1, "")


@pytest.mark.parametrize(
    ("changes", "options", "cause"),
    [
        ({"position_m": None}, [], "no true positions"),
        ({}, ["--antennas", "2,9"], "from 1 to the site's 4, got 9"),
        ({}, ["--arrays", "some"], "--arrays: expected counts"),
    ],
)
def test_mistakes_are_named(tmp_path, capsys, changes, options, cause):
    assert cause in run_adapos(capsys, "evaluate", *write_inputs(tmp_path, **changes), *options).error
