"""Antennas that are disabled or inconsistent."""

import numpy as np
import pytest

from adapos import Antenna, InputError, Recording
from adapos_service.service import Service
from adapos_service.settings import Settings
from tests.cli.averaging_model import write_model
from tests.service.serving import INFER, SITE, eventually, link, locate, metric, serving
from tests.service.test_swapping import variant

LYING = {"links": [link("a3", 50), link("a0"), link("a1"), link("a2")]}


def state(http, antenna):
    return next(each for each in http.get("/v1/antennas").json()["antennas"] if each["id"] == antenna)


def test_an_operator_disables_and_enables_an_antenna(averaging, tmp_path):
    with serving(model=averaging, api_key="s3cret", record=tmp_path) as http:
        assert http.post("/v1/antennas/a3/disable").status_code == 401
        http.headers["authorization"] = "Bearer s3cret"
        assert http.post("/v1/antennas/zz/disable").status_code == 404
        assert "record" in http.post("/v1/antennas/a3/disable?record=perhaps").json()["error"]

        assert http.post("/v1/antennas/a3/disable").json()["excluded"] == "disabled"
        fix = locate(http, LYING)
        assert (fix["position"]["x"], fix["antennas"]["rejected"]) == (1, {"a3": "disabled"})
        tensors = [
            {"name": "cir", "datatype": "FP32", "shape": [1, 3, 2, 2], "data": [50] * 8 + [2] * 4},
            {"name": "antenna", "datatype": "INT64", "shape": [1, 3], "data": [3, -1, 1]},
        ]
        assert http.post(INFER, json={"inputs": tensors}).json()["outputs"][0]["data"] == [2, 2]
        assert metric(http, "adapos_antenna_disabled") == metric(http, "adapos_antenna_up", antenna="a3") == 1
        assert metric(http, "adapos_antenna_links_total", outcome="disabled") == 2
        assert http.post("/v1/reports", json={"links": LYING["links"][1:]}).json()["result"] == "complete"

        assert http.post("/v1/antennas/a3/disable?record=true").json()["recorded_while_disabled"]
        assert locate(http, LYING)["position"]["x"] == 1
        assert http.post("/v1/antennas/a3/enable").json()["excluded"] is None
        assert locate(http, LYING)["status"] == "ok"
    assert Recording.load(tmp_path, SITE).mask[:, 3].tolist() == [False, False, False, True, True]


def test_an_inconsistent_antenna_is_left_out_until_it_is_cleared_even_across_a_swap(averaging, tmp_path):
    (path := tmp_path / "model.onnx").write_bytes(averaging.read_bytes())
    with serving(model=path, record=tmp_path / "day", disable=("a2",)) as http:
        exclusions = http.server.service.pipeline.exclusions
        exclusions.set_inconsistent(np.array([False, False, True, True]))
        assert locate(http, LYING)["antennas"]["rejected"] == {"a2": "disabled", "a3": "inconsistent"}
        assert (state(http, "a3")["excluded"], state(http, "a3")["up"]) == ("inconsistent", True)
        assert metric(http, "adapos_antenna_inconsistent", antenna="a3", array="a3") == 1
        assert metric(http, "adapos_antenna_inconsistent") == 1
        path.write_bytes(variant(averaging, 0.1))
        eventually(lambda: metric(http, "adapos_model_swaps_total", result="swapped"))
        assert state(http, "a3")["excluded"] == "inconsistent"
        http.post("/v1/antennas/a3/enable")
        assert locate(http, LYING)["antennas"]["rejected"] == {"a2": "disabled"}
    assert Recording.load(tmp_path / "day", SITE).mask[:, 2:].tolist() == [[False, False], [False, True]]


def test_any_id_can_be_disabled(tmp_path):
    model = write_model(tmp_path / "model.onnx", SITE.changed(antennas=[Antenna(id="ru 1/port#2")]))
    with serving(model=model) as http:
        assert http.post("/v1/antennas/ru%201%2Fport%232/disable").json()["id"] == "ru 1/port#2"
        assert http.post("/v1/antennas/ru%201%2Fport%232/disable?record=true").status_code == 409


@pytest.mark.parametrize(
    ("settings", "why"), [({"disable": ("zz",)}, "no antenna 'zz'"), ({"record_disabled": True}, "no effect")]
)
def test_wrong_options_are_refused_at_start(averaging, settings, why):
    with pytest.raises(InputError, match=why):
        Service(Settings(model=averaging, **settings))
