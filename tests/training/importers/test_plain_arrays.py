import h5py
import hdf5storage
import numpy as np
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st

from adapos import Recording, Site
from adapos.simulator import Setup, record
from adapos_training.importers.axes import Axes
from tests.cli.averaging_model import run_adapos

RADIO = "--carrier-hz 3.7e9 --bandwidth-hz 100e6"
IN_ORDER = f"--axes snapshot,antenna,tap {RADIO}"


@pytest.fixture(scope="module")
def true():
    return record(Setup(lost=0.1, delays=True), 40, devices=2)


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys):
    return lambda line: run_adapos(capsys, "import", "arrays", *line.split(), "--out", "out")


def load(name="drive"):
    return Recording.load(f"out/{name}.npz", Site.load("out/site.json"))


def save_hdf5(path, variables):
    with h5py.File(path, "w") as file:
        group = file.create_group("run")
        for key, array in variables["run"].items():
            group[key] = array.astype(object) if array.dtype.kind == "U" else array


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("drive.mat", scipy.io.savemat),
        ("drive.MAT", lambda *args: hdf5storage.savemat(*args, False, store_python_metadata=False)),
        ("drive.h5", save_hdf5),
    ],
    ids=["old MATLAB", "MATLAB 7.3", "HDF5"],
)
def test_every_field_arrives_from_a_struct_in_matlabs_order(run, true, name, save):
    variables = {"H": true.values.T, "t": true.time_s[None], "xy": true.position_m.T, "ok": true.mask.T}
    variables |= {"tau": true.delay_s, "names": np.array(true.site.ids, object), "tag": np.arange(40.0) % 2}
    save(name, {"run": variables | {"snr": np.zeros(3)}})
    names = "--time run.t --position run/xy --mask run.ok --delay run.tau --ids run.names --device run.tag"
    ended = run(f"{name} --axes tap,antenna,snapshot {RADIO} {names}")
    assert "Not read: run/snr [3]" in ended.out
    recording = load()
    for field in ("values", "mask", "time_s", "position_m", "delay_s"):
        np.testing.assert_array_equal(getattr(recording, field), getattr(true, field))
    assert (recording.site.ids, recording.device[:2].tolist()) == (true.site.ids, ["0", "1"])


@given(st.permutations(range(5)), st.integers(0, 5), st.tuples(*[st.integers(1, 3)] * 4))
def test_any_order_of_axes_gives_the_same_links(order, single, sizes):
    values = np.random.default_rng(0).random((*sizes, 2))
    names = [("snapshot", "array", "antenna", "tap", "part")[axis] for axis in order]
    stored = np.expand_dims(values.transpose(order), single)
    axes = Axes.of(",".join([*names[:single], "1", *names[single:]]), stored.shape)
    np.testing.assert_array_equal(axes.arranged(stored), values.reshape(sizes[0], -1, sizes[3], 2))
    by_link = values[..., :1, :1].transpose(order)
    np.testing.assert_array_equal(axes.by_link("--mask", by_link), values[..., 0, 0].reshape(sizes[0], -1))


def test_npy_files_with_an_axis_of_arrays(run, true):
    np.save("drive.npy", true.values.reshape(40, 1, 4, 2, 2, 32))
    np.save("time.npy", true.time_s)
    run(f"drive.npy --axes snapshots,arrays,antennas,antennas,taps --time time.npy {RADIO}")
    np.testing.assert_array_equal(load().values, true.values)
    np.testing.assert_array_equal(load().time_s, true.time_s)
    np.testing.assert_array_equal(load().site.array_of, true.site.array_of)


def test_integer_parts_as_an_axis_as_two_variables_and_as_a_compound(run):
    parts = np.random.default_rng(0).integers(-(2**15), 2**15, (5, 3, 8, 2), np.int16)
    with h5py.File("drive.h5", "w") as file:
        file.update(pairs=parts, i=parts[..., 0], q=parts[..., 1])
        file["compound"] = parts.view([("real", "i2"), ("imag", "i2")])[..., 0]
    for options in ("pairs --axes snapshot,antenna,tap,part", "i --imag q", "compound"):
        assert run(f"drive.h5 {IN_ORDER} --force --values {options}").error is None
        np.testing.assert_array_equal(load().values, parts @ [1, 1j])


