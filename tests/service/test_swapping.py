"""Replacing the model under traffic."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import onnx
import pytest

from adapos import InputError, Locator
from adapos.model_file import METADATA_KEY, ModelInfo
from adapos_service.service import Service
from adapos_service.settings import Settings
from adapos_service.swapping import model_conflict
from tests.service.serving import SITE, eventually, locate, metric, serving, snapshot


def variant(original, shift=0.0, **changes):
    """The bytes of a model with other metadata, whose positions are moved by `shift`."""
    model = onnx.load(original)
    info = ModelInfo.model_validate({**Locator(original).info.model_dump(), **changes})
    onnx.helper.set_model_props(model, {METADATA_KEY: info.model_dump_json()})
    for node in model.graph.node:
        for names in (node.input, node.output):
            names[:] = ["unmoved" if name == "position" else name for name in names]
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(shift), "shift"))
    model.graph.node.append(onnx.helper.make_node("Add", ["unmoved", "shift"], ["position"]))
    return model.SerializeToString()


def site_with(**changes):
    return {**SITE.model_dump(), **changes}


def test_swaps_and_bad_files_fail_no_request(averaging, tmp_path):
    path, stop = shutil.copy(averaging, tmp_path / "model.onnx"), Event()
    good = variant(averaging, 0.25)

    def traffic():
        seen = set()
        while not stop.wait(0.005):
            answer = locate(http, snapshot())
            seen.add((answer["model"], answer["position"]["x"]))
        return seen

    def refused(change, why):
        change()
        eventually(lambda: why in (http.get("/v1/model").json()["refused_file"] or ""))
        assert metric(http, "adapos_model_file_refused") == 1

    with serving(model=path) as http, ThreadPoolExecutor() as threads:
        old, running = http.get("/v1/model").json()["id"], threads.submit(traffic)
        try:
            refused(lambda: path.write_bytes(good[: len(good) // 2]), "cut off")
            refused(lambda: path.write_bytes(variant(averaging, np.nan)), "not finite")
            refused(lambda: path.write_bytes(variant(averaging, 5)), "recent snapshots elsewhere")
            refused(path.unlink, "cannot read")
            assert metric(http, "adapos_model_swaps_total", result="refused") == 4
            (tmp_path / "next").write_bytes(good)
            (tmp_path / "next").replace(path)
            eventually(lambda: locate(http, snapshot())["model"] != old)
        finally:
            stop.set()
        assert running.result() | {(Locator(path).id, 1.25)} == {(old, 1), (Locator(path).id, 1.25)}
        assert metric(http, "adapos_model_file_refused") == 0
        assert metric(http, "adapos_model_info", model=Locator(path).id) == 1


PLACED = [{"id": name, "position_m": (number, 0, 2)} for number, name in enumerate(SITE.ids)]
MOVED = [{**antenna, "position_m": (0, 9, 2)} for antenna in PLACED]


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ({}, {"site": site_with(antennas=SITE.antennas[::-1])}, "another order"),
        ({}, {"site": site_with(antennas=PLACED)}, "other arrays"),
        ({}, {"site": site_with(carrier_hz=5e9)}, "carrier_hz"),
        ({"site": site_with(antennas=PLACED)}, {"site": site_with(antennas=MOVED)}, "another site"),
        ({}, {"frame": "chart", "chart_id": "x"}, "chart frame"),
        ({"frame": "chart", "chart_id": "x"}, {"frame": "chart", "chart_id": "y"}, "another chart"),
        ({}, {"extent": (50, 0, 51, 1)}, "area"),
        ({}, {"needs_delay": True}, "delay_s"),
        ({"frame": "chart", "chart_id": "x"}, {"frame": "chart", "chart_id": "x", "preset": "paper"}, None),
        ({"needs_delay": True}, {"extent": (0.5, 0, 3, 3)}, None),
    ],
)
def test_what_would_move_the_coordinates_or_fail_clients(averaging, old, new, why):
    fields = Locator(averaging).info.model_dump()
    conflict = model_conflict(ModelInfo.model_validate(fields | old), ModelInfo.model_validate(fields | new))
    assert why in conflict if why else conflict is None


def test_a_model_must_fit_the_site_beside_it(averaging, tmp_path):
    SITE.model_validate(site_with(taps=3)).save(tmp_path / "site.json")
    with pytest.raises(InputError, match=r"does not fit the site.*taps"):
        Service(Settings(model=averaging, site=tmp_path / "site.json"))


def test_a_model_that_needs_delays_requires_them_on_every_link(averaging, tmp_path):
    (tmp_path / "model.onnx").write_bytes(variant(averaging, needs_delay=True))
    with serving(model=tmp_path / "model.onnx") as http:
        body = snapshot(antennas=["a0", "a1"])
        body["links"][0]["delay_s"] = 0
        assert "links[1].delay_s" in http.post("/v1/locate", json=body).json()["error"]
        body["links"][1]["delay_s"] = None
        assert locate(http, body)["antennas"]["rejected"] == {"a1": "non_finite"}
        assert locate(http, {"links": []})["status"] == "no_fix"


def test_a_model_that_was_served_before_can_come_back_although_it_now_disagrees(averaging, tmp_path):
    path = shutil.copy(averaging, tmp_path / "model.onnx")
    with serving(model=path) as http:
        path.write_bytes(variant(averaging, 5))  # with no traffic yet, nothing speaks against it
        eventually(lambda: metric(http, "adapos_model_swaps_total", result="swapped") == 1)
        assert [locate(http, snapshot())["position"]["x"] for _ in range(10)] == [6] * 10
        shutil.copy(averaging, path)
        eventually(lambda: locate(http, snapshot())["position"]["x"] == 1)
