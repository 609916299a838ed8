"""The runbook's story: the racks move, and a successor is trained, compared, and swapped in and out."""

import json
import shutil
from dataclasses import replace

import numpy as np

from adapos import Client, Locator
from adapos.model_file import EMBEDDED_MODEL
from adapos.simulator import TEST_DRIVE, Setup, record
from adapos_cli.replay import post
from tests.cli.averaging_model import run_adapos
from tests.service.serving import eventually, metric, serving

REARRANGED = Setup(seed=7)  # the same walls and antennas, with all else elsewhere


def test_the_racks_move(tmp_path, capsys):
    served, old, new = (tmp_path / f"{name}.onnx" for name in ("model", "old", "new"))
    for path in (served, old):
        shutil.copy(EMBEDDED_MODEL, path)
    later = record(REARRANGED, 400, drive=TEST_DRIVE)
    replace(later, position_m=None).save(tmp_path / "later.npz")
    # With no antenna positions, the frame can come from the old model alone.
    site = REARRANGED.site
    site.changed(antennas=[{"id": a.id, "array": a.array} for a in site.antennas]).save(
        tmp_path / "site.json"
    )

    with serving(model=served, record=tmp_path / "recordings") as http, Client(str(http.base_url)) as client:
        post(client, record(REARRANGED, 3000))
        assert metric(http, "adapos_snapshots_total", status="unreliable") > 0.1 * 3000  # the alert's limit
        assert metric(http, "adapos_antenna_inconsistent") == 0

    with serving(model=served) as http, Client(str(http.base_url)) as client:
        options = "--from", old, "--site", tmp_path / "site.json", "--out", new, "--steps", 400
        assert run_adapos(capsys, "train", tmp_path / "recordings", *options).error is None
        compared = json.loads(run_adapos(capsys, "compare", old, new, tmp_path / "later.npz", "--json").out)
        assert (compared["better"], compared["same_frame"], compared["swap_accepted"]) == ("new", True, True)

        error_m, unreliable = {}, {}
        for path in (new, old):
            post(client, later[:50])
            shutil.copy(path, served)
            eventually(lambda: client.model()["id"] == Locator(served).id)
            fixes = post(client, later)
            at = np.array([(fix.position.x, fix.position.y) for fix in fixes])
            unreliable[path] = np.mean([fix.status == "unreliable" for fix in fixes])
            error_m[path] = np.linalg.norm(at - later.position_m, axis=1).mean()
    assert Locator(new).info.learned_from == ("time", "an older model")
    assert error_m[new] < 0.6
    assert unreliable[new] < 0.05 < 0.5 < unreliable[old]
