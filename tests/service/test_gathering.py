"""Radios that report separately."""

import json
import time

import pytest

from adapos import Recording
from adapos_service import gathering
from adapos_service.monitoring import health
from tests.service.serving import SITE, eventually, link, locate, metric, serving, snapshot


@pytest.fixture(scope="module")
def patient(averaging):
    """A server on which nothing ends because its time is up."""
    with serving(model=averaging, gather_wait_s=60, gather_window_s=30) as http:
        yield http


def report(http, *antennas, x=1.0, **more):
    response = http.post("/v1/reports", json=snapshot(x, antennas=antennas, **more))
    assert response.status_code == 200, response.text
    return response.json()


def results(http, antennas, **more):
    return [report(http, antenna, **more)["result"] for antenna in antennas]


def latest(http, device):
    return next(
        (fix for fix in http.get("/v1/positions").json()["positions"] if fix["device"] == device), None
    )


@pytest.mark.parametrize("key", [{"burst": 7}, {"time_s": 5.0}, {}], ids=["burst", "time", "arrival"])
def test_one_sequential_sender_gets_the_fix_of_the_whole_snapshot_with_its_last_report(patient, key):
    device = f"sequential {key}"
    answers = [report(patient, name, x=x, device=device, **key) for x, name in enumerate(SITE.ids, 1)]
    assert answers[:3] == [{"result": "waiting", "fix": None}] * 3
    whole = locate(patient, {"links": [link(name, x) for x, name in enumerate(SITE.ids, 1)]})
    assert answers[3]["result"] == "complete"
    assert answers[3]["fix"] | {"track": None} == whole
    assert answers[3]["fix"]["track"]["x"] == 2.5


@pytest.mark.parametrize("key", ["burst", "time_s"])
def test_devices_and_bursts_may_interleave(patient, key):
    snapshots = [(f"{name} {key}", number) for number in (1, 2) for name in "AB"]
    for antennas in (["a3"], ["a0", "a1"], ["a2"]):
        answers = [
            report(patient, *antennas, x=x, device=device, **{key: number})
            for x, (device, number) in enumerate(snapshots, 1)
        ]
    assert [answer["fix"]["position"]["x"] for answer in answers] == [1, 2, 3, 4]


@pytest.mark.parametrize("key", ["burst", "time_s"])
def test_repeated_and_late_reports_change_nothing(patient, key):
    first, second = ({"device": f"late {key}", key: number} for number in (100, 200))
    late, snapshots = metric(patient, "adapos_reports_total", result="late"), "adapos_snapshots_total"
    before = metric(patient, snapshots)
    assert results(patient, ["a0", "a0"], **first) == ["waiting", "repeated"]
    assert report(patient, *SITE.ids, x=1.5, **second)["result"] == "complete"
    assert results(patient, ["a1", "a0"], **first) == ["late", "repeated"]
    assert results(patient, ["a3"], **second) == ["repeated"]
    assert metric(patient, snapshots) == before + 2
    assert metric(patient, "adapos_reports_total", result="late") == late + 1
    assert latest(patient, first["device"])["position"]["x"] == 1.5


def test_with_no_key_an_antenna_that_reports_again_begins_the_next_snapshot(patient):
    assert results(patient, ["a0", "a1", "a0"], device="again") == ["waiting"] * 3
    eventually(lambda: latest(patient, "again"))
    assert latest(patient, "again")["antennas"]["used"] == ["a0", "a1"]
    assert results(patient, ["a1", "a2", "a3"], device="again")[-1] == "complete"


def test_with_no_key_a_pause_ends_the_snapshot(averaging):
    with serving(model=averaging, gather_wait_s=60, gather_window_s=0.02) as http:
        report(http, "a2", "a3", x=9, device="agv")  # the sender began in the middle of a burst
        eventually(lambda: latest(http, "agv"))
        assert latest(http, "agv")["antennas"]["missing"] == ["a0", "a1"]
        assert report(http, *SITE.ids, device="agv")["fix"]["position"]["x"] == 1


def test_a_dead_antenna_is_waited_for_only_until_it_is_down_and_again_when_it_returns(averaging, monkeypatch):
    monkeypatch.setattr(health, "_DOWN_AFTER_S", 0)
    with serving(model=averaging, gather_wait_s=0.3) as http:
        for burst in range(3):
            assert report(http, "a0", "a1", "a2", burst=burst)["result"] == "waiting"
        eventually(lambda: metric(http, "adapos_antenna_up", antenna="a3") == 0)
        assert metric(http, "adapos_gathered_snapshots_total", ending="timeout") == 3
        assert report(http, "a0", "a1", "a2", burst=3)["fix"]["status"] == "degraded"
        assert report(http, "a3", burst=3)["result"] == "late"
        assert report(http, "a0", "a1", "a2", burst=4)["result"] == "waiting"
        assert report(http, "a3", burst=4)["fix"]["status"] == "ok"


def test_links_keep_their_delays_and_faults(patient):
    def post(*links, **more):
        return patient.post("/v1/reports", json={"links": links, "device": "faults", "burst": 1, **more})

    assert "at least one" in post().json()["error"]
    assert "none of these" in post(link("zz")).json()["error"]
    assert "burst" in post(link("a0"), burst=-1).json()["error"]
    post(link("a0", delay_s=0), link("a1") | {"re": [1]})
    post(link("a2", delay_s=1.0))
    rejected = post(link("a3"), link("zz")).json()["fix"]["antennas"]["rejected"]
    assert rejected == {"a1": "wrong_length", "a2": "inconsistent", "zz": "unknown"}


def test_memory_is_bounded_and_stopping_locates_what_waits(averaging, tmp_path, monkeypatch):
    monkeypatch.setattr(gathering, "_MOST_FOR_A_DEVICE", 2)
    with serving(model=averaging, gather_wait_s=60, max_queue=3, record=tmp_path) as http:
        for burst in range(5):
            report(http, "a0", x=burst, device="runaway", burst=burst)
        assert metric(http, "adapos_gathering_snapshots") == 2
        report(http, "a0", device="other")
        refused = http.post("/v1/reports", json=snapshot(antennas=["a0"], device="one too many"))
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
        assert report(http, "a1", device="runaway", burst=4)["result"] == "waiting"
        start_s = time.monotonic()
        with http.stream("GET", "/v1/positions/stream") as stream:
            http.server.stop()
            events = [json.loads(line[6:]) for line in stream.iter_lines() if line.startswith("data: ")]
    assert time.monotonic() - start_s < 5
    assert [event["antennas"]["used"] for event in events if event["device"] == "runaway"] == [
        ["a0"],
        ["a0", "a1"],
    ]
    assert len(Recording.load(tmp_path, SITE)) == 6


def test_a_burst_number_may_come_round_again(averaging, monkeypatch):
    monkeypatch.setattr(gathering, "_REMEMBER_S", 0)
    with serving(model=averaging, gather_wait_s=0.01) as http:
        for _ in range(2):
            assert report(http, *SITE.ids, burst=1023)["result"] == "complete"
            time.sleep(0.02)
