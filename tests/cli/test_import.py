import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from adapos import Recording, Site
from adapos.simulator import Setup, record
from tests.cli.averaging_model import run_adapos

ARRAYS = "import arrays --axes snapshot,antenna,tap --carrier-hz 3.7e9 --bandwidth-hz 1e8"
DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(autouse=True)
def _beside_a_source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("drive.npz", h=np.ones((5, 3, 8), complex))
    Path("out").mkdir()


@pytest.fixture
def run(capsys):
    return lambda line: run_adapos(capsys, *line.split())


def contents():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["site.json", "drive.npz"])
def test_a_file_is_replaced_only_when_asked_and_no_other_is_touched(run, name):
    for mine in (name, "notes.txt"):
        Path("out", mine).write_text("a week of work")
    before = contents()
    assert f"{name} is already there" in run(f"{ARRAYS} drive.npz --out out").error
    assert contents() == before
    assert run(f"{ARRAYS} drive.npz --out out --force").error is None
    assert len(Recording.load("out/drive.npz", Site.load("out/site.json"))) == 5
    assert Path("out/notes.txt").read_text() == "a week of work"


def test_a_source_is_never_replaced(run):
    Path("out/drive.npz").symlink_to(Path("drive.npz").resolve())
    before = contents()
    for folder in (".", "out"):
        assert "is an input" in run(f"{ARRAYS} drive.npz --out {folder} --force").error
    assert "both become drive.npz" in run(f"{ARRAYS} drive.npz out/drive.npz --out new").error
    assert "is a file" in run(f"{ARRAYS} drive.npz --out drive.npz").error
    assert contents() == before


def test_the_imports_of_the_page_on_a_new_site_run_as_written(run):
    page = (DOCS / "new-site.md").read_text("utf-8")
    for name, table in zip(("antennas", "survey"), re.findall(r"(?s)```csv\n(.*?)```", page), strict=True):
        Path(f"{name}.csv").write_text(table)
    describe, label = re.findall(r"(?m)^adapos (import .*)", page.replace("\\\n", ""))
    assert run(describe).error is None
    site = Site.load("hall/site.json")
    assert (site.array_names, site.antennas[1].position_m) == (("north", "door", "ramp"), (10.04, 13.7, 2.5))

    cir = record(Setup(), 600).values[:, : len(site.ids)]
    time_s = 1_773_476_760 + np.arange(600) / 5  # from 2026-03-14 08:26 UTC
    Recording.from_arrays(site, {"antenna": site.ids, "cir": cir, "time_s": time_s}).save("day1/part.npz")
    assert "Labelled 7 of 600" in run(label).out
    assert Recording.load("hall/day1-labelled.npz", site).position_m[265].tolist() == [4.2, 9.87]
    assert "one more part" in run(f"{label} --out day1").error


@pytest.mark.parametrize(
    ("absent", "line", "said"),
    [
        ("torch", f"{ARRAYS} drive.npz --out out", "Wrote"),
        ("h5py", f"{ARRAYS} drive.npz --out out", "Wrote"),
        ("h5py", f"{ARRAYS} drive.h5 --out out", "this needs h5py; install adapos with its train extra"),
        ("scipy", "import dichasus drive --out out", "this needs scipy; install adapos with its train extra"),
    ],
)
def test_without_a_package(absent, line, said):
    Path("drive.h5").touch()
    program = f"""
import sys
class Absent:
    def find_spec(name, *_):
        if name == {absent!r}:
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Absent)
from adapos_cli.main import main
main()
"""
    ended = subprocess.run([sys.executable, "-c", program, *line.split()], capture_output=True, text=True)
    assert said in ended.stdout + ended.stderr
    assert "Traceback" not in ended.stderr
