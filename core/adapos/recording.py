"""Recordings: many snapshots in `.npz` files, read into the site file's antenna order."""

import zipfile
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from adapos.arrays import Bools, Complexes, Floats, Ints, Texts, as_complex
from adapos.errors import InputError
from adapos.files import replacing
from adapos.links import PADDING, Links
from adapos.site import Domain, Site

Source = str | PathLike[str]

_KEYS = ("antenna", "cir", "cfr", "mask", "time_s", "device", "position_m", "delay_s")
_ABSENT: dict[str, Any] = {"time_s": np.nan, "device": "", "position_m": np.nan, "delay_s": 0.0}
"""The optional fields, and what stands in for one that only some parts of a recording have."""


@dataclass(frozen=True)
class Recording:
    """Snapshots of one site. The antenna axis is the site file's, whatever order the file had."""

    site: Site
    values: Complexes  # [snapshots, antennas, taps or subcarriers] complex64
    mask: Bools  # [snapshots, antennas] false where the link is missing
    domain: Domain = "cir"
    time_s: Floats | None = None  # [snapshots] NaN where unknown
    device: Texts | None = None  # [snapshots]
    position_m: Floats | None = None  # [snapshots, 2] NaN where there is no label
    delay_s: Floats | None = None  # [snapshots, antennas]

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | Ints | Bools) -> Self:
        changes = {key: value[rows] for key, value in self._optional().items()}
        return replace(self, values=self.values[rows], mask=self.mask[rows], **changes)

    @property
    def labelled(self) -> Bools:
        """[snapshots] true where the position is known."""
        if self.position_m is None:
            return np.zeros(len(self), bool)
        return np.asarray(np.isfinite(self.position_m).all(1))

    def links(self, keep: Bools | None = None) -> Links:
        """The links that are present, or those of them that `keep` [snapshots, antennas] allows."""
        mask = self.mask if keep is None else self.mask & keep
        return Links(
            self.values, np.where(mask, np.arange(mask.shape[1]), PADDING), self.domain, self.delay_s
        )

    @classmethod
    def load(cls, sources: Source | Iterable[Source], site: Site, *, labels: bool = True) -> Self:
        """Read `.npz` files, or folders of them, in order. Without `labels`, positions are never read."""
        named = [sources] if isinstance(sources, str | PathLike) else sources
        parts = [cls._load_part(path, site, labels) for source in named for path in _parts(Path(source))]
        recording = cls.join(parts)
        if not len(recording):
            raise InputError("the recording holds no snapshots")
        return recording

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """One recording from several of the same site."""
        if not parts:
            raise InputError("no recording was given")
        if len(parts) == 1:
            return parts[0]
        if len({part.domain for part in parts}) > 1:
            raise InputError("some recordings hold cir and some cfr; they must all hold the same")
        own = [part._optional() for part in parts]
        joined: dict[str, Any] = {}
        for key, example in {key: value for fields in own for key, value in fields.items()}.items():
            joined[key] = np.concatenate(
                [
                    fields[key] if key in fields else np.full((len(part), *example.shape[1:]), _ABSENT[key])
                    for part, fields in zip(parts, own, strict=True)
                ]
            )
        values = np.concatenate([part.values for part in parts])
        return replace(parts[0], values=values, mask=np.concatenate([part.mask for part in parts]), **joined)

    @classmethod
    def from_arrays(cls, site: Site, arrays: Mapping[str, ArrayLike]) -> Self:
        """Check arrays that are named and shaped as in a recording file."""
        if unknown := [key for key in arrays if key not in _KEYS]:
            raise InputError(f"unknown key {unknown[0]!r}; a recording has {', '.join(_KEYS)}")
        if "antenna" not in arrays:
            raise InputError("the key 'antenna' is missing")
        if ("cir" in arrays) == ("cfr" in arrays):
            raise InputError("expected exactly one of the keys 'cir' and 'cfr'")
        domain: Domain = "cir" if "cir" in arrays else "cfr"
        columns = _columns(site, np.asarray(arrays["antenna"]))
        values = _values(domain, np.asarray(arrays[domain]), len(columns), site.length(domain))
        count = len(values)

        def field(key: str, kinds: str, *shapes: tuple[int, ...]) -> Any:
            return _checked(key, np.asarray(arrays[key]), kinds, shapes) if key in arrays else None

        def in_site_order(array: NDArray[Any]) -> NDArray[Any]:
            if columns == list(range(len(site.ids))):
                return array
            wide = np.zeros((count, len(site.ids), *array.shape[2:]), array.dtype)
            wide[:, columns] = array
            return wide

        mask = field("mask", "biu", values.shape[:2])
        time_s = field("time_s", "fiu", (count,))
        device = field("device", "USiu", (count,))
        position_m = field("position_m", "fiu", (count, 2), (count, 3))
        delay_s = field("delay_s", "fiu", values.shape[:2])
        return cls(
            site,
            in_site_order(values),
            in_site_order(np.ones(values.shape[:2], bool) if mask is None else mask != 0),
            domain,
            time_s=None if time_s is None else time_s.astype(np.float64),
            device=None if device is None else _text(device),
            position_m=None if position_m is None else position_m[:, :2].astype(np.float64),
            delay_s=None if delay_s is None else in_site_order(delay_s.astype(np.float64)),
        )

    def save(self, path: Source, *, mode: int = 0o666) -> None:
        """Write one `.npz` file, whole or not at all."""
        arrays: dict[str, Any] = {self.domain: self.values, "mask": self.mask, **self._optional()}
        with replacing(Path(path), mode) as file:
            np.savez(file, antenna=np.array(self.site.ids), **arrays)

    def _optional(self) -> dict[str, Any]:
        return {key: value for key in _ABSENT if (value := getattr(self, key)) is not None}

    @classmethod
    def _load_part(cls, path: Path, site: Site, labels: bool) -> Self:
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                arrays = {key: _read(archive, key) for key in archive if labels or key != "position_m"}
            return cls.from_arrays(site, arrays)
        except OSError as error:
            raise InputError(f"cannot read the recording {path}: {error.strerror}") from error
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise InputError(f"recording {path} is not an .npz file, or is cut off or damaged") from error
        except InputError as error:
            raise InputError(f"recording {path}: {error}") from error


