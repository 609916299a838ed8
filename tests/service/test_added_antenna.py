"""A site file with an antenna that the model does not know."""

from contextlib import redirect_stderr
from io import StringIO

import numpy as np
import pytest

from adapos import Antenna, InputError, Locator, Recording
from adapos.simulator import Setup, record
from tests.cli.averaging_model import run_adapos, write_model
from tests.service.serving import INFER, SITE, eventually, link, locate, metric, serving, snapshot
from tests.service.test_swapping import variant

LARGER = SITE.changed(antennas=[SITE.antennas[3], Antenna(id="added", array="north"), *SITE.antennas[:3]])
WITH_ADDED = {"links": [link("added", 6), *snapshot()["links"]]}


def test_a_real_model_answers_alike_however_the_site_numbers_its_antennas():
    own = Locator()
    site = own.site.changed(antennas=[Antenna(id="added"), *own.site.antennas[::-1]])
    drive = record(Setup(), 20)
    arrays = {
        "antenna": [*own.site.ids, "added"],
        "cir": np.hstack([drive.values, 1e3 * drive.values[:, :1]]),
        "mask": np.hstack([drive.mask, np.ones((20, 1), bool)]),
    }
    fixes = Locator(site=site).locate_recording(Recording.from_arrays(site, arrays))
    np.testing.assert_allclose(fixes.position, own.locate_recording(drive).position, atol=1e-3)
    with pytest.raises(InputError, match="'a0' is not in the site file"):
        Locator(site=site.changed(antennas=site.antennas[:-1]))


def test_it_is_watched_and_recorded_until_a_model_that_knows_it_swaps_in(averaging, tmp_path):
    path, folder = tmp_path / "model.onnx", tmp_path / "recorded"
    path.write_bytes(averaging.read_bytes())
    with serving(model=path, record=folder) as http:
        assert locate(http, WITH_ADDED)["antennas"]["rejected"] == {"added": "unknown"}
        write_model(path, LARGER)
        eventually(lambda: "--site" in (http.get("/v1/model").json()["refused_file"] or ""))

    path.write_bytes(averaging.read_bytes())
    LARGER.save(tmp_path / "site.json")
    with serving(model=path, site=tmp_path / "site.json", record=folder) as http:
        fix = locate(http, WITH_ADDED)
        assert (fix["position"]["x"], fix["antennas"]["rejected"]) == (1, {"added": "unknown"})
        added = http.get("/v1/antennas").json()["antennas"][1]
        assert (added["id"], added["up"], added["in_model"], added["availability"]) == (
            "added",
            True,
            False,
            1,
        )
        assert metric(http, "adapos_unknown_links_total") == 0
        assert metric(http, "adapos_antenna_in_model") == 4
        tensors = [
            {"name": "cir", "datatype": "FP32", "shape": [1, 2, 2, 2], "data": [9] * 4 + [2] * 4},
            {"name": "antenna", "datatype": "INT64", "shape": [1, 2], "data": [1, 4]},
        ]
        assert http.post(INFER, json={"inputs": tensors}).json()["outputs"][0]["data"] == [2, 2]

        write_model(path, LARGER)
        eventually(lambda: metric(http, "adapos_antenna_in_model") == 5)
        fix = locate(http, WITH_ADDED)
        assert (fix["status"], fix["position"]["x"]) == ("ok", 2)
        path.write_bytes(averaging.read_bytes())
        eventually(lambda: metric(http, "adapos_antenna_in_model") == 4)
        assert locate(http, WITH_ADDED)["position"]["x"] == 1
    assert sorted(Recording.load(folder, LARGER).values[:, 1, 0].real) == [0, 6, 6, 6, 9]


def test_an_antenna_that_training_never_heard_is_not_listed_as_used(averaging, tmp_path):
    (tmp_path / "model.onnx").write_bytes(variant(averaging, unheard=["a1"]))
    fix = Locator(tmp_path / "model.onnx").locate(np.full((4, 2), 1 + 1j))
    assert (fix.status, fix.antennas.rejected) == ("degraded", {"a1": "unknown"})


def test_the_commands_skip_it_and_say_so(averaging, http, tmp_path, capsys):
    path = tmp_path / "drive.npz"
    cir = np.where(np.arange(5) == 1, 99, 1 + 2j)[:, None] * np.ones((12, 1, 2))
    np.savez(path, antenna=LARGER.ids, cir=cir, position_m=np.tile([1, 2], (12, 1)))
    for command, says in (
        (["locate", averaging, path], "1.0,2.0,0.5,ok"),
        (["evaluate", averaging, path, "--json"], '"mean": 0.0'),
        (["compare", averaging, averaging, path], "Live swap: accepted"),
        (["replay", path, "--url", http.server.url], "ok 12"),
    ):
        with redirect_stderr(StringIO()) as notes:
            assert says in run_adapos(capsys, *command).out
        assert "does not know: 'added'" in notes.getvalue()
