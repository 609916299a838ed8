"""The teacher on a simulated site, scored against the truth that it is never shown."""

from dataclasses import replace

import numpy as np
import pytest

from adapos import InputError, Site
from adapos.scoring import Affine
from adapos.simulator import Setup, record
from adapos.taps import delay
from adapos_training.snapshots import Snapshots
from adapos_training.teacher import place
from adapos_training.teacher.tracks import Tracks

TRUTH = Snapshots.of(record(Setup(width_m=12, depth_m=9, taps=24), 1500, devices=2))
SITE = TRUTH.site
DELAY_NS = np.array([35.0, 90.0, 0.0, 60.0])


def given(labels=0, positions_m=SITE.positions_m, snapshots=TRUTH, **site):
    """What the teacher is shown. `positions_m` may be None."""
    antennas = [
        antenna.model_copy(update={"position_m": None if positions_m is None else tuple(positions_m[index])})
        for index, antenna in enumerate(SITE.antennas)
    ]
    window = replace(
        TRUTH.window, site=Site.model_validate(SITE.model_dump() | {"antennas": antennas} | site)
    )
    label_m = np.full_like(snapshots.label_m, np.nan)
    label_m[snapshots.sample(labels)] = snapshots.label_m[snapshots.sample(labels)]
    return replace(snapshots, window=window, label_m=label_m)


def uncalibrated():
    """With a fixed delay for each array, and a fixed phase for each antenna."""
    turn = np.exp(2j * np.pi * np.random.default_rng(0).random((len(SITE.ids), 1)))
    cir = delay(TRUTH.cir, DELAY_NS[SITE.array_of] * 1e-9 / SITE.tap_s, SITE.taps) * turn
    return replace(TRUTH, cir=cir.astype(np.complex64))


def placed(snapshots):
    return place(snapshots, np.random.default_rng(0))


def error_m(places):
    return np.linalg.norm(places - TRUTH.label_m, axis=1).mean()


@pytest.fixture(scope="module")
def tracks():
    return Tracks.of(given(), np.random.default_rng(0))


@pytest.fixture
def known_tracks(tracks, monkeypatch):
    """Tracks depend on neither labels nor antenna positions, so they are found once."""
    monkeypatch.setattr(Tracks, "of", lambda *_: tracks)


@pytest.mark.usefixtures("known_tracks")
class TestWithTime:
    @pytest.mark.parametrize("height_m", [1.0, None])
    def test_antenna_positions_give_true_metres(self, height_m, caplog):
        placement = placed(given(device_height_m=height_m))
        assert (placement.frame, placement.learned_from) == ("site", ("geometry", "time"))
        assert error_m(placement.places) < 0.3
        assert "offset_play" not in placement.checks
        assert not [entry for entry in caplog.records if entry.levelname == "WARNING"]

    def test_uncalibrated_radios_are_estimated(self):
        placement = placed(given(snapshots=uncalibrated()))
        assert placement.frame == "site"
        assert error_m(placement.places) < 0.3
        assert placement.checks["delay_spread_ns"] == pytest.approx(np.ptp(DELAY_NS), abs=2)

    def test_offsets_that_three_antennas_cannot_settle_give_a_chart(self, caplog):
        snapshots = given(snapshots=uncalibrated())
        three = np.isin(np.arange(len(SITE.ids)), [0, 4, 8])
        assert placed(replace(snapshots, mask=snapshots.mask & three)).frame == "chart"
        assert "delays or phases of their own" in caplog.text

    def test_feet_are_not_taken_for_offsets(self, caplog):
        centres_m = np.repeat(SITE.positions_m.reshape(4, 4, 3).mean(1), 4, axis=0)
        assert placed(given(positions_m=SITE.positions_m + 2.28 * centres_m)).frame == "chart"
        assert "Give them in metres" in caplog.text

    def test_magnitudes_alone_give_true_metres(self):
        magnitudes = replace(TRUTH, cir=np.abs(TRUTH.cir).astype(np.complex64))
        placement = placed(given(snapshots=magnitudes, phase=False))
        assert (placement.frame, placement.sight_height_m) == ("site", None)
        assert error_m(placement.places) < 0.6

    def test_time_alone_gives_a_chart(self):
        placement = placed(given(positions_m=None))
        assert placement.frame == "chart"
        assert error_m(Affine.fit(placement.places, TRUTH.label_m)(placement.places)) < 0.4

    def test_a_few_labels_give_true_metres_even_if_one_is_mistyped(self, caplog):
        snapshots = given(labels=20, positions_m=None)
        snapshots.label_m[0, 0] = 120.0
        placement = placed(snapshots)
        assert placement.frame == "site"
        assert error_m(placement.places) < 0.4
        assert "x = 120" in caplog.text

    def test_two_labels_do_not(self):
        with pytest.raises(InputError, match="labels do not fix a frame"):
            placed(given(labels=2, positions_m=None))

    def test_labels_in_other_coordinates_win_over_the_antennas(self, caplog):
        snapshots = given(labels=20)
        assert error_m(placed(replace(snapshots, label_m=snapshots.label_m + 100)).places - 100) < 0.4
        assert "same coordinates" in caplog.text

    def test_a_mirrored_array_is_named_and_turned_round(self, caplog):
        positions_m = SITE.positions_m.copy()
        positions_m[4:8] = positions_m[7:3:-1]
        assert error_m(placed(given(positions_m=positions_m)).places) < 0.3
        assert f"array {SITE.array_names[1]!r} is mirrored" in caplog.text

    def test_a_misplaced_array_is_named_and_left_out(self, caplog):
        positions_m = SITE.positions_m + np.outer(SITE.array_of == 2, [2.0, -1.5, 0])
        assert error_m(placed(given(positions_m=positions_m)).places) < 0.4
        assert f"array {SITE.array_names[2]!r} seems to hang" in caplog.text

    def test_positions_that_fit_nothing_never_give_the_site_frame(self, caplog):
        swapped = SITE.positions_m[np.r_[4:8, 0:4, 8:16]]
        assert placed(given(positions_m=swapped)).frame == "chart"
        assert "positions are not used" in caplog.text


def test_antenna_positions_need_no_time_stamps():
    timeless = replace(given(), time_s=np.full(len(TRUTH), np.nan), track=np.arange(len(TRUTH)))
    placement = placed(timeless)
    assert placement.learned_from == ("geometry",)
    assert error_m(placement.places) < 0.6


def test_a_folded_chart_shows_in_the_checks(tracks):
    chart = tracks.chart(np.random.default_rng(0))
    assert tracks.checks(chart)["folded"] < 0.05
    assert tracks.checks(np.abs(chart))["folded"] > 0.1


def test_time_stamps_in_the_wrong_order_are_refused():
    order = np.random.default_rng(0).permutation(len(TRUTH))
    with pytest.raises(InputError, match="no device moving smoothly"):
        placed(replace(given(positions_m=None), cir=TRUTH.cir[order], mask=TRUTH.mask[order]))


def test_a_parked_device_is_refused():
    parked = Snapshots.of(record(Setup(width_m=12, depth_m=9, taps=24, speed_m_s=1e-9), 500))
    with pytest.raises(InputError, match="no device moving smoothly"):
        placed(given(snapshots=parked, positions_m=None))
    with pytest.raises(InputError, match="too little to learn from"):
        placed(given(snapshots=parked))
