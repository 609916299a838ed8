import json

import numpy as np
import pytest

from adapos import InputError, Site

FIELDS = {
    "carrier_hz": 3.7e9,
    "bandwidth_hz": 1e8,
    "taps": 8,
    "antennas": [
        {"id": "Tür 1", "array": "north", "position_m": [1, 2, 3], "boresight_deg": 90},
        {"id": "007"},
        {"id": "c", "array": "north"},
        {"id": "d"},
    ],
}


@pytest.fixture
def load(tmp_path):
    def load(text=None, encoding="utf-8", **changes):
        path = tmp_path / "site.json"
        path.write_text(json.dumps(FIELDS | changes, ensure_ascii=False) if text is None else text, encoding)
        return Site.load(path)

    return load


def test_antennas_without_an_array_each_stand_alone(load):
    site = load()
    assert site.ids == ("Tür 1", "007", "c", "d")
    assert site.array_of.tolist() == [0, 1, 0, 2]
    assert site.array_names == ("north", "007", "d")
    np.testing.assert_array_equal(site.positions_m[:2], [[1, 2, 3], [np.nan] * 3])


def test_defaults(load):
    site = load()
    assert (site.shared_clock, site.tap_s, site.default_domain) == (True, 1e-8, "cir")
    assert load(tap_spacing_s=5e-9).tap_s == 5e-9


def test_a_site_with_only_subcarriers_takes_only_cfr(load):
    site = load(taps=None, subcarriers_hz=[-4e7, 1e7, 3e7])
    assert (site.default_domain, site.length("cfr")) == ("cfr", 3)
    with pytest.raises(InputError, match="needs taps"):
        site.length("cir")


def test_a_saved_site_is_equal_and_hashes_alike_after_use(load, tmp_path):
    site = load()
    site.save(tmp_path / "again.json")
    again = Site.load(tmp_path / "again.json")
    np.testing.assert_array_equal(site.array_of, again.array_of)
    assert site == again != load(taps=9)
    assert hash(site) == hash(again)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows(load, encoding):
    assert load(encoding=encoding) == load()


def test_numbers_serve_as_ids(load):
    assert load(antennas=[{"id": 0, "array": 0}, {"id": 1, "array": 0}]).array_of.tolist() == [0, 0]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"carier_hz": 1}, "carier_hz: unknown key"),
        ({"antennas": [{"id": "a", "pos": 1}]}, r"antennas\[0\].pos: unknown key"),
        ({"carrier_hz": 3.7}, "carrier_hz.*hertz"),
        ({"carrier_hz": float("nan")}, "carrier_hz.*finite"),
        ({"carrier_hz": 1e8, "bandwidth_hz": 3.7e9}, "bandwidth_hz.*does not fit"),
        ({"taps": 0}, "taps"),
        ({"taps": True}, "taps: expected a number"),
        ({"taps": None}, "give taps"),
        ({"tap_spacing_s": 10}, "tap_spacing_s: expected seconds"),
        ({"subcarriers_hz": [-2, -1, 1, 2]}, "subcarriers_hz: expected offsets"),
        ({"subcarriers_hz": [3.69e9, 3.71e9]}, "subcarriers_hz: expected offsets"),
        ({"subcarriers_hz": [1e7, 1e7]}, "twice"),
        ({"antennas": []}, "at least one"),
        ({"antennas": {"a": {}}}, "antennas: expected a list"),
        ({"antennas": ["a"]}, r"antennas\[0\]: expected an object"),
        ({"antennas": [{"id": ""}]}, r"antennas\[0\].id"),
        ({"antennas": [{"id": "a\0"}]}, "NUL"),
        ({"antennas": [{"id": "a"}, {"id": "a"}]}, "'a' is used twice"),
        ({"antennas": [{"id": "a", "array": "n"}, {"id": "b", "array": "n "}]}, "only by spaces"),
        ({"antennas": [{"id": "a", "position_m": [1, 2]}]}, r"position_m: expected \[x, y, z\]"),
        ({"antennas": [{"id": ""}] * 5}, "and 2 more"),
    ],
)
def test_a_wrong_value_is_named(load, changes, cause):
    with pytest.raises(InputError, match=f"site.json.*{cause}"):
        load(**changes)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not valid JSON"),
        ('{"taps": 1,\n}', "comma before"),
        ('{"taps": 1 // of the radio\n}', "line 1.*no comments"),
        ("{'taps': 1}", "straight double quotes"),
        ('{"taps": 1, "taps": 2}', "'taps' appears twice"),
        ("[]", "expected an object"),
        pytest.param("[" * 100_000, "not valid JSON", id="deep"),
    ],
)
def test_a_wrong_file_is_explained(load, text, cause):
    with pytest.raises(InputError, match=cause):
        load(text)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"nowhere\.json: No such file"):
        Site.load(tmp_path / "nowhere.json")
