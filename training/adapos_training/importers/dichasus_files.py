"""The JSON files that come with DICHASUS recordings: `spec.json`, and each recording's offsets."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from adapos.arrays import Complexes
from adapos.errors import InputError, explain
from adapos.site import Site

_Vector = tuple[float, float, float]
_OFFSETS_PREFIX = "reftx-offsets-"


class _Published(BaseModel):
    """The publishers add keys from time to time, so unknown ones pass."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class _Array(_Published):
    name: str | None = None
    assignments: Annotated[list[Annotated[list[int], Field(min_length=1)]], Field(min_length=1)]
    spacing_x_m: float | None = Field(None, alias="spacingX")
    spacing_y_m: float | None = Field(None, alias="spacingY")
    location: _Vector | None = None
    direction: _Vector | None = None
    rightvector: _Vector | None = None
    upvector: _Vector = (0.0, 0.0, 1.0)

    def elements(self) -> Iterator[tuple[int, dict[str, object]]]:
        """Each element's raw index, and its place. Seen from the front, the rows are read like a page."""
        for row, indices in enumerate(self.assignments):
            for column, index in enumerate(indices):
                rows_up = (len(self.assignments) - 1) / 2 - row
                yield index, self._place(column - (len(indices) - 1) / 2, rows_up)

    def _place(self, columns_right: float, rows_up: float) -> dict[str, object]:
        if not (self.location and self.direction and self.spacing_x_m and any(self.direction[:2])):
            return {}
        right = np.array(self.rightvector) if self.rightvector else np.cross(self.upvector, self.direction)
        position_m = (
            np.array(self.location)
            + columns_right * self.spacing_x_m * right / np.linalg.norm(right)
            + rows_up * (self.spacing_y_m or self.spacing_x_m) * np.array(self.upvector)
        )
        facing_deg = np.degrees(np.arctan2(self.direction[1], self.direction[0]))
        return {"position_m": position_m.round(5).tolist(), "boresight_deg": round(float(facing_deg), 2)}


class Spec(_Published):
    frequency: float
    bandwidth: float
    antennas: list[_Array]

    @model_validator(mode="after")
    def _check(self) -> Self:
        indices = sorted(index for array in self.antennas for row in array.assignments for index in row)
        if indices != list(range(len(indices))):
            raise ValueError(f"assignments: expected each number from 0 to {len(indices) - 1} once")
        return self

    def site(self, taps: int) -> Site:
        """Antennas are in the order of the records, and an id is the raw index."""
        antennas = {
            index: {"id": str(index), "array": array.name or f"array{number}", **place}
            for number, array in enumerate(self.antennas)
            for index, place in array.elements()
        }
        in_order = [antennas[index] for index in range(len(antennas))]
        return Site.of(carrier_hz=self.frequency, bandwidth_hz=self.bandwidth, taps=taps, antennas=in_order)


class Offsets(_Published):
    """Each receiver's error, by raw index."""

    cpo: list[float]  # of phase, in radians
    sto: list[float]  # of time, in samples

    def correction(self, subcarriers: int) -> Complexes:
        """[antennas, subcarriers] exp(j (2 pi sto k / K + cpo)), in the FFT order of the records.

        k counts from the lowest subcarrier, not from the carrier.
        """
        turns = np.outer(self.sto, np.fft.ifftshift(np.arange(subcarriers))) / subcarriers
        return np.asarray(np.exp(1j * (2 * np.pi * turns + np.array(self.cpo)[:, None])), np.complex64)


_Model = TypeVar("_Model", bound=_Published)


def read(kind: type[_Model], path: Path) -> _Model:
    try:
        return kind.model_validate(json.loads(path.read_bytes()))
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error)}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error


@dataclass(frozen=True)
class Download:
    """The files of one import."""

    spec: Path
    recordings: list[Path]
    offsets: list[Path | None]  # for each recording; None to leave it uncalibrated

    @classmethod
    def find(
        cls, sources: Sequence[Path], spec: Path | None, offsets: Sequence[Path], *, calibrate: bool = True
    ) -> Self:
        """`sources` are recordings, folders of them, or their JSON files, which otherwise lie beside them."""
        named = {path.name: path for path in sources if path.suffix == ".json"}
        recordings = [
            path
            for source in sources
            if source.suffix != ".json"
            for path in (sorted(source.glob("[!.]*.tfrecords")) if source.is_dir() else [source])
        ]
        if not recordings:
            raise InputError("no .tfrecords file was given, or found in the folders given")
        if absent := [path for path in recordings if not path.is_file()]:
            raise InputError(f"there is no file {absent[0]}")

        def beside(recording: Path, name: str, advice: str) -> Path:
            if not (path := named.get(name, recording.with_name(name))).is_file():
                raise InputError(f"there is no {name} beside {recording}; download it, or {advice}")
            return path

        spec = spec or beside(recordings[0], "spec.json", "name it with --spec")
        if offsets and (len(offsets) != len(recordings) or not calibrate):
            raise InputError("--offsets: give it once for each recording, in order, and without --no-offsets")
        if not calibrate:
            return cls(spec, recordings, [None] * len(recordings))
        advice = "name it with --offsets. Without it phases and delays are wrong, which --no-offsets accepts"
        found = offsets or [beside(path, f"{_OFFSETS_PREFIX}{path.stem}.json", advice) for path in recordings]
        return cls(spec, recordings, list(found))
