"""Each page's examples, run as written. A test does only what the page's prose leaves to its reader."""

import logging
import re
import shutil
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy.io import savemat

from adapos import Locator, Recording, Site
from adapos.arrays import as_pairs
from adapos.model_file import EMBEDDED_MODEL
from adapos.simulator import TEST_DRIVE, Setup, record
from adapos.simulator.paths import Paths, trace
from adapos.simulator.radio import sample
from adapos_training.paper import PAPER
from tests.docs.pages import PAGES, ROOT, examples, read
from tests.docs.reader import SKIPPED, Reader, to_run
from tests.service.serving import eventually
from tests.training.importers import dichasus_writer

FOLLOWED = set()
DEMO = Setup()


def follows(page):
    FOLLOWED.add(page)
    return pytest.mark.parametrize("reader", [page], indirect=True)


@pytest.fixture
def reader(request, tmp_path, monkeypatch, capsys, caplog):
    monkeypatch.chdir(tmp_path)
    for name in (
        "adapos_training",
        "adapos_service",
    ):  # the commands set these up as for a process of their own
        monkeypatch.setattr(logging.getLogger(name), "handlers", [])
        caplog.set_level(logging.INFO, name)
    with Reader(request.param, capsys) as reader:
        yield reader
    assert reader.left == [], "the test stopped before the end of the page"


@pytest.fixture(scope="module")
def drive():
    return record(DEMO, 100, drive=TEST_DRIVE)


@pytest.fixture
def demo_files(reader, drive):
    """The files that most pages take for granted."""
    DEMO.site.save("site.json")
    shutil.copy(EMBEDDED_MODEL, "model.onnx")
    drive.save("test.npz")


def test_every_page_with_examples_is_followed():
    assert {page for page in PAGES if to_run(page)} == FOLLOWED


def test_every_reason_to_skip_is_still_needed():
    texts = [example.text for page in PAGES for example in examples(read(page))]
    assert [start for start in SKIPPED if not any(re.match(start, text) for text in texts)] == []


@follows("README.md")
def test_the_readme(reader):
    Path("examples").symlink_to(ROOT / "examples")
    reader.run("adapos serve")
    assert '"status":"degraded"' in reader.follow(until="adapos simulate")
    assert "true metres" in reader.follow(until="import adapos")
    status, x, y, _ = reader.follow().split()
    truth_m = np.load("sim/test.npz")["position_m"][0]
    assert (status, [float(x), float(y)]) == ("degraded", pytest.approx(truth_m, abs=1.5))


def heard_by(site, drive):
    """The drive in the demo's hall, as the antennas of another site hear it."""
    paths = trace(DEMO.scene, site, np.column_stack([drive.position_m, np.ones(len(drive))]))
    cir = sample(DEMO, Paths(paths.delay_s - paths.delay_s.min((1, 2), keepdims=True) + 5e-8, paths.gain))
    return Recording.from_arrays(site, {"antenna": site.ids, "cir": cir, "time_s": drive.time_s})


@follows("new-site.md")
def test_a_new_site(reader):
    reader.follow(until="adapos inspect")
    drive = record(Setup(arrays=1, elements=1), 2000, start_s=1_773_476_760)  # from 2026-03-14 08:26 UTC
    heard_by(Site.load("hall/site.json"), drive).save("drive.npz")
    assert "no_fix 2000" in reader.run("adapos replay drive.npz")
    reader.stop_server()
    assert "No problem found" in reader.follow(until="adapos import positions")
    assert "Labelled 7 of 2,000" in reader.follow(until="adapos train")
    reader.steps = 60
    assert "metres in the site frame" in reader.follow()
    assert "no_fix" not in reader.run("adapos replay drive.npz")


def write_antennas(path, site):
    rows = [(each.id, each.array, *each.position_m, each.boresight_deg) for each in site.antennas]
    Path(path).write_text("id,array,x,y,z,boresight\n" + "".join(",".join(map(str, r)) + "\n" for r in rows))


@follows("importing.md")
def test_importing(reader, drive):
    savemat("drive.mat", {"H": drive.values.T, "t": drive.time_s, "pos": drive.position_m})
    write_antennas("antennas.csv", DEMO.site)
    replace(drive, position_m=None).save("day1/part.npz")
    survey = np.column_stack([drive.time_s, drive.position_m])[::3]
    np.savetxt("survey.csv", survey, delimiter=",", header="time,x,y", comments="")
    assert "Labelled 100 of 100" in reader.follow(until="traced/train.npz")
    np.testing.assert_array_equal(Recording.load("mine/drive.npz", DEMO.site).values, drive.values)

    Path("traced").mkdir()
    write_antennas("traced/antennas.csv", DEMO.site)
    for name in ("train", "test"):
        taps = drive.values.reshape(len(drive), 1, DEMO.arrays, DEMO.elements, 1, DEMO.taps)
        np.savez(f"traced/{name}.npz", taps=taps, time_s=drive.time_s, position_m=drive.position_m)
    assert "true metres" in reader.follow(until="adapos replay")
    assert "100 snapshots" in reader.follow()


