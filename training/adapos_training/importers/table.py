"""CSV files as spreadsheets save them: any separator, lines above the header, units, decimal commas."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from adapos.arrays import Floats
from adapos.errors import InputError

Decimal = Literal["point", "comma"]

METRES = {"m": 1.0, "metres": 1.0, "meters": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}

_SEPARATORS = ",;\t| "
_EMPTY = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}
_PLAIN = str.maketrans({"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"})
_NUMBER: dict[Decimal, re.Pattern[str]] = {
    "point": re.compile(r"[-+]?(?=\.?\d)(\d*|[1-9]\d{0,2}([, ']\d{3})+)(\.\d*)?(e[-+]?\d+)?"),
    "comma": re.compile(r"[-+]?(?=,?\d)(\d*|[1-9]\d{0,2}([. ']\d{3})+)(,\d*)?(e[-+]?\d+)?"),
}


@dataclass(frozen=True)
class Column:
    """A column that a table may have."""

    headings: Sequence[str]  # in lower case, with spaces between words; the first is the usual one
    units: Mapping[str, float] | None = None  # that a heading may add, in the first of them; None for text
    required: bool = True

    def scale(self, unit: str) -> float:
        return (self.units or {}).get(unit, 1.0)

    def unit_in(self, heading: str) -> str | None:
        """The unit that `heading` gives this column, "" for none, or None if it is another column's."""
        words = " ".join(re.findall(r"[^\W_]+|°", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower()))
        for name in sorted(self.headings, key=len, reverse=True):
            if words == name:
                return ""
            unit = words.removeprefix(f"{name} ").removeprefix("in ")
            if self.units and words.startswith(f"{name} ") and unit in self.units:
                return unit
        return None


