"""Dates as people and spreadsheets write them. The order of day and month is never guessed."""

import re
from datetime import datetime, timedelta

from dateutil import parser

from storage.errors import WatershedError

_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?)?")
_NUMBER = re.compile(r"\d{1,20}([.,]\d+)?")
_LONGEST = 100
_DAY_AND_MONTH = re.compile(r"(?<![\d:./+-])(\d\d?) ?([./-]) ?(\d\d?) ?\2 ?(?:\d{4}|\d\d)(?![\d:])")
# JavaScript names the zone in brackets, and dateutil reads GMT+1 as POSIX does, an hour behind.
_ZONE_NAMES = re.compile(r"\(.*\)|(?:GMT|UTC)(?=[+-]\d)")
# The zones of RFC 5322 but CST, which like other abbreviations means different things by country.
_HOURS = {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_HOURS |= {"CET": 1, "CEST": 2}
_SPREADSHEET_EPOCH = datetime.fromisoformat("1899-12-30")
_SPREADSHEET_DAYS = range(29_221, 73_051)  # From 1980 to 2099.
_DEFAULTS = datetime.fromisoformat("2001-01-01"), datetime.fromisoformat("2002-03-02")


class DateReader:
    def __init__(self, day_first: bool | None) -> None:
        self._day_first = day_first
        self._orders: set[bool] = set()
        self._ambiguous: tuple[str, str] | None = None

    def survey(self, value: object, place: str) -> None:
        """Note what a date shows of its file's order: 13/01 can only be day first."""
        if match := isinstance(value, str) and _DAY_AND_MONTH.search(value):
            if (order := _order_of(match)) is None:
                self._ambiguous = self._ambiguous or (match[0], place)
            elif match[1] != match[3]:
                self._orders.add(order)

    def settle(self) -> None:
        if self._day_first is None and len(self._orders) == 1:
            [self._day_first] = self._orders
        if self._day_first is None and self._ambiguous:
            raise _undecided(*self._ambiguous)

    def __call__(self, value: object, place: str) -> object:
        """A form that events accept. A ValueError doesn't quote the value, which may be a post."""
        text = str(value).strip()
        if not isinstance(value, str | int | float) or _ISO.fullmatch(text):
            return text if isinstance(value, str) else value
        if len(text) > _LONGEST:
            raise ValueError("too long to be a date")
        if _NUMBER.fullmatch(text) and not re.fullmatch(r"(19|20)\d{6}(\d{6})?", text):
            return _from_number(float(text.replace(",", ".")))
        day_first = False
        if match := _DAY_AND_MONTH.search(text):
            day_first = self._order(match, place)
        text = _ZONE_NAMES.sub("", text)
        try:
            one, other = (
                parser.parse(text, default=default, dayfirst=day_first, tzinfos=_offset)
                for default in _DEFAULTS
            )
        except (parser.ParserError, OverflowError):
            raise ValueError("not a date. ISO 8601, as in 2026-03-01 09:30, always works") from None
        if one != other:
            raise ValueError("a date needs its day, month and year")
        return one

    def _order(self, match: re.Match[str], place: str) -> bool:
        own = _order_of(match)
        if self._day_first is None:
            if own is None:
                raise _undecided(match[0], place)
            return own
        if own not in (None, self._day_first) and match[1] != match[3]:
            raise ValueError(f"not {'day' if self._day_first else 'month'} first, like the rest")
        return self._day_first


def _order_of(match: re.Match[str]) -> bool | None:
    """Whether the day is first, or None if that can't be told and matters."""
    first, second = int(match[1]), int(match[3])
    return first > 12 if first == second or max(first, second) > 12 else None


def _undecided(date: str, place: str) -> WatershedError:
    return WatershedError(
        f"The date {date} in {place} could be day first or month first. Say which, with "
        "--day-first or --month-first."
    )


def _from_number(number: float) -> datetime | float:
    if int(number) in _SPREADSHEET_DAYS:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    while number > 1e14:  # Microseconds or nanoseconds. Events take seconds and milliseconds.
        number /= 1000
    return number


def _offset(zone: str | None, seconds: int | None) -> int | None:
    if seconds is not None or zone is None:
        return seconds
    if zone not in _HOURS:
        raise ValueError("its time zone is unknown or ambiguous. Give an offset, such as +01:00")
    return _HOURS[zone] * 3600
