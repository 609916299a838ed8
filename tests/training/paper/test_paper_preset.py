from dataclasses import replace

import numpy as np
import pytest
import torch

from adapos import Locator
from adapos.scoring import score
from adapos.simulator import TEST_DRIVE, Setup, record
from adapos_export import export
from adapos_training.fit import fit
from adapos_training.paper import PAPER, adamw
from adapos_training.paper.centring import Centring
from adapos_training.predictor import predictor
from adapos_training.snapshots import Snapshots
from adapos_training.survey import draw_blueprint

SETUP = Setup(width_m=20, depth_m=14, elements=1, taps=24)
SMALL = replace(
    PAPER.resized(width=32, layers=1),
    steps=lambda _: 300,
    batch=32,
    optimisers=lambda network: adamw(network, 4e-3),
)


def untrained(setup):
    snapshots = Snapshots.of(record(setup, 60))
    torch.manual_seed(0)
    network = SMALL.network(draw_blueprint(snapshots, None)).eval()
    return lambda *inputs: network(*inputs).position.detach(), *snapshots.inputs(np.arange(5))


def test_the_transformer_has_the_published_sizes():
    network = PAPER.network
    assert (network.width, network.heads, network.feed_forward, network.layers) == (256, 8, 1024, 3)


@pytest.mark.parametrize("taps", [1, 7, 32, 200])
@pytest.mark.parametrize("shared_clock", [True, False])
def test_order_gain_padding_and_batch_do_not_change_an_answer(taps, shared_clock):
    locate, cir, antenna = untrained(Setup(arrays=2, elements=2, taps=taps, shared_clock=shared_clock))
    expected = locate(cir, antenna)
    padded = torch.cat([cir, torch.full_like(cir, 1e9)], 1), torch.cat([antenna, antenna * 0 - 1], 1)
    for inputs in ((cir.flip(1), antenna.flip(1)), (cir * 1e6, antenna), (cir * 1e-6, antenna), padded):
        torch.testing.assert_close(locate(*inputs), expected, atol=1e-4, rtol=0)
    torch.testing.assert_close(locate(cir[:1], antenna[:1]), expected[:1], atol=1e-4, rtol=0)


@pytest.mark.parametrize(("shared_clock", "peaks"), [(True, [3, 5]), (False, [4, 4])])
def test_centring_keeps_differences_in_arrival_only_on_a_shared_clock(shared_clock, peaks):
    cir = torch.zeros(1, 2, 16, 2)
    cir[0, 0, 9, 0] = cir[0, 1, 11, 1] = 5.0
    centred = torch.complex(*Centring(Setup(shared_clock=shared_clock).site, 16)(cir))
    torch.testing.assert_close(centred[0].abs(), torch.eye(16)[peaks], atol=1e-4, rtol=0)


def test_learns_a_chart_that_the_exported_file_repeats(tmp_path):
    checkpoint = fit(record(SETUP, 2500), SMALL)
    export(checkpoint, SMALL, tmp_path / "paper.onnx")
    test = record(SETUP, 600, drive=TEST_DRIVE)
    in_torch, in_onnx = (
        score(predict, test, affine=True, antenna_counts=[2], array_counts=(), array_down=False)
        for predict in (predictor(checkpoint, SMALL), Locator(tmp_path / "paper.onnx").locate_recording)
    )
    guessing_m = np.linalg.norm(test.position_m - test.position_m.mean(0), axis=1).mean()
    assert checkpoint.info.frame == "chart"
    assert in_onnx.whole.figures.mean < guessing_m / 2
    assert in_torch.by_antennas[2].mean == pytest.approx(in_onnx.by_antennas[2].mean, rel=1e-3)


def test_labels_and_antenna_positions_change_no_weight():
    recording, brief = record(SETUP, 100), replace(SMALL, steps=lambda _: 2)
    nowhere = tuple(antenna.model_copy(update={"position_m": None}) for antenna in SETUP.site.antennas)
    site = type(SETUP.site)(**{**SETUP.site.model_dump(), "antennas": nowhere})
    blind = replace(recording, site=site, position_m=None)
    torch.testing.assert_close(fit(recording, brief).weights, fit(blind, brief).weights, atol=0, rtol=0)