class Table:
    """The rows under the first line that names all the required `columns`. Other columns are ignored."""

    def __init__(
        self, path: Path, columns: Mapping[str, Column], encoding: str, decimal: Decimal | None = None
    ) -> None:
        self.path, self._columns, self._decimal = path, columns, decimal
        text = _text(path, encoding)
        self._separator, header = self._find_header(text)
        self._places = self._places_in(header)
        self.lines: list[int] = []
        self._rows: list[list[str]] = []
        rows = self._split(text, self._separator)
        next(row for _, row in rows if row == header)
        for line, row in rows:
            if row == header or not "".join(row).strip("-=") or (row[0].startswith("#") and not any(row[1:])):
                continue
            if any(row[len(header) :]):
                raise InputError(
                    f"{path}, line {line}: it has {len(row)} cells, and the header {len(header)}. "
                    "Is a decimal comma not in quotes?"
                )
            self.lines.append(line)
            self._rows.append(row + [""] * (len(header) - len(row)))
        if self._rows:
            self._take_units()
        if not self._rows:
            raise InputError(f"{path} has no rows under its header")

    def __contains__(self, key: str) -> bool:
        return key in self._places

    def unit(self, key: str) -> str:
        return self._places[key][1]

    def texts(self, key: str) -> list[str]:
        """[rows] "" where the cell is empty, or there is no such column."""
        return [row[self._places[key][0]] if key in self else "" for row in self._rows]

    def is_numeric(self, key: str) -> bool:
        """Whether most of the column's filled cells are numbers."""
        cells = [cell for cell, _ in self._amounts(key) if cell not in _EMPTY]
        return 2 * sum(bool(_marks_of(cell)) for cell in cells) >= len(cells)

    def numbers(self, key: str) -> Floats:
        """[rows] in the column's first unit; NaN where the cell is empty."""
        numbers = np.full(len(self._rows), np.nan)
        usual = {self._decimal} if self._decimal else self._usual_marks(key)
        for row, (cell, scale) in enumerate(self._amounts(key)):
            if cell in _EMPTY:
                continue
            marks = _marks_of(cell)
            readings = {_read(cell, mark) for mark in marks & usual or marks}
            if len(readings) > 1:
                either = " or ".join(f"{reading:.12g}" for reading in sorted(readings))
                raise self.fault(row, key, f"may mean {either}; give --decimal point or --decimal comma")
            if not readings or not math.isfinite(number := readings.pop() * scale):
                raise self.fault(row, key, "is not a number")
            numbers[row] = number
        return numbers

    def fault(self, row: int, key: str, cause: str) -> InputError:
        return InputError(f"{self.path}, line {self.lines[row]}: {key} {self.texts(key)[row][:60]!r} {cause}")

    def _amounts(self, key: str) -> Iterator[tuple[str, float]]:
        """Each cell without its unit, and that unit's size."""
        units = self._columns[key].units or {}
        usual = self._columns[key].scale(self.unit(key)) if key in self else 1.0
        for text in self.texts(key):
            cell = unicodedata.normalize("NFKC", text).translate(_PLAIN).lower().removeprefix("'")
            parts = re.fullmatch(r"(.*\d) ?([a-z°]+)", cell)
            yield (parts[1], units[parts[2]]) if parts and parts[2] in units else (cell, usual)

    def _usual_marks(self, key: str) -> set[Decimal]:
        """For a number that reads two ways: the marks of those that do not, in its column or else in any."""
        numeric = [other for other in self._places if self._columns[other].units]
        for keys in ([key], numeric):
            cells = [cell for other in keys for cell, _ in self._amounts(other)]
            if marks := {mark for own in map(_marks_of, cells) if len(own) == 1 for mark in own}:
                return marks
        # Where the comma is the decimal mark, it does not also separate the cells.
        if self._separator == "," and not any("," in cell for cell in cells):
            return {"point"}
        return set(_NUMBER)

    def _take_units(self) -> None:
        """Some tables give the units in a row of their own, under the header."""
        cells = {key: self.texts(key)[0].strip("[]() ").lower() for key in self._places}
        units = {key: cell for key, cell in cells.items() if cell in (self._columns[key].units or ())}
        if len(units) > 1 and not any(map(_marks_of, cells.values())):
            for key, unit in units.items():
                if self._columns[key].scale(self.unit(key) or unit) != self._columns[key].scale(unit):
                    raise self.fault(0, key, f"contradicts the heading's {self.unit(key)}")
                self._places[key] = self._places[key][0], unit
            del self._rows[0], self.lines[0]

    def _find_header(self, text: str) -> tuple[str, list[str]]:
        required = {key: column for key, column in self._columns.items() if column.required}
        best: tuple[int, list[str], list[str]] = (0, list(required), [])
        for separator in _SEPARATORS:
            for (_, row), _ in zip(self._split(text, separator), range(50), strict=False):
                absent = [
                    key
                    for key, column in required.items()
                    if all(column.unit_in(cell) is None for cell in row)
                ]
                if not absent:
                    return separator, row
                best = max(best, (len(required) - len(absent), absent, row), key=lambda found: found[0])
        wanted = "; ".join(f"{key} (as {', '.join(required[key].headings[:4])})" for key in best[1])
        seen = f". The nearest to a header is {', '.join(best[2])[:200]}" if best[0] else ""
        raise InputError(f"{self.path} has no header with a column for {wanted}{seen}")

    def _places_in(self, header: list[str]) -> dict[str, tuple[int, str]]:
        """Each column's index and unit."""
        places = {}
        for key, column in self._columns.items():
            found = [
                (at, unit) for at, cell in enumerate(header) if (unit := column.unit_in(cell)) is not None
            ]
            if len(found) > 1:
                first, second = (header[at] for at, _ in found[:2])
                raise InputError(f"{self.path}: both {first!r} and {second!r} could be {key}; rename one")
            if found:
                places[key] = found[0]
        return places

    def _split(self, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        try:
            for row in reader:
                yield reader.line_num, [cell.strip() for cell in row]
        except csv.Error as error:
            raise InputError(
                f"{self.path}, line {reader.line_num}: {error}; is a quote left open?"
            ) from error


def _text(path: Path, encoding: str) -> str:
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise InputError(f"{path} is a workbook; save its sheet as CSV")
    try:
        return path.read_text(encoding).removeprefix("\ufeff")
    except LookupError as error:
        raise InputError(f"--encoding: {encoding!r} is not the name of a text encoding") from error
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding} text. Save it as CSV UTF-8, or give --encoding (cp1252, utf-16)"
        ) from error


def _marks_of(cell: str) -> set[Decimal]:
    """The decimal marks with which `cell` is a number."""
    return {mark for mark, form in _NUMBER.items() if form.fullmatch(cell)}


def _read(cell: str, mark: Decimal) -> float:
    return float(re.sub("[, ']" if mark == "point" else "[. ']", "", cell).replace(",", "."))
