"""Dates and times of day in a table, as Unix seconds."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cached_property
from typing import Literal
from zoneinfo import ZoneInfo

from dateutil import parser

from adapos.errors import InputError

DateOrder = Literal["dmy", "mdy"]

_NO_DATE = datetime(1, 1, 1)


@dataclass(frozen=True)
class Calendar:
    """What a written time may leave unsaid."""

    zone: str | None = None  # such as Europe/Berlin, UTC or +02:00
    order: DateOrder | None = None

    def unix_s(self, text: str) -> float:
        """Raises a `ValueError` whose message completes a sentence about `text`."""
        moment = self._parsed(text)
        if moment.tzinfo is None:
            if self._usual_zone is None:
                raise ValueError("names no time zone; give --timezone, such as UTC, Europe/Berlin or +02:00")
            moment = moment.replace(tzinfo=self._usual_zone)
            if moment.utcoffset() != moment.replace(fold=1).utcoffset():
                raise ValueError(
                    "falls where the clocks change; give --timezone as an offset, such as +02:00"
                )
        return moment.timestamp()

    @cached_property
    def _usual_zone(self) -> tzinfo | None:
        if self.zone is None:
            return None
        try:
            return datetime.strptime(self.zone, "%z").tzinfo if self.zone[:1] in "+-" else ZoneInfo(self.zone)
        except (ValueError, LookupError, OSError) as error:
            raise InputError(f"--timezone: {self.zone!r} is not like UTC, Europe/Berlin or +02:00") from error

    def _parsed(self, text: str) -> datetime:
        if ":" not in text:
            raise ValueError("is neither seconds nor a date with a time of day")
        if re.match(r"\d{4}\D", text):
            days_first = [False]
        elif self.order or re.match(r"\d\d?\.\d\d?\.", text):  # only day.month. is written with full stops
            days_first = [self.order != "mdy"]
        else:
            days_first = [False, True]
        # The parser would read GMT+2 as POSIX does, as two hours behind.
        text = re.sub(r"(?i)(?:UTC|GMT)(?=[-+]\d)", "", text)
        try:
            readings = {
                parser.parse(text, default=_NO_DATE, dayfirst=first, tzinfos=self._stated_zone)
                for first in days_first
            }
        except (ValueError, OverflowError) as error:
            raise ValueError("is not a date and time, such as 2026-03-14 09:26:53.5+01:00") from error
        if len(readings) > 1:
            raise ValueError("may start with the day or the month; give --date-order dmy or mdy")
        if (moment := readings.pop()).year == _NO_DATE.year:
            raise ValueError("has no date; a spreadsheet saves only what the cell's format shows")
        return moment

    @staticmethod
    def _stated_zone(name: str | None, offset_s: int | None) -> tzinfo | None:
        """An abbreviation such as CST names several zones, so it is left to `zone`."""
        if offset_s is not None:
            return timezone(timedelta(seconds=offset_s))
        return UTC if name in ("UTC", "GMT") else None
