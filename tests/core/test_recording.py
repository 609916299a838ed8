import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adapos import InputError, Recording, Site
from adapos.arrays import as_complex, as_pairs

IDS = ["a", "b", "ü"]
SITE = Site(carrier_hz=1e9, bandwidth_hz=1e8, taps=4, antennas=[{"id": name} for name in IDS])
VALUES = np.arange(1, 61).reshape(5, 3, 4) * (1 + 2j)


def write(path, **changes):
    arrays = {"antenna": IDS, "cir": VALUES} | changes
    np.savez(path, **{key: value for key, value in arrays.items() if value is not None})
    return path


@pytest.fixture
def load(tmp_path):
    return lambda **changes: Recording.load(write(tmp_path / "drive.npz", **changes), SITE)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(order=st.permutations(range(3)), count=st.integers(1, 3), seed=st.integers(0, 999))
def test_any_subset_in_any_order_lands_in_the_site_order(order, count, seed):
    rng, listed = np.random.default_rng(seed), order[:count]
    mask, delay_s = rng.random((5, count)) < 0.7, rng.random((5, count))
    arrays = {"antenna": np.array(IDS)[listed], "cir": VALUES[:, listed], "mask": mask, "delay_s": delay_s}
    recording = Recording.from_arrays(SITE, arrays)
    for column, antenna in enumerate(listed):
        np.testing.assert_array_equal(recording.values[:, antenna], VALUES[:, antenna])
        np.testing.assert_array_equal(recording.mask[:, antenna], mask[:, column])
        np.testing.assert_array_equal(recording.delay_s[:, antenna], delay_s[:, column])
    assert recording.mask.sum() == mask.sum()


@pytest.mark.parametrize("dtype", ["i1", "u2", "i8", "f2", "f4", ">f8", "c8", ">c16"])
def test_any_numeric_type(load, dtype):
    array = VALUES if "c" in dtype else np.stack([VALUES.real, VALUES.imag], -1)
    values = load(cir=np.asfortranarray(array.astype(dtype))).values
    assert values.dtype == np.complex64
    np.testing.assert_array_equal(values, VALUES)


@pytest.mark.parametrize("gain", [1e-200, 1e-44, 1e40, 1e200])
def test_any_scale(load, gain):
    values = load(cir=VALUES * gain).values
    np.testing.assert_allclose(values / values[0, 0, 0].real, VALUES, rtol=1e-6)


def test_one_wild_link_leaves_the_others_alone(load):
    wild = VALUES.copy()
    wild[0, 0] = 1e300
    np.testing.assert_array_equal(load(cir=wild).values[1:], VALUES[1:])


def test_pairs_and_complex_numbers_share_memory():
    values = VALUES.astype(np.complex64)
    np.testing.assert_array_equal(as_pairs(values), np.stack([VALUES.real, VALUES.imag], -1))
    np.testing.assert_array_equal(as_complex(as_pairs(values)), values)
    assert np.shares_memory(as_complex(as_pairs(values)), values)


def test_optional_keys_as_other_tools_write_them(load):
    position_m = np.array([[1, 2, 9], [np.nan, 2, 9], [np.inf, 2, 9], [3, 4, np.nan], [5, 6, 9]])
    recording = load(
        antenna=[name.encode() for name in IDS],
        mask=np.eye(5, 3),
        time_s=[3, 1, np.inf, 2, 0],
        device=[7, 7, 8, 8, 8],
        position_m=position_m,
    )
    np.testing.assert_array_equal(recording.mask, np.eye(5, 3, dtype=bool))
    np.testing.assert_array_equal(recording.time_s, [3, 1, np.nan, 2, 0])
    assert recording.device.tolist() == ["7", "7", "8", "8", "8"]
    assert recording.labelled.tolist() == [True, False, False, True, True]
    assert recording.position_m[recording.labelled].tolist() == [[1, 2], [3, 4], [5, 6]]


def test_saving_and_slicing_keep_every_field(load, tmp_path):
    fields = {
        "mask": np.eye(5, 3, dtype=bool),
        "time_s": 1.79e9 + np.arange(5) / 8,
        "device": np.array(["007", "ü", "", "x", "x"]),
        "position_m": np.arange(10.0).reshape(5, 2),
        "delay_s": np.arange(15).reshape(5, 3) * 1e-9,
    }
    load(**fields)[1:4].save(tmp_path / "again.npz")
    again = Recording.load(tmp_path / "again.npz", SITE)
    for key, value in (fields | {"values": VALUES}).items():
        np.testing.assert_array_equal(getattr(again, key), value[1:4])


def test_links_pad_what_is_masked_or_not_kept(load):
    links = load(mask=np.tile([True, True, False], (5, 1))).links(np.tile([False, True, True], (5, 1)))
    assert links.antenna.tolist() == [[-1, 1, -1]] * 5