def _parts(source: Path) -> list[Path]:
    if not source.is_dir():
        return [source]
    parts = sorted(path for path in source.glob("*.[nN][pP][zZ]") if not path.name.startswith("."))
    if not parts:
        raise InputError(f"the folder {source} holds no .npz recording")
    return parts


def _read(archive: Mapping[str, NDArray[Any]], key: str) -> NDArray[Any]:
    try:
        return archive[key]
    except ValueError as error:
        raise InputError(f"{key}: save plain numbers or text, not Python objects ({error})") from error


def _text(array: NDArray[Any]) -> Texts:
    return np.strings.decode(array, "utf-8", "replace") if array.dtype.kind == "S" else array.astype(str)


def _checked(key: str, array: NDArray[Any], kinds: str, shapes: Sequence[tuple[int, ...]]) -> NDArray[Any]:
    if array.dtype.kind not in kinds:
        expected = "text" if "U" in kinds else "booleans" if "b" in kinds else "numbers"
        raise InputError(f"{key}: expected {expected}, got {array.dtype}")
    if array.shape not in shapes:
        expected = " or ".join(str(list(shape)) for shape in shapes)
        raise InputError(f"{key}: expected the shape {expected}, got {list(array.shape)}")
    return array


def _columns(site: Site, antenna: NDArray[Any]) -> list[int]:
    names: list[str] = _text(_checked("antenna", antenna, "USiu", [(antenna.size,)])).tolist()
    for name in names:
        if name not in site.index:
            known = ", ".join(site.ids[:8]) + (", ..." if len(site.ids) > 8 else "")
            raise InputError(f"antenna: {name!r} is not in the site, which has {known}")
        if names.count(name) > 1:
            raise InputError(f"antenna: {name!r} is listed twice")
    return [site.index[name] for name in names]


def _values(domain: Domain, array: NDArray[Any], antennas: int, length: int) -> Complexes:
    is_complex = array.dtype.kind == "c"
    if array.dtype.kind not in "cfiu" or array.shape[1:] != (antennas, length, *(() if is_complex else (2,))):
        raise InputError(
            f"{domain}: for {antennas} antennas and the site's {length} "
            f"{'taps' if domain == 'cir' else 'subcarriers'}, expected complex [N, {antennas}, {length}] or "
            f"real [N, {antennas}, {length}, 2], got {array.dtype} {list(array.shape)}"
        )
    with np.errstate(over="ignore"):  # what float32 cannot hold is rejected later, link by link
        return np.ascontiguousarray(array, np.complex64) if is_complex else as_complex(array)
