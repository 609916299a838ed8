"""The JSON routes."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.service.serving import INFER, link, locate, snapshot


def test_the_answer_has_the_documented_shape(http):
    answer = locate(http, snapshot(3, 4))
    assert answer == {
        "status": "ok",
        "position": {"x": 3, "y": 4, "frame": "site", "radius95": 0.5, "covariance": [[0.25, 0], [0, 0.25]]},
        "track": None,
        "antennas": {"used": ["a0", "a1", "a2", "a3"], "missing": [], "rejected": {}},
        "model": http.get("/v1/model").json()["id"],
    }


def test_each_status(http):
    assert locate(http, snapshot(antennas=["a2", "a0"]))["status"] == "degraded"
    assert locate(http, snapshot(x=5000))["status"] == "unreliable"
    for nothing in ({"links": []}, {"links": [{"antenna": "a0", "re": [0, 0], "im": [0, 0]}]}):
        answer = locate(http, nothing)
        assert (answer["status"], answer["position"]) == ("no_fix", None)


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        ('"antenna": "zz", "re": [9, 9], "im": [9, 9]', "unknown"),
        ('"antenna": "zz", "re": [], "im": []', "unknown"),
        ('"antenna": "a1", "re": [9], "im": [9]', "wrong_length"),
        ('"antenna": "a1", "re": [9, 9], "im": [9, 9, 9]', "wrong_length"),
        ('"antenna": "a1", "re": [9, null], "im": [9, 9]', "non_finite"),
        ('"antenna": "a1", "re": [9, 9], "im": [NaN, 9]', "non_finite"),
        ('"antenna": "a1", "re": [-Infinity, 9], "im": [9, 9]', "non_finite"),
        ('"antenna": "a1", "re": [1e300, 9], "im": [9, 9]', "non_finite"),
        ('"antenna": "a1", "re": [1e999, 9], "im": [9, 9]', "non_finite"),
        ('"antenna": "a1", "re": [9, 9], "im": [9, 9], "delay_s": NaN', "non_finite"),
        ('"antenna": "a1", "re": [0, -0.0], "im": [0, 0]', "silent"),
    ],
)
def test_one_bad_link_is_named_and_costs_nothing(http, bad, reason):
    answer = http.post("/v1/locate", content=f'{{"links": [{{{bad}}}, {json.dumps(link("a0"))}]}}').json()
    assert answer["status"] == "degraded"
    assert (answer["position"]["x"], answer["position"]["y"]) == (1, 2)
    assert answer["antennas"]["used"] == ["a0"]
    assert list(answer["antennas"]["rejected"].values()) == [reason]


def test_an_unknown_link_beside_all_antennas_is_degraded(http):
    assert locate(http, snapshot(antennas=["a0", "a1", "a2", "a3", "zz"]))["status"] == "degraded"


@pytest.mark.parametrize(
    ("body", "named"),
    [
        (b"", "JSON"),
        (b'{"links": [{"antenna": "a0", "re": [7654321', "JSON"),
        (b"\xff\xfe", "JSON"),
        (b"[" * 50_000, "JSON"),
        (b'{"device": "\\ud800", "links": []}', "JSON"),
        (b'{"time_s": NaN, "links": []}', "time_s"),
        ([7654321], "body"),
        ({}, "links"),
        ({"links": [{"antenna": "a0", "re": ["7654321", 1], "im": [1, 1]}]}, "links[0].re[0]"),
        ({"links": [{"antenna": "a0", "re": [7654321, 1]}]}, "im"),
        (snapshot(7654321, antennas=["a0", "a1", "a0"]), "'a0' appears twice"),
        (snapshot(7654321, antennas=["zz"]), "zz"),
        ({"links": [link("zz"), {"antenna": "a0", "re": [7654321], "im": [1]}]}, "wrong length"),
        (snapshot(domain="cfr"), "subcarriers_hz"),
        (snapshot(time_s=1.79e12), "time_s"),
        (snapshot(timestamp=1), "timestamp"),
        (snapshot(device="d" * 129), "device"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_request_names_its_field_and_no_sample(http, body, named):
    response = http.post("/v1/locate", content=body if isinstance(body, bytes) else json.dumps(body))
    assert response.status_code == 422
    assert named in response.json()["error"]
    assert "7654321" not in response.text


def test_a_batch_answers_in_order_with_errors_in_place(http):
    broken = {"links": [link("a0", float("nan")), link("a1", 5)]}
    snapshots = [
        snapshot(1),
        17,
        snapshot(antennas=["zz"]),
        broken,
        {"links": []},
        snapshot(6, antennas=["a3"]),
    ]
    results = http.post("/v1/locate/batch", content=json.dumps({"snapshots": snapshots})).json()["results"]
    assert [result.get("status", "error") for result in results] == [
        *("ok", "error", "error", "degraded", "no_fix", "degraded")
    ]
    assert [results[row]["position"]["x"] for row in (0, 3, 5)] == [1, 5, 6]
    assert http.post("/v1/locate/batch", json={"snapshots": []}).json() == {"results": []}


def test_a_batch_larger_than_one_run_keeps_its_order(http):
    snapshots = [snapshot(row + 1, antennas=["a0", "a1"][: 1 + row % 2]) for row in range(300)]
    snapshots[100]["links"][0]["delay_s"] = 0
    results = http.post("/v1/locate/batch", json={"snapshots": snapshots}).json()["results"]
    assert [result["position"]["x"] for result in results] == list(range(1, 301))


def test_frozen_is_the_fifth_time_for_one_device_while_time_advances(http):
    def rejected(step, **who):
        body = {"links": [link("a0"), link("a1", step + 1), link("a2", 0, 0) | {"re": [0, 0]}], **who}
        answer = locate(http, body)["antennas"]["rejected"]
        assert answer.pop("a2") == "silent"
        return answer

    assert [rejected(step, device="stuck", time_s=step) for step in range(6)] == [{}] * 4 + [
        {"a0": "frozen"}
    ] * 2
    assert not locate(http, snapshot(7, device="stuck", time_s=6))["antennas"]["rejected"]
    for step in range(6):
        assert not rejected(step, device="retrying", time_s=1)
        assert not rejected(step, device="timeless")
        assert not rejected(step, device=f"new-{step}", time_s=step)
        assert not rejected(step, time_s=step)


def test_frozen_is_found_within_one_batch(http):
    snapshots = [snapshot(device="stuck in a batch", time_s=step) for step in range(6)]
    results = http.post("/v1/locate/batch", json={"snapshots": snapshots}).json()["results"]
    assert [result["status"] for result in results] == ["ok"] * 4 + ["no_fix"] * 2


def test_openapi_has_every_route_and_examples_that_work(demo_http):
    paths = demo_http.get("/openapi.json").json()["paths"]
    assert {"/v1/model", "/v1/antennas", "/v1/positions", "/v1/positions/stream", "/metrics"} < paths.keys()
    for path in ("/v1/locate", "/v1/locate/batch", INFER):
        example = paths[path]["post"]["requestBody"]["content"]["application/json"]["example"]
        response = demo_http.post(path, json=example)
        assert response.status_code == 200
        assert "error" not in response.text


def test_the_docs_page_needs_no_internet(http):
    page = http.get("/docs").text
    assert "//" not in page.replace("<!--", "")
    assert http.get("/static/docs/swagger-ui-bundle.js").status_code == 200


def test_wrong_routes_and_methods_answer_with_an_error(http):
    assert http.get("/nowhere").json() == {"error": "Not Found"}
    for response, allowed in ((http.get("/v1/locate"), "POST"), (http.post("/v1/model"), "GET, HEAD")):
        assert (response.status_code, response.headers["allow"]) == (405, allowed)
        assert "error" in response.json()


_anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3), st.lists, max_leaves=4
)
_numbers = st.lists(st.floats() | st.none(), min_size=2, max_size=2)
_link = st.fixed_dictionaries(
    {"antenna": st.sampled_from(["a0", "a1", "a2", "a3", "zz"]), "re": _numbers, "im": _numbers | _anything},
    optional={"delay_s": st.floats() | st.none()},
)


@settings(max_examples=100)
@given(
    st.fixed_dictionaries(
        {"links": st.lists(_link, max_size=3)}, optional={"device": st.just("any"), "time_s": st.floats()}
    )
)
def test_any_request_gets_finite_numbers_or_a_refusal(http, body):
    response = http.post("/v1/locate", content=json.dumps(body))
    assert response.status_code in (200, 422)
    for key in ("position", "track"):
        assert None not in (response.json().get(key) or {}).values()


@pytest.mark.parametrize("name", ["Upgrade", "upgrade"])
def test_a_client_that_offers_http2_is_answered(http, name):
    offer = {"Connection": "Upgrade, HTTP2-Settings", name: "h2c", "HTTP2-Settings": "AAEAAEAA"}
    assert http.post("/v1/locate", json=snapshot(), headers=offer).json()["status"] == "ok"
