"""Tracks, the latest positions and their stream."""

import json
from math import hypot

import numpy as np
import pytest

from adapos.fix import Position
from adapos_service.fleet import tracking
from adapos_service.fleet.tracking import Tracker
from tests.service.serving import eventually, locate, metric, serving, snapshot


def fix(x, y, covariance=((0.25, 0), (0, 0.25))):
    return Position(x, y, "site", 2.45 * max(covariance[0][0], covariance[1][1]) ** 0.5, covariance)


def driven(seconds=10):
    """A track that has followed exact fixes along x at 1 m/s."""
    tracker = Tracker(0, fix(0, 0))
    for time_s in np.arange(1, 5 * seconds + 1) / 5:
        tracker.update(time_s, fix(time_s, 0))
    return tracker


def test_it_is_the_kalman_filter_of_the_textbook():
    rng, eye = np.random.default_rng(0), np.eye(2)
    tracker, now_s = Tracker(0, fix(0, 0)), 0.0
    state, covariance = np.zeros(4), np.diag([0.25, 0.25, *[tracking.FIRST_SPEED_M_S**2] * 2])
    for step_s in rng.uniform(0.05, 1, 30):
        root = rng.normal(size=(2, 2))
        noise, seen = root @ root.T + eye, rng.uniform(-0.2, 0.2, 2)
        tracker.update(now_s := now_s + step_s, fix(*seen, noise.tolist()))
        move = np.kron([[1, step_s], [0, 1]], eye)
        drift = tracking.ACCELERATION_M2_S3 * np.kron(
            [[step_s**3 / 3, step_s**2 / 2], [step_s**2 / 2, step_s]], eye
        )
        state, covariance = move @ state, move @ covariance @ move.T + drift
        gain = covariance[:, :2] @ np.linalg.inv(covariance[:2, :2] + noise)
        state, covariance = state + gain @ (seen - state[:2]), covariance - gain @ covariance[:2]
    track = tracker.at(now_s)
    assert (track.x, track.y, track.vx, track.vy) == pytest.approx(state)


def test_it_cuts_the_error_and_its_radius_holds():
    rng, tracker, errors = np.random.default_rng(0), Tracker(0, fix(5, 0)), []
    for time_s in np.arange(1, 1000) / 5:
        truth, sigma = 5 * np.array([np.cos(time_s / 5), np.sin(time_s / 5)]), rng.choice([0.3, 3.0])
        seen = truth + sigma * rng.normal(size=2)
        tracker.update(time_s, fix(*seen, (sigma**2 * np.eye(2)).tolist()))
        track = tracker.at(time_s)
        errors.append([hypot(*seen - truth), hypot(*(track.x, track.y) - truth), track.radius95])
    alone, tracked, radius = np.transpose(errors)
    assert tracked.mean() < alone.mean() / 3
    assert np.mean(tracked <= radius) > 0.95


def test_the_error_that_a_place_always_has_stays_in_the_radius():
    tracker = Tracker(0, fix(0, 0), floor=0.24)
    for time_s in np.arange(1, 200) / 50:
        tracker.update(time_s, fix(0, 0), floor=0.24)
    assert 2.45 * 0.24**0.5 < tracker.at(time_s).radius95 < fix(0, 0).radius95


def test_late_and_repeated_fixes_change_nothing():
    tracker = driven()
    before = tracker.at(10)
    for time_s, x in ((10, 10), (9.5, 3), (10, 10)):
        tracker.update(time_s, fix(x, 0))
        assert tracker.at(time_s) == before


def test_an_outlier_is_ridden_out_and_a_jump_is_followed_with_an_honest_radius():
    tracker = driven()
    tracker.update(10.2, fix(30, 20))
    assert abs(tracker.at(10.2).y) < 0.5
    tracker = driven()
    for step in range(1, 8):
        tracker.update(10 + step / 5, fix(30, 20))
        track = tracker.at(10 + step / 5)
        assert hypot(track.x - 30, track.y - 20) <= track.radius95
    assert (track.x, track.y) == pytest.approx((30, 20))


@pytest.mark.parametrize("first_s", [5, -1e9, 1e300])
def test_a_clock_that_is_set_starts_a_new_track(first_s):
    tracker = driven()
    for step in range(6):
        tracker.update(first_s + step / 5, fix(-7, 1))
    assert tracker.at(first_s + 1).x == pytest.approx(-7)


def test_tracks_over_http(http):
    for step in range(20):
        track = locate(http, snapshot(1 + step / 5, device="agv", time_s=step / 5))["track"]
    assert (track["x"], track["vx"]) == pytest.approx((4.8, 1), abs=0.05)
    assert locate(http, snapshot(4.9, device="agv"))["track"] is None
    assert locate(http, snapshot(time_s=4))["track"] is None

    for no_evidence in ({"links": []}, snapshot(5000)):
        coasting = locate(http, {**no_evidence, "device": "agv", "time_s": 5})["track"]
        assert coasting["x"] == pytest.approx(6, abs=0.1)
        assert coasting["radius95"] > track["radius95"]
    assert locate(http, {"links": [], "device": "agv", "time_s": 60})["track"] is None


def test_positions_keep_the_latest_fix_of_a_bounded_number_of_devices(averaging):
    with serving(model=averaging, max_devices=2) as http:
        for device, x, time_s in (("a", 1, 5), ("b", 2, 5), ("a", 3, 6), ("a", 4, 5.5), ("c", 5, 5)):
            locate(http, snapshot(x, device=device, time_s=time_s))
        positions = http.get("/v1/positions").json()["positions"]
        assert [(each["device"], each["position"]["x"]) for each in positions] == [("a", 3), ("c", 5)]
        assert metric(http, "adapos_devices_forgotten_total") == 1


def test_a_fleet_is_listed_whole_or_by_its_last_devices(averaging):
    names = [f"agv-{number}" for number in range(250)]
    with serving(model=averaging) as http:
        assert http.get("/v1/positions").json()["positions"] == []
        http.post("/v1/locate/batch", json={"snapshots": [snapshot(device=name) for name in names]})
        for query, listed in (("", names), ("?last=3", names[-3:]), (f"?last={10**30}", names)):
            answer = http.get(f"/v1/positions{query}").json()
            assert (answer["devices"], [each["device"] for each in answer["positions"]]) == (250, listed)
        assert "last" in http.get("/v1/positions?last=0").json()["error"]


def test_the_stream_carries_ids_as_text_to_a_bounded_number_of_listeners(http):
    device = "two\n\ndata: lines"
    with http.stream("GET", "/v1/positions/stream") as first, http.stream("GET", "/v1/positions/stream"):
        assert first.headers["content-type"].startswith("text/event-stream")
        assert http.get("/v1/positions/stream").status_code == 429
        answer = locate(http, snapshot(device=device, time_s=1))
        line = next(line for line in first.iter_lines() if line.startswith("data: "))
    event = json.loads(line.removeprefix("data: "))
    assert event == {**answer, "device": device, "time_s": 1, "received_s": event["received_s"]}
    eventually(lambda: metric(http, "adapos_stream_listeners") == 0)
