import h5py
import numpy as np
import pytest

from adapos import Recording, Site
from adapos.simulator import Setup, record
from adapos.site import LIGHT_M_S
from adapos.taps import TapWindow
from tests.cli.averaging_model import run_adapos

SETUP = Setup(arrays=6, elements=1, taps=128, bandwidth_hz=122.88e6, delays=True, lost=0.1)
IDS = np.array([f"B{number}9100000000" for number in range(6)])


@pytest.fixture(scope="module")
def true():
    return record(SETUP, 60, start_s=1.6e9)


@pytest.fixture
def rows(true):
    """One row a link, shuffled. Each has a time of its own, and stores the arrival's place in its taps."""
    rng = np.random.default_rng(0)
    burst, anchor = rng.permutation(np.argwhere(true.mask)).T
    cir = true.values[burst, anchor].astype(complex)
    offset_s = np.abs(cir).argmax(1) * true.site.tap_s
    return {
        "A_ID": IDS.astype("S")[anchor],
        "B_ID": 900 - burst,
        "CIR_R": cir.real,
        "CIR_I": cir.imag,
        "TD": true.delay_s[burst, anchor] + offset_s,
        "TD_OFFSET": offset_s,
        "POS_X": true.position_m[burst, 0],
        "POS_Y": true.position_m[burst, 1],
        "TIME_STAMP": true.time_s[burst] + 0.002 * anchor,
    }


@pytest.fixture
def run(tmp_path, capsys):
    def run(rows, *options, name="5G_training_data.hdf5"):
        with h5py.File(tmp_path / name, "w") as file:
            file.update(rows)
        return run_adapos(capsys, "import", "fraunhofer", tmp_path / name, "--out", tmp_path, *options)

    return run


@pytest.fixture
def load(tmp_path):
    return lambda name="train.npz": Recording.load(tmp_path / name, Site.load(tmp_path / "site.json"))


def test_rows_become_snapshots_that_keep_their_missing_links(run, load, rows, true):
    assert f"Kept {(~true.mask.all(1)).sum()} snapshot(s) that lack" in run(rows).out
    recording = load()
    assert recording.site.ids == tuple(IDS)
    assert (recording.site.bandwidth_hz, recording.site.tap_s) == (100e6, pytest.approx(8.138020833e-9))
    np.testing.assert_array_equal(recording.mask, true.mask)
    np.testing.assert_array_equal(recording.values, true.values)
    np.testing.assert_allclose(recording.position_m, true.position_m)
    np.testing.assert_allclose(recording.time_s, true.time_s, rtol=0, atol=0.011)


def test_arrivals_on_the_shared_axis_differ_as_the_distances_do(run, load, rows, true):
    run(rows)
    recording = load()
    window = TapWindow.covering(recording.site, recording.delay_s, recording.mask)
    size = np.abs(window.prepare(recording.links()).cir)
    arrival_m = (size > 0.4 * size.max(2, keepdims=True)).argmax(2) * recording.site.tap_s * LIGHT_M_S
    distance_m = np.linalg.norm(true.position_m[:, None] - true.site.positions_m[:, :2], axis=2)
    excess_m = np.where(true.mask, arrival_m - distance_m, np.nan)
    assert np.nanmedian(np.abs(excess_m - np.nanmedian(excess_m, 1, keepdims=True))) < 1


def test_numbers_as_ids_columns_and_a_burst_counter_that_starts_again(run, load, rows, true):
    rows["A_ID"] = np.searchsorted(IDS.astype("S"), rows["A_ID"]).astype(float)[:, None]
    rows["B_ID"] %= 40
    run(rows)
    assert load().site.ids == tuple("012345")
    np.testing.assert_array_equal(load().values, true.values)


def test_faulty_rows_are_counted(run, load, rows, true):
    rows = {key: np.concatenate([column, column[:2]]) for key, column in rows.items()}
    rows["TD"][5], rows["TD_OFFSET"][6], rows["POS_X"][7] = np.nan, -7e-8, np.nan
    out = run(rows).out
    assert load().mask.sum() == true.mask.sum() - 1
    np.testing.assert_allclose(load().position_m, true.position_m)
    for note in ("2 row(s) that repeat", "1 row(s) without a TD", "1 link(s) whose TD_OFFSET"):
        assert note in out


def test_the_radio_is_never_guessed(run, load, rows):
    rows |= {key: rows[key][:, :50] for key in ("CIR_R", "CIR_I")}
    assert "--radio" in run(rows, name="mine.h5").error
    assert run(rows, "--radio", "UWB", name="mine.h5").error is None
    assert (load("mine.npz").site.tap_s, load("mine.npz").site.taps) == (1e-9, 50)


def test_anchors_get_their_positions_by_id(tmp_path, run, load, rows):
    table = tmp_path / "anchors.csv"
    table.write_text("anchor,x,y,z\n" + "".join(f"{IDS[row]},{row},0,3\n" for row in range(5, 0, -1)))
    assert f"no row for '{IDS[0]}'" in run(rows, "--antennas", table).error
    table.write_text(table.read_text() + f"{IDS[0]},0,0,3\n")
    run(rows, "--antennas", table)
    assert load().site.positions_m[:, 0].tolist() == [0, 1, 2, 3, 4, 5]


def test_a_wrong_file_is_explained(tmp_path, capsys, run, rows):
    assert "TD: expected one value for each" in run(rows | {"TD": rows["TD"][1:]}).error
    assert "it has no A_ID" in run({"CIR_R": rows["CIR_R"]}).error
    (tmp_path / "5G_dataset.zip").write_bytes(b"PK\3\4")
    ended = run_adapos(capsys, "import", "fraunhofer", tmp_path / "5G_dataset.zip", "--out", tmp_path)
    assert "still zipped" in ended.error