@pytest.mark.parametrize(("real", "stored"), [("magnitude", 100), ("power", 10_000), ("db", 40)])
def test_values_without_phase_become_magnitudes(run, real, stored):
    np.save("drive.npy", np.full((5, 3, 8), stored))
    run(f"drive.npy {IN_ORDER} --real {real}")
    np.testing.assert_allclose(load().values, 100, rtol=1e-6)
    assert not load().site.phase


def test_a_wrong_sign_or_order_of_subcarriers_is_reported_until_it_is_put_right(run):
    true = record(Setup(domain="cfr", taps=64), 60)
    np.save("drive.npy", np.fft.ifftshift(true.values.conj(), -1))
    line = f"drive.npy --axes snapshot,antenna,subcarrier {RADIO} --force"
    assert "--subcarrier-order" in run(line).error
    assert "--conjugate" in run(f"{line} --subcarrier-order fft").out
    assert "seem swapped" in run(f"{line} --subcarrier-order ascending --conjugate").out
    assert run(f"{line} --subcarrier-order fft --conjugate").out.count("Warning") == 2  # short and untimed
    order = np.argsort(load().site.subcarriers_hz)
    np.testing.assert_allclose(np.array(load().site.subcarriers_hz)[order], true.site.subcarriers_hz)
    np.testing.assert_array_equal(load().values[..., order], true.values)


def test_a_site_file_serves_sources_with_some_of_its_antennas(run, true):
    true.site.save("mine.json")
    np.savez("drive.npz", cir=true.values[:, [5, 2]], antenna=["a5", "a2"])
    np.savez("all.npz", cir=true.values)
    assert run("drive.npz all.npz --axes snapshot,antenna,tap --site mine.json").error is None
    assert np.flatnonzero(load().mask[0]).tolist() == [2, 5]
    np.testing.assert_array_equal(load().values[:, 5], true.values[:, 5])
    np.testing.assert_array_equal(load("all").values, true.values)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"drive.npz {IN_ORDER}", "--values. It has h [5, 3, 8], size [5, 3, 8], t [4]"),
        (f"drive.npz {IN_ORDER} --values H", "no variable 'H'"),
        (f"drive.npz {RADIO} --values h", "shape [5, 3, 8]. Say what the axes are"),
        (f"drive.npz {RADIO} --values h --axes snapshot,tap", "does not fit the shape"),
        (f"drive.npz {RADIO} --values h --axes snapshot,1,tap", "does not fit the shape"),
        (f"drive.npz {RADIO} --values h --axes time,antenna,tap", "'time' is none of"),
        (f"drive.npz {RADIO} --values size --axes snapshot,part,tap", "so 2 long"),
        (f"drive.npz {IN_ORDER} --values size", "size is real"),
        (f"drive.npz {IN_ORDER} --values size --real power", "negative"),
        (f"drive.npz {IN_ORDER} --values h --real power", "do not go together"),
        (f"drive.npz {IN_ORDER} --values h --time t", "5 snapshots, so expected [5], got [4]"),
        (f"drive.npz {IN_ORDER} --values h --mask t", "one value a link"),
        (f"drive.npz {IN_ORDER} --values h --ids t", "3 antennas, but 4 are listed"),
        (f"drive.npz {IN_ORDER} --values h --carrier-hz 3.7", "too small for a figure in hertz"),
        ("drive.npz --axes snapshot,antenna,tap --values h", "--carrier-hz"),
        (f"drive.npz {IN_ORDER} --site site.json", "leave out the options"),
        (f"objects.npy {IN_ORDER}", "Python objects"),
        (f"cut.mat {IN_ORDER}", "cut off or damaged"),
        (f"nowhere.h5 {IN_ORDER}", "there is no file"),
    ],
)
def test_a_mistake_is_named(tmp_path, run, line, cause):
    np.savez("drive.npz", h=np.ones((5, 3, 8), complex), size=-np.ones((5, 3, 8)), t=np.arange(4))
    np.save("objects.npy", np.array([{}]))
    (tmp_path / "cut.mat").write_text("MATLAB 5.0")
    assert cause in run(line).error
    assert not (tmp_path / "out").exists()
