"""Recordings: many snapshots in `.npz` files, read into the site file's antenna order."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from adapos.arrays import Bools, Complexes, Floats, Ints, Texts
from adapos.errors import InputError
from adapos.files import replacing
from adapos.links import PADDING, Links
from adapos.recording_format import check_arrays, find_parts, read_arrays
from adapos.site import Domain, Site

Source = str | PathLike[str]

_LATEST_RELATIVE_S = 1e8  # later times are Unix times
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
    skipped: tuple[str, ...] = ()  # ids in the files that the site does not have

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
    def load(
        cls,
        sources: Source | Iterable[Source],
        site: Site,
        *,
        labels: bool = True,
        skip_unknown: bool = False,
    ) -> Self:
        """Read `.npz` files, or folders of them, in order. Without `labels`, positions are never read.

        An antenna that the site does not have is an error, unless `skip_unknown` and the file has others.
        """
        named = [sources] if isinstance(sources, str | PathLike) else sources
        paths = [path for source in named for path in find_parts(Path(source))]
        parts = [cls._load_part(path, site, labels, skip_unknown) for path in paths]
        recording = cls.join(cls._with_drives_apart(parts))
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
        joined["skipped"] = tuple(dict.fromkeys(name for part in parts for name in part.skipped))
        values = np.concatenate([part.values for part in parts])
        return replace(parts[0], values=values, mask=np.concatenate([part.mask for part in parts]), **joined)

    @classmethod
    def from_arrays(cls, site: Site, arrays: Mapping[str, ArrayLike]) -> Self:
        """Check arrays that are named and shaped as in a recording file."""
        return cls(site, **check_arrays(site, arrays))

    def save(self, path: Source, *, mode: int = 0o666) -> None:
        """Write one `.npz` file, whole or not at all."""
        arrays: dict[str, Any] = {self.domain: self.values, "mask": self.mask, **self._optional()}
        with replacing(Path(path), mode) as file:
            np.savez(file, antenna=np.array(self.site.ids), **arrays)

    def _optional(self) -> dict[str, Any]:
        return {key: value for key in _ABSENT if (value := getattr(self, key)) is not None}

    @classmethod
    def _load_part(cls, path: Path, site: Site, labels: bool, skip_unknown: bool) -> Self:
        try:
            return cls(
                site, **check_arrays(site, read_arrays(path, labels=labels), skip_unknown=skip_unknown)
            )
        except InputError as error:
            raise InputError(f"recording {path}: {error}") from error

    @classmethod
    def _with_drives_apart(cls, parts: list[Self]) -> list[Self]:
        """Files that each count time from their own start would weave two drives into one track.

        So where a device's relative times mostly repeat those of an earlier file, it becomes "name#2".
        """
        spans_s: dict[str, list[tuple[float, float]]] = {}
        apart = list(parts)
        for index, part in enumerate(parts):
            if part.time_s is None or len(parts) == 1:
                continue
            device = np.full(len(part), "") if part.device is None else part.device
            relative = np.abs(part.time_s) < _LATEST_RELATIVE_S
            repeated = []
            for name in np.unique(device[relative]).tolist():
                time_s = part.time_s[relative & (device == name)]
                first, last = time_s.min(), time_s.max()
                earlier = spans_s.setdefault(name, [])
                if any(min(last, b) - max(first, a) > min(last - first, b - a) / 2 for a, b in earlier):
                    repeated.append(name)
                earlier.append((first, last))
            if repeated:
                renamed = np.where(np.isin(device, repeated), np.strings.add(device, f"#{index + 1}"), device)
                apart[index] = replace(part, device=renamed)
        return apart
