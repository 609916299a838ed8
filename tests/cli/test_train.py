"""From a simulated recording to a model file, and what plain ONNX Runtime makes of it."""

import json
import sys

import numpy as np
import onnxruntime
import pytest
import torch

from adapos import AdaPosError, Locator, Recording
from adapos.arrays import as_pairs
from adapos.simulator import TEST_DRIVE, Setup, record
from adapos_cli.train import train
from adapos_export.verify import verify
from adapos_training.checkpoint import Checkpoint
from adapos_training.default import DEFAULT
from tests.cli.averaging_model import run_adapos

SETUP = Setup(width_m=12, depth_m=9, arrays=4, elements=2, taps=24)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A model trained with no labels. Its recording's are Python objects, so reading them would fail."""
    folder = tmp_path_factory.mktemp("site")
    SETUP.site.save(folder / "site.json")
    record(SETUP, 1500).save(folder / "train.npz")
    np.savez(folder / "train.npz", **dict(np.load(folder / "train.npz"), position_m=np.array([None])))
    record(SETUP, 500, drive=TEST_DRIVE).save(folder / "test.npz")
    train(
        [folder / "train.npz"],
        site=folder / "site.json",
        out=folder / "model.onnx",
        no_labels=True,
        steps=300,
        width=48,
    )
    return folder


def test_it_answers_in_true_metres_and_its_radius_widens_as_antennas_go(folder, capsys):
    figures = json.loads(
        run_adapos(capsys, "evaluate", folder / "model.onnx", folder / "test.npz", "--json").out
    )
    everyone, two = figures["by_antennas"]["8"], figures["by_antennas"]["2"]
    assert figures["unit"] == "true metres"
    assert everyone["mean"] < 0.8
    assert two["median_radius95"] > 1.5 * everyone["median_radius95"]
    assert min(everyone["within_radius95"], two["within_radius95"]) > 0.8


def test_plain_onnx_runtime_gives_the_locators_answers(folder):
    session, locator = onnxruntime.InferenceSession(folder / "model.onnx"), Locator(folder / "model.onnx")
    drive = Recording.load(folder / "test.npz", SETUP.site)[:40]
    drive.mask[0] = False
    inputs = {"cir": as_pairs(drive.values), "antenna": drive.links().antenna}
    assert [each.shape[:2] for each in session.get_inputs()] == [["batch", "links"]] * 2
    np.testing.assert_allclose(
        session.run(["position"], inputs)[0], locator.locate_recording(drive).position, atol=1e-3
    )


def test_the_file_holds_no_path_of_the_machine_that_trained_it(folder):
    content = (folder / "model.onnx").read_bytes()
    assert sys.prefix.encode() not in content
    assert b".py" not in content


def test_the_checkpoint_exports_to_the_same_file(folder, capsys):
    assert (
        run_adapos(capsys, "export", folder / "model.checkpoint", "--out", folder / "again.onnx").error
        is None
    )
    assert (folder / "again.onnx").read_bytes() == (folder / "model.onnx").read_bytes()


def test_verification_notices_other_weights(folder):
    checkpoint = Checkpoint.load(folder / "model.checkpoint")
    model = checkpoint.model(DEFAULT)
    with torch.no_grad():
        model.network.head.output_shift.bias += 1
    with pytest.raises(AdaPosError, match="disagree on position"):
        verify((folder / "model.onnx").read_bytes(), model, checkpoint.probe)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--preset", "best"], "not one of default, paper"),
        (["--minutes", "0"], "minutes: expected a number above 0"),
        (["--dropout", "some"], "--dropout: expected a number"),
        (["--dropout", "5", "--dropout-unit", "arrays"], "the site has 4"),
        (["--width", "30"], "not a multiple"),
    ],
)
def test_a_wrong_option_is_named_and_nothing_is_written(folder, tmp_path, capsys, options, cause):
    arguments = folder / "test.npz", "--site", folder / "site.json", "--out", tmp_path / "model.onnx"
    assert cause in run_adapos(capsys, "train", *arguments, *options).error
    assert not list(tmp_path.iterdir())


def test_an_input_is_never_overwritten(folder, capsys):
    arguments = folder / "test.npz", "--site", folder / "site.json", "--out", folder / "test.npz"
    assert "is an input" in run_adapos(capsys, "train", *arguments).error
