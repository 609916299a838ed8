"""The Fraunhofer IIS fingerprinting sets, 5G and UWB: HDF5 files with one row for each link."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple

import h5py
import numpy as np
from numpy.typing import NDArray

from adapos.arrays import Floats, Ints
from adapos.errors import InputError
from adapos.recording import Recording
from adapos.site import Site
from adapos_training.importers.destination import Imported
from adapos_training.importers.variables import as_names

RadioName = Literal["5g", "uwb"]


class _Radio(NamedTuple):
    carrier_hz: float
    bandwidth_hz: float
    tap_spacing_s: float
    taps: int


_RADIOS: dict[RadioName, _Radio] = {
    "5g": _Radio(3.7e9, 100e6, 1 / 122.88e6, 128),
    "uwb": _Radio(4e9, 499.2e6, 1e-9, 366),
}
_COLUMNS = ("A_ID", "B_ID", "TD", "TD_OFFSET", "POS_X", "POS_Y", "TIME_STAMP")
_LONGEST_PAUSE_S = 5.0  # rows further apart than this only share a number that the burst counter used again
_ROWS_A_BLOCK = 8192


def recording_name(path: Path) -> str:
    """The published split becomes `train` and `test`, which no command then mixes up as parts of one."""
    published = re.fullmatch(r"(?:5g|uwb)_(train|test)(?:ing)?_data", path.stem.lower())
    return published[1] if published else path.stem


def read_site(paths: Sequence[Path], radio: RadioName | None = None) -> Site:
    """The radio and all anchors of the files. They do not say where the anchors are."""
    anchors: set[str] = set()
    radios = set()
    for path in paths:
        try:
            with _opened(path) as file:
                anchors.update(as_names(np.unique(_column(file, "A_ID"))))
                taps = file["CIR_R"].shape[1]
            radios.add(_RADIOS[radio or _radio_of(path, taps)]._replace(taps=taps))
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
    if len(radios) > 1:
        raise InputError("the files differ in their radio or their number of taps; import them apart")
    return Site.of(**radios.pop()._asdict(), antennas=[{"id": name} for name in sorted(anchors)])


def read_recording(path: Path, site: Site) -> Imported:
    """One snapshot for each burst, in order of time, with whichever links it has."""
    with _opened(path) as file:
        anchors, anchor = np.unique(_column(file, "A_ID"), return_inverse=True)
        antenna = np.array([site.index[name] for name in as_names(anchors)])[anchor]
        arrival_s, offset_s, x_m, y_m, time_s = (_numbers(file, key) for key in _COLUMNS[2:])
        snapshot = _snapshots(_column(file, "B_ID"), time_s)
        shape = int(snapshot.max()) + 1, len(site.ids)

        timed = np.flatnonzero(np.isfinite(arrival_s - offset_s))
        rows = np.sort(timed[np.unique((snapshot * shape[1] + antenna)[timed], return_index=True)[1]])
        values = np.zeros((*shape, site.length("cir")), np.complex64)
        for start in range(0, len(snapshot), _ROWS_A_BLOCK):
            block = slice(start, start + _ROWS_A_BLOCK)
            own = rows[(rows >= block.start) & (rows < block.stop)]
            for part, key in ((values.real, "CIR_R"), (values.imag, "CIR_I")):
                part[snapshot[own], antenna[own]] = file[key][block][own - start]

    mask, delay_s = np.zeros(shape, bool), np.zeros(shape)
    mask[snapshot[rows], antenna[rows]] = True
    # TD is when the signal arrived, and TD_OFFSET is how far into the stored taps that was.
    delay_s[snapshot[rows], antenna[rows]] = (arrival_s - offset_s)[rows]
    position_m = np.stack([_means(snapshot, x_m), _means(snapshot, y_m)], 1)
    arrays = {"cir": values, "mask": mask, "delay_s": delay_s, "position_m": position_m}
    recording = Recording.from_arrays(
        site, {**arrays, "antenna": site.ids, "time_s": _means(snapshot, time_s)}
    )

    outside = (offset_s[rows] < 0) | (offset_s[rows] > site.length("cir") * site.tap_s)
    counts = {
        "Kept {:,} snapshot(s) that lack some links.": np.count_nonzero(~mask.all(1)),
        "Kept {:,} link(s) whose TD_OFFSET puts the arrival outside their taps.": np.count_nonzero(outside),
        "Dropped {:,} row(s) without a TD or TD_OFFSET.": len(snapshot) - len(timed),
        "Dropped {:,} row(s) that repeat an anchor within a burst.": len(timed) - len(rows),
    }
    return Imported(recording, [note.format(count) for note, count in counts.items() if count])


@contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    if not path.is_file():
        raise InputError("there is no such file")
    try:
        with h5py.File(path, "r") as file:
            keys = (*_COLUMNS, "CIR_R", "CIR_I")
            if absent := [key for key in keys if not isinstance(file.get(key), h5py.Dataset)]:
                raise InputError(f"it has no {', '.join(absent)}; for other HDF5 files, use import arrays")
            real, imag = file["CIR_R"], file["CIR_I"]
            numeric = {real.dtype.kind, imag.dtype.kind} <= set("fiu")
            if not numeric or real.ndim != 2 or real.shape != imag.shape or not real.size:
                raise InputError(
                    f"CIR_R and CIR_I: expected numbers [rows, taps], got {real.dtype} {list(real.shape)} "
                    f"and {imag.dtype} {list(imag.shape)}"
                )
            yield file
    except OSError as error:
        raise InputError(f"cannot read it as HDF5; is it still zipped, or cut off? {error}") from error


def _column(file: h5py.File, key: str) -> NDArray[Any]:
    """[rows]"""
    column, rows = np.ravel(file[key][()]), len(file["CIR_R"])
    if len(column) != rows:
        raise InputError(f"{key}: expected one value for each of the {rows} rows of CIR_R, got {len(column)}")
    return column


def _numbers(file: h5py.File, key: str) -> Floats:
    column = _column(file, key)
    if column.dtype.kind not in "fiu":
        raise InputError(f"{key}: expected numbers, got {column.dtype}")
    return np.where(np.isfinite(column), column.astype(np.float64), np.nan)


def _radio_of(path: Path, taps: int) -> RadioName:
    """The files do not state their radio, so go by the published names and lengths."""
    fitting = [name for name, radio in _RADIOS.items() if name in path.name.lower() or taps == radio.taps]
    if len(fitting) != 1:
        raise InputError(f"its name and its {taps} taps do not settle its radio; give --radio 5g or uwb")
    return fitting[0]


def _snapshots(burst: NDArray[Any], time_s: Floats) -> Ints:
    """[rows] the snapshot of each row. Snapshots are numbered in order of time."""
    number = np.unique(burst, return_inverse=True)[1]
    order = np.lexsort((time_s, number))
    starts = (np.diff(number[order]) != 0) | (np.diff(time_s[order]) > _LONGEST_PAUSE_S)
    group = np.empty(len(order), int)
    group[order] = np.concatenate([[0], np.cumsum(starts)])
    return np.argsort(np.argsort(_means(group, time_s), kind="stable"))[group]


def _means(group: Ints, values: Floats) -> Floats:
    """[groups] the mean of each group's `values` [rows] that are not NaN."""
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.bincount(group, np.where(known, values, 0)) / np.bincount(group, known)
