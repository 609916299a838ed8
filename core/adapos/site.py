"""The site file: the radio and its antennas."""

import json
from collections import Counter
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from adapos.arrays import Floats, Ints
from adapos.errors import InputError, explain
from adapos.files import replacing

Domain = Literal["cir", "cfr"]

LIGHT_M_S = 299_792_458.0
MAX_ANTENNAS = 1024
MAX_TAPS = 4096
MAX_SUBCARRIERS = 8192


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("expected a number, not true or false")
    return value


def _three_long(value: object) -> object:
    if isinstance(value, list | tuple) and len(value) != 3:
        raise ValueError(f"expected [x, y, z], got {len(value)} values")
    return value


def _no_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("it holds a NUL character, which a recording cannot store")
    return text


_Number = Annotated[float, BeforeValidator(_not_boolean)]
_Positive = Annotated[float, Field(gt=0), BeforeValidator(_not_boolean)]
_Name = Annotated[str, Field(min_length=1), AfterValidator(_no_nul)]


class Description(BaseModel):
    """A frozen value that refuses unknown keys and numbers that are not finite."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    def __eq__(self, other: object) -> bool:
        # Pydantic's own comparison includes cached properties, and arrays have no truth value.
        return isinstance(other, type(self)) and self.model_dump() == other.model_dump()


class Antenna(Description):
    """One receive element. Antennas of one `array` share an oscillator."""

    id: _Name
    array: _Name | None = None
    position_m: Annotated[tuple[_Number, _Number, _Number], BeforeValidator(_three_long)] | None = None
    boresight_deg: _Number | None = None


class Site(Description):
    """A radio and its antennas. An antenna's index is its place in `antennas`."""

    carrier_hz: _Positive
    bandwidth_hz: _Positive
    taps: Annotated[int, Field(ge=1, le=MAX_TAPS), BeforeValidator(_not_boolean)] | None = None
    tap_spacing_s: _Positive | None = None
    subcarriers_hz: Annotated[tuple[float, ...], Field(min_length=1, max_length=MAX_SUBCARRIERS)] | None = (
        None
    )
    shared_clock: bool = True
    phase: bool = True  # false if the radios give magnitudes alone
    device_height_m: _Number | None = None
    antennas: Annotated[tuple[Antenna, ...], Field(max_length=MAX_ANTENNAS)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.antennas:
            raise ValueError("antennas: the site needs at least one")
        if twice := [name for name, count in Counter(self.ids).items() if count > 1]:
            raise ValueError(f"antennas: the id {twice[0]!r} is used twice")
        spellings: dict[str, str] = {}
        for name in filter(None, (antenna.array for antenna in self.antennas)):
            if (other := spellings.setdefault(name.strip(), name)) != name:
                raise ValueError(f"antennas: the arrays {other!r} and {name!r} differ only by spaces")
        if self.taps is None and self.subcarriers_hz is None:
            raise ValueError("give taps (for cir input) or subcarriers_hz (for cfr input)")
        for key in ("carrier_hz", "bandwidth_hz"):
            if getattr(self, key) < 1e4:
                raise ValueError(f"{key}: {getattr(self, key):g} is too small for a figure in hertz")
        if self.bandwidth_hz >= 2 * self.carrier_hz:
            raise ValueError(
                f"bandwidth_hz: {self.bandwidth_hz:g} does not fit round a carrier of {self.carrier_hz:g} Hz"
            )
        if self.tap_spacing_s and not 1 / 64 <= self.tap_spacing_s * self.bandwidth_hz <= 4:
            raise ValueError(
                f"tap_spacing_s: expected seconds, near 1 / bandwidth_hz = {1 / self.bandwidth_hz:.3g}, "
                f"not {self.tap_spacing_s:g}"
            )
        if self.subcarriers_hz:
            if len(set(self.subcarriers_hz)) < len(self.subcarriers_hz):
                raise ValueError("subcarriers_hz: an offset appears twice")
            widest_hz = max(map(abs, self.subcarriers_hz))
            too_narrow = len(self.subcarriers_hz) > 1 and widest_hz < self.bandwidth_hz / 1000
            if widest_hz > self.bandwidth_hz or too_narrow:
                raise ValueError(
                    "subcarriers_hz: expected offsets from the carrier in hertz, within the band"
                )
        return self

    @classmethod
    def of(cls, **fields: object) -> Self:
        """As the constructor, but a wrong value is an `InputError` that names it."""
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise InputError(explain(error)) from error

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a site file."""
        try:
            return cls.model_validate(json.loads(Path(path).read_bytes(), object_pairs_hook=_unique_keys))
        except OSError as error:
            raise InputError(f"cannot read the site file {path}: {error.strerror}") from error
        except ValidationError as error:
            raise InputError(f"site file {path}: {explain(error)}") from error
        except json.JSONDecodeError as error:
            raise InputError(f"site file {path} is not valid JSON: {error}{_json_hint(error)}") from error
        except (ValueError, RecursionError) as error:
            raise InputError(f"site file {path} is not valid JSON: {error}") from error

    def save(self, path: str | PathLike[str]) -> None:
        """Write a site file."""
        with replacing(Path(path)) as file:
            file.write(self.model_dump_json(indent=1, exclude_none=True).encode() + b"\n")

    def changed(self, **changes: object) -> Self:
        """A checked copy with other values for some keys."""
        return self.model_validate(self.model_dump() | changes)

    @cached_property
    def ids(self) -> tuple[str, ...]:
        return tuple(antenna.id for antenna in self.antennas)

    @cached_property
    def index(self) -> dict[str, int]:
        """Each antenna's index, by id."""
        return {name: index for index, name in enumerate(self.ids)}

    @cached_property
    def array_of(self) -> Ints:
        """[antennas] the index of each antenna's array. An antenna that stands alone is an array of one."""
        numbers: dict[str | int, int] = {}
        keys = [antenna.array or index for index, antenna in enumerate(self.antennas)]
        return np.array([numbers.setdefault(key, len(numbers)) for key in keys])

    @cached_property
    def array_names(self) -> tuple[str, ...]:
        """Each array's name, by index. An antenna that stands alone lends its id."""
        firsts = [self.antennas[index] for index in np.unique(self.array_of, return_index=True)[1]]
        return tuple(antenna.array or antenna.id for antenna in firsts)

    @cached_property
    def positions_m(self) -> Floats:
        """[antennas, 3], NaN where the site file gives none."""
        return np.array([antenna.position_m or (np.nan,) * 3 for antenna in self.antennas])

    @property
    def tap_s(self) -> float:
        """The time from one tap to the next."""
        return self.tap_spacing_s or 1 / self.bandwidth_hz

    @property
    def default_domain(self) -> Domain:
        return "cfr" if self.taps is None else "cir"

    def length(self, domain: Domain) -> int:
        """How many values one link has in `domain`."""
        length = self.taps if domain == "cir" else len(self.subcarriers_hz or ())
        if not length:
            key = "taps" if domain == "cir" else "subcarriers_hz"
            raise InputError(f"domain: {domain} input needs {key} in the site file")
        return length


def _json_hint(error: json.JSONDecodeError) -> str:
    """The cause of the slips that people make as they type JSON, which the parser's message leaves out."""
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if rest.startswith(("//", "/*", "#")):
        return ". JSON has no comments"
    if before.endswith(",") and rest.startswith(("}", "]")):
        return f". Remove the comma before {rest[0]}"
    if rest.startswith(("'", "\N{LEFT DOUBLE QUOTATION MARK}", "\N{DOUBLE LOW-9 QUOTATION MARK}")):
        return '. Text goes in straight double quotes, "like this"'
    return ""


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if twice := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise ValueError(f"the key {twice[0]!r} appears twice in one object")
    return dict(pairs)
