"""Sites whose radios give no phase."""

import json
import subprocess
import sys

import numpy as np
import pytest
from paho.mqtt import publish

from adapos import Antenna, Client, InputError, Locator, Recording
from adapos.simulator import Setup, record
from tests.cli.averaging_model import run_adapos, write_model
from tests.programs import ROOT, mosquitto
from tests.service.serving import SITE, eventually, link, locate, metric, serving, snapshot

NO_PHASE = SITE.changed(phase=False)


def test_every_form_of_a_magnitude_gives_one_answer_even_if_the_site_file_does_not_say(tmp_path, capsys):
    model = write_model(tmp_path / "model.onnx", NO_PHASE)
    SITE.save(tmp_path / "site.json")
    with serving(model=model, site=tmp_path / "site.json", record=tmp_path / "day") as http:
        for form in ({"re": [5, 1]}, {"power": [25, 1]}, {"re": [3, 0], "im": [4, 1]}):
            position = locate(http, {"links": [{"antenna": "a0", **form}]})["position"]
            assert (position["x"], position["y"]) == (5, 0)
        powers = {"a0": [4, 1], "a1": [-1, 1], "a2": [None, 1], "a3": [1]}
        fix = locate(http, {"links": [{"antenna": name, "power": power} for name, power in powers.items()]})
        assert fix["antennas"]["rejected"] == {"a1": "non_finite", "a2": "non_finite", "a3": "wrong_length"}
        both = http.post("/v1/locate", json={"links": [link("a0", power=[1, 1])]})
        assert "links[0].power" in both.json()["error"]

        magnitudes = np.arange(1.0, 25).reshape(3, 4, 2)
        with Client(http.server.url) as client:
            assert client.locate_batch(magnitudes) == Locator(model).locate_batch(magnitudes)
            assert client.locate(magnitudes[0]).position.x == 4
        np.savez(tmp_path / "real.npz", antenna=SITE.ids, cir=magnitudes)
        assert "ok 3" in run_adapos(capsys, "replay", tmp_path / "real.npz", "--url", http.server.url).out
    for site in (SITE, NO_PHASE):
        recorded = Recording.load(tmp_path / "day", site)
        assert recorded.values[:2, 0].tolist() == [[5, 1], [5, 1]]
        assert (recorded.values[-3:] == magnitudes).all()


def test_a_real_recording_needs_a_site_that_says_so():
    arrays = {"antenna": SITE.ids, "cir": np.ones((3, 4, 2), np.uint16)}
    assert Recording.from_arrays(NO_PHASE, arrays).values.shape == (3, 4, 2)
    with pytest.raises(InputError, match='"phase": false'):
        Recording.from_arrays(SITE, arrays)


@pytest.mark.parametrize(("form", "field"), [("re", "links[1].im"), ("power", "links[1].power")])
def test_a_model_that_needs_phase_refuses_a_link_that_says_it_has_none(http, form, field):
    response = http.post("/v1/locate", json={"links": [link("a0"), {"antenna": "a1", form: [1, 2]}]})
    assert response.status_code == 422
    assert f"{field}: this server needs phase" in response.json()["error"]


def test_a_model_that_needs_phase_rejects_real_values():
    locator, values = Locator(), record(Setup(), 1).values[0]
    fix = locator.locate(np.abs(values))
    assert (fix.status, set(fix.antennas.rejected.values())) == ("no_fix", {"no_phase"})
    values[0] = np.abs(values[0])
    fix = locator.locate(values)
    assert fix.antennas.rejected == {"a0": "no_phase"}
    assert fix.position.x == pytest.approx(locator.locate(values[1:], locator.site.ids[1:]).position.x)


def test_a_site_alone_records_real_values_as_they_come(tmp_path):
    SITE.changed(taps=16).save(tmp_path / "site.json")
    with serving(site=tmp_path / "site.json", record=tmp_path / "day") as http:
        fix = locate(http, {"links": [{"antenna": "a0", "re": list(range(16)), "im": [0] * 16}]})
        assert fix["antennas"]["used"] == ["a0"]
    assert Recording.load(tmp_path / "day", SITE.changed(taps=16)).values[0, 0].tolist() == list(range(16))


def test_a_model_that_needs_phase_swaps_in_only_if_clients_send_it(tmp_path):
    path = write_model(tmp_path / "model.onnx", NO_PHASE)
    with serving(model=path) as http:
        locate(http, {"links": [{"antenna": "a0", "power": [1, 1]}]})
        write_model(path, SITE)
        eventually(lambda: "needs phase" in (http.get("/v1/model").json()["refused_file"] or ""))
        locate(http, snapshot())
        write_model(path, SITE)
        eventually(lambda: http.get("/v1/model").json()["needs_phase"])


def test_the_mqtt_example_feeds_a_server_through_a_real_broker(tmp_path):
    site = NO_PHASE.changed(antennas=[Antenna(id=f"gnb-{index}") for index in range(3)])
    model = write_model(tmp_path / "model.onnx", site)
    with (
        mosquitto(tmp_path) as address,
        serving(model=model, gather_wait_s=30, gather_window_s=30) as http,
        subprocess.Popen(
            [sys.executable, ROOT / "examples/oai_mqtt.py", "--broker", address, "--url", http.server.url],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as bridge,
    ):
        try:
            assert "listening to cc_xapp" in bridge.stderr.readline()
            messages = ["not JSON"] + [
                json.dumps({"source": "gnb", "antenna_index": index, key: [(x + index) ** 2, 1, 0, 0]})
                for x, key in ((2, "shifted_cir"), (5, "srs_cir"))
                for index in range(3)
            ]
            host, port = address.split(":")
            publish.multiple([("cc_xapp", message) for message in messages], host, int(port))
            eventually(lambda: metric(http, "adapos_snapshots_total", status="ok") == 2)
            assert [json.loads(bridge.stdout.readline())["position"]["x"] for _ in range(2)] == [3, 6]
            assert "skipped a message" in bridge.stderr.readline()
        finally:
            bridge.kill()
