"""Recordings that are plain arrays, in a file whose layout the user describes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from adapos.errors import InputError
from adapos.recording import Recording
from adapos.site import Antenna, Site
from adapos_training.importers.antenna_table import described
from adapos_training.importers.axes import Axes
from adapos_training.importers.destination import Imported
from adapos_training.importers.radio import Radio
from adapos_training.importers.variables import Variables, as_names, listed, read_variables

Real = Literal["magnitude", "power", "db"]

_OPTIONS = {
    "antenna": "--ids",
    "time_s": "--time",
    "position_m": "--position",
    "device": "--device",
    "mask": "--mask",
    "delay_s": "--delay",
}
"""The option that names the variable for each key of a recording."""


@dataclass(frozen=True)
class Layout:
    """Where a file keeps what. A name is a variable's, or the path of an `.npy` file."""

    axes: str | None = None
    values: str | None = None  # default: the only array of three axes or more
    imag: str | None = None  # if `values` holds only the real parts
    real: Real | None = None  # what the values are, if they have no phase
    conjugate: bool = False
    names: Mapping[str, str | None] = field(default_factory=dict)  # by key; default: the key itself

    @property
    def files(self) -> list[Path]:
        """The files that are read besides the source."""
        names = (self.values, self.imag, *self.names.values())
        return [Path(name) for name in names if name and name.lower().endswith(".npy")]


class _Source:
    """A file's variables. It remembers which were asked for."""

    def __init__(self, path: Path) -> None:
        self.variables = read_variables(path)
        self.unread = dict(self.variables)

    def take(self, option: str, name: str) -> NDArray[Any]:
        if name.lower().endswith(".npy"):
            try:
                return next(iter(read_variables(Path(name)).values()))
            except InputError as error:
                raise InputError(f"{option} {name}: {error}") from error
        key = name if name in self.variables else name.replace(".", "/").removeprefix("/")
        if key not in self.variables:
            raise InputError(f"{option}: it has no variable {name!r}, only {listed(self.variables)}")
        self.unread.pop(key, None)
        return self.variables[key]


def read_recording(
    path: Path, layout: Layout, site: Site | Radio, antennas: Sequence[Antenna] | None = None
) -> Imported:
    """With a `Radio` in place of a site, the site is made from it, the file and the table of `antennas`."""
    source = _Source(path)
    axes, values = _values(source, layout)
    found = {
        key: source.take(option, layout.names.get(key) or key)
        for key, option in _OPTIONS.items()
        if layout.names.get(key) or key in source.variables
    }
    known = site.antennas if isinstance(site, Site) else antennas
    ids = _ids(found.pop("antenna", None), axes.links[1], known)
    if isinstance(site, Radio):
        own = _antennas(ids, axes)
        phase = layout.real is None
        site = site.site(described(own, antennas) if antennas else own, axes.domain, values.shape[2], phase)
    elif layout.real and site.phase:
        raise InputError(
            f'--real {layout.real}: these values have no phase, so the site needs "phase": false'
        )

    arrays: dict[str, Any] = {"antenna": ids, axes.domain: values}
    for key, array in found.items():
        if key in ("mask", "delay_s"):
            arrays[key] = axes.by_link(_OPTIONS[key], array)
        else:
            column = axes.by_snapshot(_OPTIONS[key], array, (2, 3) if key == "position_m" else ())
            arrays[key] = as_names(column) if key == "device" else column
    notes = [f"Not read: {listed(source.unread)}."] if source.unread else []
    return Imported(Recording.from_arrays(site, arrays), notes)


def _values(source: _Source, layout: Layout) -> tuple[Axes, NDArray[Any]]:
    """Complex [snapshots, antennas, taps or subcarriers]."""
    name = layout.values or _only_candidate(source.variables)
    given = source.take("--values", name)
    if given.dtype.kind not in "cfiu":
        raise InputError(f"--values: expected {name} to be an array of numbers, got {given.dtype}")
    axes = Axes.of(layout.axes, given.shape)
    forms = {
        "complex numbers": given.dtype.kind == "c",
        "the axis part": "part" in axes.names,
        "--imag": layout.imag,
        "--real": layout.real,
    }
    if len(stated := [form for form, is_so in forms.items() if is_so]) > 1:
        raise InputError(f"{name}: {stated[0]} and {stated[1]} do not go together")
    if not stated:
        raise InputError(
            f"{name} is real. Name an axis of real and imaginary parts as part in --axes, or the imaginary "
            "parts with --imag. If there is no phase, give --real magnitude, power or db"
        )
    values = axes.arranged(given)
    with np.errstate(all="ignore"):  # a value that is not finite spoils only its own link
        if "part" in axes.names:
            values = values[..., 0] + np.complex64(1j) * values[..., 1]
        elif layout.imag:
            imag = source.take("--imag", layout.imag)
            if imag.shape != given.shape or imag.dtype.kind not in "fiu":
                raise InputError(
                    f"--imag: expected real numbers {list(given.shape)}, got {imag.dtype} {list(imag.shape)}"
                )
            values = values + np.complex64(1j) * axes.arranged(imag)
        elif layout.real:
            values = _magnitudes(values, layout.real) + np.complex64(0)
    return axes, values.conj() if layout.conjugate else values


def _only_candidate(variables: Variables) -> str:
    candidates = [name for name, array in variables.items() if array.ndim >= 3 or len(variables) == 1]
    if len(candidates) != 1:
        raise InputError(f"name the channel's variable with --values. It has {listed(variables)}")
    return candidates[0]


def _magnitudes(values: NDArray[Any], real: Real) -> NDArray[Any]:
    values = values.astype(np.result_type(values, np.float32))
    if real == "db":
        return np.asarray(10 ** (values / 20))
    if (values < 0).any():
        raise InputError(f"--real {real}: some values are negative. Are they in db, or real parts?")
    return np.sqrt(values) if real == "power" else values


def _ids(stored: NDArray[Any] | None, count: int, known: Sequence[Antenna] | None) -> list[str]:
    """[antennas] from the file, else in the order of the site file or the table, else numbered."""
    if stored is None and not known:
        return [f"a{number}" for number in range(count)]
    ids = [antenna.id for antenna in known or ()] if stored is None else as_names(stored)
    if len(ids) != count:
        raise InputError(
            f"--axes makes it {count} antennas, but {len(ids)} are listed"
            + ("; if it holds only some, name their ids with --ids" if stored is None else " in --ids")
        )
    return ids


def _antennas(ids: Sequence[str], axes: Axes) -> list[Antenna]:
    if "" in ids or any("\0" in name for name in ids):
        raise InputError("--ids: an id is empty, or is not text")
    elements = axes.size("antenna")
    grouped = "array" in axes.names and elements > 1
    return [
        Antenna(id=name, array=f"array{number // elements}" if grouped else None)
        for number, name in enumerate(ids)
    ]
