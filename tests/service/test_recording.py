"""Recording what arrives."""

import asyncio
import os
import shutil
import stat
import time
from pathlib import Path

import numpy as np
import pytest

from adapos import InputError, Recording, Site
from adapos.files import replacing
from adapos.links import Links
from adapos_service.recorder import Recorder
from adapos_service.settings import Settings
from tests.service.serving import SITE, eventually, link, locate, metric, serving, snapshot


def test_a_site_alone_records_what_training_reads(tmp_path):
    site = Site.model_validate({**SITE.model_dump(), "subcarriers_hz": (-5e7, 0)})
    site.save(tmp_path / "site.json")
    folder, before_s = tmp_path / "recorded", time.time()
    with serving(site=tmp_path / "site.json", record=folder) as http:
        assert http.get("/readyz").status_code == 200
        assert http.get("/v1/model").json()["id"] is None
        links = [link("a3", 7, delay_s=1e-6), link("zz"), link("a0", 8), link("a1") | {"re": [1]}]
        answer = locate(http, {"links": links, "device": "agv", "time_s": 12.5})
        assert (answer["status"], answer["position"], answer["model"]) == ("no_fix", None, None)
        assert answer["antennas"]["used"] == ["a0", "a3"]
        eventually(lambda: list(folder.glob("*.npz")))
        locate(http, {"links": []})
        locate(http, {"links": [{"antenna": "a2", "re": [1, 1], "im": [0, 0]}], "domain": "cfr"})

    recording = Recording.load(folder, site)
    assert recording.mask.tolist() == [[True, False, False, True], [False, False, True, False]]
    assert recording.values[0, [0, 3], 0].tolist() == [8 + 2j, 7 + 2j]
    np.testing.assert_allclose(recording.values[1, 2], [1, 0], atol=1e-6)
    assert recording.delay_s[0, 3] == 1e-6
    assert recording.device.tolist() == ["agv", ""]
    assert recording.time_s[0] == 12.5
    assert before_s <= recording.time_s[1] <= time.time()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())] == [0o700, 0o600]


def record_times(folder, times_s, **settings):
    recorder = Recorder(SITE, folder, Settings(record_max_mb=0.04, **settings))
    count = len(times_s)
    recorder.add(
        Links(np.ones((count, 1, 2), np.complex64), np.zeros((count, 1), int)), [None] * count, times_s
    )
    recorder.stop()
    asyncio.run(recorder.run())
    assert sum(path.stat().st_size for path in folder.glob("adapos-*")) == recorder.size_bytes <= 40_000
    return recorder


def test_recording_stops_at_the_cap_and_says_so_also_after_a_restart(tmp_path, caplog):
    recorder = record_times(tmp_path, range(2000))
    assert recorder.state == "full"
    assert "--record-max-mb" in caplog.text
    assert recorder.stored + recorder.dropped == 2000
    assert record_times(tmp_path, range(2000, 4000)).stored == 0
    assert Recording.load(tmp_path, SITE).time_s.tolist() == list(range(recorder.stored))


def test_keeping_the_newest_deletes_only_its_own_oldest_parts(tmp_path):
    (tmp_path / "labelled.npz").write_text("the user's")
    assert record_times(tmp_path, range(2000), record_keep_newest=True).dropped == 0
    assert (tmp_path / "labelled.npz").read_text() == "the user's"
    kept_s = Recording.load(sorted(tmp_path.glob("adapos-*")), SITE).time_s.tolist()
    assert len(kept_s) > 100
    assert kept_s == list(range(2000 - len(kept_s), 2000))


def test_a_failing_disk_does_not_stop_positioning(averaging, tmp_path):
    folder = tmp_path / "recorded"
    with serving(model=averaging, record=folder) as http:
        shutil.rmtree(folder)
        folder.touch()
        locate(http, snapshot())
        eventually(lambda: metric(http, "adapos_recording_snapshots_total", result="dropped") == 1)
        assert http.get("/v1/model").json()["recording"] == "failing"
        folder.unlink()
        assert locate(http, snapshot(9))["status"] == "ok"
        eventually(lambda: metric(http, "adapos_recording_up") == 1)
    assert Recording.load(folder, SITE).values[:, 0, 0].tolist() == [9 + 2j]
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700


def test_what_a_kill_left_half_written_is_removed_at_the_next_start(tmp_path):
    with replacing(tmp_path / "part.npz") as file:
        abandoned = Path(file.name)
    abandoned.touch()
    os.utime(abandoned, (0, 0))
    with replacing(tmp_path / "another.npz"):
        Recorder(SITE, tmp_path, Settings())
    assert sorted(path.name for path in tmp_path.iterdir()) == ["another.npz", "part.npz"]


def test_a_folder_that_cannot_be_written_is_refused_at_start(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot record in"):
        Recorder(SITE, tmp_path / "file", Settings())
