"""A CSV file of where the antennas hang."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from adapos.errors import InputError, explain
from adapos.site import Antenna
from adapos_training.importers.table import METRES, Column, Decimal, Table

_DEGREES = {"deg": 1.0, "degrees": 1.0, "°": 1.0, "rad": math.degrees(1)}
_SUMMARIES = ("total", "totals", "sum", "average", "mean")
_COLUMNS = {
    "id": Column(("id", "antenna", "anchor", "name", "antenna id", "anchor id", "a id")),
    "x": Column(("x", "pos x", "position x"), METRES),
    "y": Column(("y", "pos y", "position y"), METRES),
    "z": Column(("z", "height", "pos z", "position z"), METRES),
    "array": Column(("array", "array id", "array name"), required=False),
    "boresight": Column(("boresight",), _DEGREES, required=False),
}


def read_antennas(path: Path, encoding: str = "utf-8", decimal: Decimal | None = None) -> list[Antenna]:
    """In the order of the rows."""
    table = Table(path, _COLUMNS, encoding, decimal)
    positions_m = np.stack([table.numbers(key) for key in "xyz"], 1).round(9)
    columns = table.texts("id"), table.texts("array"), positions_m, table.numbers("boresight")
    antennas: dict[str, Antenna] = {}
    for row, (name, array, position_m, boresight_deg) in enumerate(zip(*columns, strict=True)):
        absent = np.isnan(position_m)
        if not name:
            raise table.fault(row, "id", "is empty")
        if name.lower() in _SUMMARIES:
            raise table.fault(row, "id", "looks like a row that sums up the others; remove it")
        if name in antennas:
            raise table.fault(row, "id", "is listed twice")
        if absent.any():
            raise table.fault(row, "id", f"has no {'xyz'[absent.argmax()]}; every row needs x, y and z")
        try:
            antennas[name] = Antenna(
                id=name,
                array=array or None,
                position_m=position_m.tolist(),
                boresight_deg=None if math.isnan(boresight_deg) else boresight_deg,
            )
        except ValidationError as error:
            raise InputError(f"{path}, line {table.lines[row]}: {explain(error)}") from error
    return list(antennas.values())


def described(antennas: Sequence[Antenna], table: Sequence[Antenna]) -> list[Antenna]:
    """The `antennas` of some data, with what the `table` says of each. Its other antennas follow."""
    rows = {row.id: row for row in table}
    if absent := [antenna.id for antenna in antennas if antenna.id not in rows]:
        raise InputError(
            f"--antennas: the table has no row for {absent[0]!r}. It lists {', '.join(list(rows)[:8])}"
            + (", ..." if len(rows) > 8 else "")
        )
    own = [each.model_copy(update=rows.pop(each.id).model_dump(exclude_none=True)) for each in antennas]
    return [*own, *rows.values()]