def test_without_labels_positions_are_never_read(tmp_path):
    path = write(tmp_path / "drive.npz", position_m=np.array([object()]))
    recording = Recording.load(path, SITE, labels=False)
    assert recording.position_m is None
    assert not recording.labelled.any()


def test_a_folder_is_read_in_counting_order_and_absent_keys_are_filled(tmp_path):
    write(tmp_path / "part-10.npz", cir=VALUES[3:], device=["x", "x"], time_s=[1.0, 2.0])
    write(tmp_path / "part-2.npz", cir=VALUES[:3], position_m=np.ones((3, 2)))
    (tmp_path / "._part-2.npz").write_text("left by macOS")
    (tmp_path / "site.json").write_text("{}")
    recording = Recording.load(tmp_path, SITE)
    np.testing.assert_array_equal(recording.values, VALUES)
    np.testing.assert_array_equal(recording.time_s, [np.nan] * 3 + [1, 2])
    assert recording.device.tolist() == ["", "", "", "x", "x"]
    assert recording.labelled.tolist() == [True] * 3 + [False] * 2


@pytest.mark.parametrize(
    ("first_s", "second_s", "second_device"),
    [(0, 0, "agv#2"), (0, 5, "agv"), (0, 3.9, "agv"), (1.79e9, 1.79e9, "agv")],
)
def test_drives_that_each_count_from_zero_are_kept_apart(tmp_path, first_s, second_s, second_device):
    paths = [
        write(tmp_path / f"{number}.npz", time_s=start_s + np.arange(5), device=["agv"] * 5)
        for number, start_s in enumerate((first_s, second_s))
    ]
    assert Recording.load(paths, SITE).device.tolist() == ["agv"] * 5 + [second_device] * 5


def test_wrong_folders(tmp_path):
    with pytest.raises(InputError, match=r"holds no \.npz"):
        Recording.load(tmp_path, SITE)
    write(tmp_path / "train.npz")
    write(tmp_path / "test.npz")
    with pytest.raises(InputError, match=r"both train\.npz and test\.npz"):
        Recording.load(tmp_path, SITE)


def test_parts_must_share_a_domain(tmp_path):
    site = Site.model_validate(SITE.model_dump() | {"subcarriers_hz": [-2e7, -1e7, 1e7, 2e7]})
    paths = [write(tmp_path / "1.npz"), write(tmp_path / "2.npz", cir=None, cfr=VALUES)]
    with pytest.raises(InputError, match="some recordings hold cir and some cfr"):
        Recording.load(paths, site)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"positions": np.ones((5, 2))}, "unknown key 'positions'"),
        ({"antenna": None}, "'antenna' is missing"),
        ({"antenna": ["a", "b", "c"]}, "'c' is not in the site"),
        ({"antenna": ["a", "b", "a"]}, "'a' is listed twice"),
        ({"antenna": np.array(IDS, object)}, "antenna: it holds Python objects"),
        ({"antenna": np.array([], str), "cir": VALUES[:, :0]}, "no antennas"),
        ({"cfr": VALUES}, "exactly one"),
        ({"cir": None, "cfr": VALUES}, "needs subcarriers_hz"),
        ({"cir": VALUES.swapaxes(1, 2)}, r"expected complex \[N, 3, 4\].*\[5, 4, 3\]"),
        ({"cir": VALUES.real}, r"got float64 \[5, 3, 4\]"),
        ({"cir": VALUES[:0]}, "no snapshots"),
        ({"mask": np.ones((3, 5), bool)}, r"mask: expected the shape \[5, 3\]"),
        ({"mask": np.full((5, 3), np.nan)}, "mask: expected booleans"),
        ({"time_s": ["now"] * 5}, "time_s: expected numbers"),
        ({"time_s": np.full(5, 1.79e12)}, "time_s: expected seconds"),
        ({"time_s": np.full(5, 1.79e9, np.float32)}, "rounded to 128 s"),
        ({"position_m": np.ones((4, 2))}, "position_m: expected the shape"),
    ],
)
def test_a_wrong_recording_is_explained(load, changes, cause):
    with pytest.raises(InputError, match=cause):
        load(**changes)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_damage_gives_an_error_or_the_right_values(tmp_path, save):
    file, path = io.BytesIO(), tmp_path / "drive.npz"
    save(file, antenna=IDS, cir=VALUES)
    whole = file.getvalue()
    for place in range(0, len(whole), 7):
        path.write_bytes(whole[:place])
        with pytest.raises(InputError, match=r"drive\.npz.*cut off"):
            Recording.load(path, SITE)
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0xFF]) + whole[place + 1 :])
        try:
            np.testing.assert_array_equal(Recording.load(path, SITE).values, VALUES)
        except InputError:
            continue