def write_fraunhofer(path, drive):
    burst, anchor = np.argwhere(drive.mask).T
    cir, position_m = drive.values[burst, anchor], drive.position_m[burst]
    with h5py.File(path, "w") as file:
        file.update(A_ID=anchor, B_ID=burst, CIR_R=cir.real, CIR_I=cir.imag, TIME_STAMP=drive.time_s[burst])
        file.update(POS_X=position_m[:, 0], POS_Y=position_m[:, 1])
        file.update(TD=drive.delay_s[burst, anchor], TD_OFFSET=np.zeros(len(burst)))


@follows("public-data.md")
def test_public_data(reader):
    drive = dichasus_writer.simulate(12)
    for name in ("cf02", "cf03", "cf04"):
        drive.write(Path("downloads"), name=f"dichasus-{name}")
    assert "after an affine fit" in reader.follow(until="adapos import fraunhofer")

    drive = record(Setup(arrays=6, elements=1, taps=128, bandwidth_hz=122.88e6, delays=True), 30)
    for name in ("training", "test"):
        write_fraunhofer(f"downloads/5G_{name}_data.hdf5", drive)
    assert "Wrote 5g/train.npz: 30 snapshots of 6 antennas" in reader.follow()


@follows("training.md")
def test_training(reader, demo_files, drive):
    drive.save("drive.npz")
    drive.save("fresh/part.npz")
    Path("model.onnx").rename("old.onnx")
    reader.follow()
    assert Locator("model.onnx").site.ids == DEMO.site.ids


@follows("evaluation.md")
def test_evaluation(reader, demo_files, drive):
    drive.save("recordings/part.npz")
    for name in ("old", "new"):
        shutil.copy(EMBEDDED_MODEL, f"{name}.onnx")
    assert '"by_antennas"' in reader.follow(until="adapos compare")
    assert "Kruskal stress" in Path("report.html").read_text("utf-8")
    assert "Same frame: yes" in reader.follow(until="import numpy")
    assert reader.follow().endswith("true metres\n")


@follows("research.md")
def test_research(reader, monkeypatch):
    setup = Setup(width_m=10, depth_m=8, arrays=4, elements=1, taps=16)
    setup.site.save("site.json")
    record(setup, 400).save("train.npz")
    record(setup, 50, drive=TEST_DRIVE).save("test.npz")
    brief = replace(PAPER, steps=lambda _: 10).resized(width=16, layers=1)
    monkeypatch.setattr("adapos_training.paper.PAPER", brief)
    assert "after an affine fit" in reader.follow()
    assert Locator("mine.onnx").info.preset == "mine"


@follows("paper.md")
def test_the_paper(reader):
    reader.run("adapos simulate DATA")
    assert "continuity" in reader.follow()


@follows("serving.md")
def test_serving(reader, demo_files):
    reader.follow(until="/disable")
    assert "no_fix 100" in reader.run("adapos replay test.npz")
    eventually(lambda: list(Path("day1").glob("adapos-*.npz")))
    assert '"disabled"' in reader.follow()


@follows("runbook.md")
def test_the_site_has_changed(reader, demo_files):
    def record_a_drive():
        reader.run("adapos serve model.onnx --record recordings")
        reader.run("adapos replay test.npz")
        reader.stop_server()

    for next_step in ("fresh", "adapos compare"):
        record_a_drive()
        reader.follow(until=next_step)
    record_a_drive()
    said = reader.follow()
    for phrase in ("Same frame: yes", "Better on this recording:", "Live swap: accepted"):
        assert phrase in said
        assert phrase in read("runbook.md")


@follows("http.md")
def test_http(reader, demo_files, drive):
    reader.run("adapos serve model.onnx")
    reader.names.update(cir=as_pairs(drive.values[:1]), antenna=np.arange(16)[None])
    reader.follow(until="import adapos")
    assert reader.names["position"][0] == pytest.approx(drive.position_m[0], abs=1)
    reader.names.update(cir=drive.values[0, [0, 2]], cirs=drive.values, heard=drive.mask)
    reader.follow()
    assert (reader.names["fix"].antennas.used, len(reader.names["fixes"])) == (["a0", "a2"], len(drive))


@follows("formats.md")
def test_formats(reader, drive):
    reader.names.update(cir=drive.values[:, :3], time_s=drive.time_s)
    site = Site.model_validate_json(reader.left[0].text)
    reader.follow()
    assert len(Recording.load("drive.npz", site)) == len(drive)
