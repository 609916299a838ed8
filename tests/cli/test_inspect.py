import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from adapos import Recording, Site
from adapos.inspection import inspect
from adapos.simulator import Setup, record
from tests.cli.averaging_model import run_adapos


@pytest.fixture(scope="module")
def good():
    return record(Setup(), 500)


def found(recording):
    return {finding.kind: finding.message for finding in inspect(recording).findings}


@pytest.mark.parametrize("setup", [{}, {"domain": "cfr"}, {"delays": True}, {"shared_clock": False}], ids=str)
def test_a_good_recording_has_no_finding(setup):
    recording = record(Setup(**setup), 500)
    assert found(recording) == found(replace(recording, position_m=None)) == {}


def test_each_faulty_antenna_is_named(good):
    values, mask = good.values.copy(), good.mask.copy()
    mask[:, 0], values[:, 1], values[:, 2], mask[100:200, 4], values[::5, 5, 0] = (
        0,
        0,
        values[0, 2],
        0,
        np.nan,
    )
    values[:, 3] = 1e-3 * np.random.default_rng(0).standard_normal((500, 64)).view(complex)
    findings = inspect(replace(good, values=values, mask=mask, position_m=None)).findings
    kinds = ["dead", "dead", "frozen", "noise", "outage", "rejected"]
    assert [(each.kind, each.message[-5:]) for each in findings] == [
        (kind, f"'a{number}'.") for number, kind in enumerate(kinds)
    ]
    assert "silent" in findings[1].message
    assert "20%" in findings[4].message


@pytest.mark.parametrize(("shift", "edge"), [(-6, "first tap"), (20, "last taps")])
def test_a_window_that_cuts_the_signal(good, shift, edge):
    wide = np.roll(np.pad(good.values, ((0, 0), (0, 0), (0, 32))), shift, 2)
    assert edge in found(replace(good, values=wide[..., :32]))["window"]


def test_a_window_that_misses_the_signal(good):
    noise = np.random.default_rng(0).standard_normal((500, 16, 64), np.float32).view(np.complex64)
    assert any("outside the window" in each.message for each in inspect(replace(good, values=noise)).findings)


def test_links_that_each_start_at_their_own_first_path(good):
    size = np.abs(good.values)
    first = (size > 0.5 * size.max(2, keepdims=True)).argmax(2, keepdims=True)
    values = np.take_along_axis(good.values, (np.arange(32) + first - 4) % 32, 2)
    assert "normalize_delays" in found(replace(good, values=values))["aligned"]


def test_phases_that_do_not_fit_the_labels(good):
    assert found(replace(good, values=good.values.conj())).keys() == {"conjugated"}
    swapped = good.values[:, [*range(4), 7, 6, 5, 4, *range(8, 16)]]
    assert found(replace(good, values=swapped)) == {
        "mirrored": "The elements of 'array1' are listed the wrong way round."
    }


@pytest.mark.parametrize("labels", [True, False])
def test_a_device_that_stands(labels):
    still = record(Setup(speed_m_s=1e-6), 100)
    assert "still" in found(still if labels else replace(still, position_m=None))


def test_times_and_units(good):
    assert (
        "the longest 600.2 s" in found(replace(good, time_s=good.time_s + 600 * (good.time_s > 50)))["gaps"]
    )
    assert "rounded" in found(replace(good, time_s=good.time_s.round()))["untimed"]
    assert "in seconds" in found(replace(good, time_s=good.time_s * 1000))["untimed"]
    assert "no time stamps" in found(replace(good, time_s=None, position_m=None))["untimed"]
    assert "in metres" in found(replace(good, position_m=good.position_m * 1000))["fast"]


@pytest.mark.filterwarnings("error")
@given(st.data(), st.sampled_from([1, 2, 60]), st.sampled_from([1, 16]))
def test_any_values_give_a_report_that_is_valid_json(data, snapshots, taps):
    def drawn(*shape):
        return data.draw(arrays(float, shape, elements=st.sampled_from([0, 1, -2.5, 1e9, np.nan, np.inf])))

    antennas = [{"id": name, "array": "one", "position_m": (x, 0, 2)} for name, x in (("a", 0), ("b", 0.1))]
    site = Site(carrier_hz=1e9, bandwidth_hz=1e8, taps=taps, antennas=antennas)
    fields = {
        "cir": drawn(snapshots, 2, taps, 2),
        "time_s": drawn(snapshots),
        "position_m": drawn(snapshots, 2),
    }
    report = inspect(Recording.from_arrays(site, {"antenna": site.ids, **fields}))
    assert json.loads(json.dumps(report, default=vars, allow_nan=False))["snapshots"] == snapshots


def test_the_command_uses_the_site_file_beside_the_recording_or_does_without(tmp_path, capsys, good):
    replace(good, values=good.values.conj()).save(tmp_path / "drive.npz")
    alone = run_adapos(capsys, "inspect", tmp_path / "drive.npz").out
    for line in ("give --site", "Snapshots  500 from 1 device", "5 snapshots a second", "No problem found"):
        assert line in alone
    good.site.save(tmp_path / "site.json")
    report = json.loads(run_adapos(capsys, "inspect", tmp_path / "drive.npz", "--json").out)
    assert [finding["kind"] for finding in report["findings"]] == ["conjugated"]
    assert report["antennas"][3]["present"] == good.mask[:, 3].mean()


def test_a_file_that_is_no_recording(tmp_path, capsys):
    np.savez(tmp_path / "other.npz", h=np.ones(3))
    assert "import arrays" in run_adapos(capsys, "inspect", tmp_path / "other.npz").error
    assert "No such file" in run_adapos(capsys, "inspect", tmp_path / "absent.npz").error
