import json

import numpy as np
import pytest

from adapos import Recording, Site
from adapos_training.importers.dichasus_files import Spec
from tests.cli.averaging_model import run_adapos
from tests.training.importers.dichasus_writer import HEIGHT_M, simulate, spec, true_site

RECORDS = 24


@pytest.fixture(scope="module")
def drive():
    return simulate(RECORDS)


@pytest.fixture
def run(tmp_path, capsys):
    return lambda *arguments: run_adapos(capsys, "import", "dichasus", *arguments, "--out", tmp_path / "out")


@pytest.fixture
def load(tmp_path):
    out = tmp_path / "out"
    return lambda: Recording.load(out / "dichasus-cf02.npz", Site.load(out / "site.json"))


def assert_true_channels(recording, drive):
    """Each snapshot is a stretch of the true impulse responses that holds the first arrival, at tap 512."""
    cir = np.fft.fftshift(np.fft.ifft(np.fft.ifftshift(drive.cfr, -1)), -1)
    for imported, true in zip(recording.values, cir, strict=True):
        errors = [np.abs(imported - true[:, start : start + 80]).max() for start in range(490, 509)]
        assert min(errors) < 1e-4 * np.abs(true).max()


@pytest.mark.parametrize("vectors", [True, False], ids=["new spec", "old spec"])
def test_the_elements_hang_where_they_were_simulated(vectors):
    site, true = Spec.model_validate(spec(vectors=vectors)).site(80), true_site()
    np.testing.assert_allclose(site.positions_m, true.positions_m, atol=1e-5)
    described = [[(each.id, each.array, each.boresight_deg) for each in own.antennas] for own in (site, true)]
    assert described[0] == described[1]


def test_the_first_revision_is_sorted_and_calibrated(tmp_path, run, load, drive):
    ended = run(drive.write(tmp_path, order=np.random.default_rng(0).permutation(RECORDS)))
    recording = load()
    assert_true_channels(recording, drive)
    np.testing.assert_array_equal(recording.time_s, drive.time_s)
    np.testing.assert_array_equal(recording.position_m, drive.position_m[:, :2])
    assert recording.mask.all()
    assert recording.site.device_height_m == HEIGHT_M
    assert "Sorted" in ended.out
    assert ended.out.count("Warning") == ended.out.count("are few to train on") == 1


def test_the_window_follows_the_clock_of_the_second_revision(tmp_path, run, load, drive):
    clock_taps = np.linspace(-512, 511, RECORDS).round()
    assert run(drive.write(tmp_path, drive.stored(clock_taps))).error is None
    assert_true_channels(load(), drive)


def test_a_positive_sto_makes_an_antenna_earlier(tmp_path, run, load, drive):
    path = np.exp(-2j * np.pi * 3 * (np.arange(1024) - 512) / 1024)
    one = drive._replace(offsets={"cpo": [0.0] * 32, "sto": [0.0] * 31 + [2.0]})
    run(one.write(tmp_path, np.tile(np.roll(path, 512), (RECORDS, 32, 1)), order=slice(1)), "--taps", 13)
    assert np.abs(load().values[0]).argmax(1).tolist() == [5] * 31 + [3]


def test_garbage_costs_only_its_own_links(tmp_path, run, load, drive):
    csi, noise = drive.stored(), np.random.default_rng(0).standard_normal((32, 2048)).view(complex)
    csi[1], csi[2, 5], csi[3, 6, 9], csi[4, 7] = noise, 1e6 * noise[0], np.nan, 0
    path = drive.write(tmp_path, csi)
    path.write_bytes(path.read_bytes()[:-1000])
    out = run(path).out
    recording = load()
    assert recording.time_s.tolist() == np.delete(drive.time_s, [1, RECORDS - 1]).tolist()
    assert np.argwhere(~recording.mask).tolist() == [[1, 5], [2, 6], [3, 7]]
    assert np.isfinite(recording.values).all()
    for note in ("last 261,622 bytes", "Dropped 1 record", "Marked 3 link"):
        assert note in out


def test_a_signal_outside_the_window_is_reported(tmp_path, run, drive):
    csi = drive.stored()
    csi[:, :8] = drive.stored(200)[:, :8]
    assert f"{8 * RECORDS} link(s) peak outside the window" in run(drive.write(tmp_path, csi)).out


def test_the_other_sign_of_phase_is_reported(tmp_path, run, drive):
    out = run(drive._replace(cfr=drive.cfr.conj()).write(tmp_path)).out
    assert "echoes come before" in out
    assert "mirror image" in out


def test_a_mirrored_array_is_reported(tmp_path, run, drive):
    path, wrong = drive.write(tmp_path), spec()
    wrong["antennas"][1]["assignments"] = [row[::-1] for row in wrong["antennas"][1]["assignments"]]
    (tmp_path / "spec.json").write_text(json.dumps(wrong))
    assert "The elements of 'B' are listed the wrong way round" in run(path).out


def test_offsets_are_left_out_only_on_request(tmp_path, run, drive):
    path = drive.write(tmp_path)
    (tmp_path / "reftx-offsets-dichasus-cf02.json").unlink()
    assert "there is no reftx-offsets-dichasus-cf02.json" in run(path).error
    assert "do not point at the labels" in run(path, "--no-offsets").out


def test_a_folder_or_all_its_files_may_be_named_and_added_to(tmp_path, run, drive):
    drive.write(tmp_path / "first", order=slice(2))
    higher = drive._replace(position_m=drive.position_m + 0.02)
    higher.write(tmp_path / "second", name="dichasus-cf03", order=slice(2))
    assert run(tmp_path / "first").error is None
    assert run(*(tmp_path / "second").iterdir()).error is None
    names = sorted(path.name for path in (tmp_path / "out").iterdir())
    assert names == ["dichasus-cf02.npz", "dichasus-cf03.npz", "site.json"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("spec.json", "<html>", "spec.json is not valid JSON"),
        ("spec.json", {"frequency": 1e9}, "bandwidth: Field required"),
        ("spec.json", spec() | {"antennas": spec()["antennas"][:2]}, "each number from 0 to 15 once"),
        ("reftx-offsets-dichasus-cf02.json", {"cpo": [0], "sto": [0]}, "expected 32 values"),
        ("dichasus-cf02.tfrecords", "<html>", "cf02.tfrecords: it is not a TFRecord"),
    ],
)
def test_a_wrong_file_is_named_and_nothing_is_written(tmp_path, run, drive, name, content, cause):
    path = drive.write(tmp_path, drive.cfr, order=slice(1))
    (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
    assert cause in run(path).error
    assert not (tmp_path / "out").exists()
