"""Events from a CSV or JSON lines file, or from a pipe as they arrive."""

import csv
import io
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import charset_normalizer

from storage.errors import WatershedError
from storage.events import (
    MAX_EVENT_BYTES,
    Delivery,
    Event,
    PostEvent,
    Rejection,
    read_event,
    read_json,
    too_large,
)

_POST_COLUMNS = ("user_id", "post_id", "timestamp", "text")
_LABEL_COLUMNS = ("change", "severity", "user_severity")
_SEPARATORS = ",;\t|"
_TITLE_LINES = 20

Fields = Mapping[str, Any] | Rejection
Lines = Iterator[tuple[int, str]]

# An oversized cell is rejected once it has been read whole, or its rest would pass for rows.
csv.field_size_limit(2**31 - 1)


class EventFile:
    """The events of a file, which may be read more than once, or of stdin (``-``) or a pipe."""

    def __init__(self, path: Path, labels: bool = False) -> None:
        self._path = path
        self._labels = labels
        self.name = "stdin" if str(path) == "-" else path.name
        self.is_stream = str(path) == "-" or (path.exists() and not path.is_file())
        self._encoding = "utf-8" if self.is_stream else _encoding_of(path)

    def count(self) -> int | None:
        """The number of records, if that can be known beforehand."""
        return None if self.is_stream else sum(1 for _ in self._records())

    def __iter__(self) -> Iterator[list[Delivery]]:
        """For each record its event and, where asked for, the labels in its columns."""
        for place, fields in self._records():
            events = [read_event(fields)]
            if self._labels and isinstance(events[0], PostEvent):
                events += _labels_in(fields)
            now = datetime.now(UTC)
            yield [Delivery(event, f"{self.name} {place}", now) for event in events]

    def _open(self) -> TextIO:
        # Not sys.stdin itself: Python aborts at exit if a thread is still waiting on that.
        source = sys.stdin.fileno() if str(self._path) == "-" else self._path
        return open(source, encoding=self._encoding, errors="replace", newline="")  # noqa: PTH123

    def _records(self) -> Iterator[tuple[str, Fields]]:
        with self._open() as file:
            lines = enumerate((line.removeprefix("\ufeff") for line in file), start=1)
            passed: list[tuple[int, str]] = []
            for number, line in islice(lines, _TITLE_LINES):
                passed.append((number, line))
                if line.lstrip().startswith("{"):
                    yield from _json_records(chain(passed, lines))
                    return
                if line.lstrip().startswith("[{") or line.strip() == "[":
                    raise WatershedError(
                        f"{self.name} is a JSON array. Save it as JSON lines, one event a line."
                    )
                for separator in _SEPARATORS:
                    if "user_id" in (header := _header(line, separator)):
                        self._check(header)
                        yield from _csv_records(lines, number, header, separator)
                        return
            if any(line.strip() for _, line in passed):
                raise WatershedError(
                    f"{self.name} is neither JSON lines nor a CSV file with the columns "
                    f"{', '.join(_POST_COLUMNS)}."
                )

    def _check(self, header: list[str]) -> None:
        missing = [name for name in _POST_COLUMNS if name not in header]
        if missing and "type" not in header:
            raise WatershedError(
                f"{self.name} has no column {', '.join(missing)}. A file of posts needs "
                f"{', '.join(_POST_COLUMNS)}."
            )
        if repeated := [name for name in _POST_COLUMNS if header.count(name) > 1]:
            raise WatershedError(f"{self.name} has two columns named {repeated[0]}. Remove one.")


def _encoding_of(path: Path) -> str:
    match = charset_normalizer.from_path(
        path, threshold=1, cp_isolation=["utf_8", "utf_16", "cp1252"]
    ).best()
    if match is None:
        raise WatershedError(
            f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8."
        )
    return match.encoding


def _header(line: str, separator: str) -> list[str]:
    cells = next(csv.reader(io.StringIO(line), delimiter=separator, skipinitialspace=True), [])
    return [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in cells]


def _json_records(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[str, Fields]]:
    return ((f"line {number}", read_json(line.encode())) for number, line in lines if line.strip())


def _csv_records(
    lines: Lines, header_line: int, header: list[str], separator: str
) -> Iterator[tuple[str, Fields]]:
    # Strict, or a quote that is never closed would silently swallow the rows after it.
    reader = csv.reader(
        (line for _, line in lines), delimiter=separator, strict=True, skipinitialspace=True
    )
    while True:
        first = header_line + reader.line_num + 1
        fields: Fields
        try:
            cells = next(reader)
            if not "".join(cells).strip():
                continue
            fields = _fields(header, cells)
        except StopIteration:
            return
        except csv.Error as error:
            fields = Rejection(f"not valid CSV, check its quotes: {error}")
        last = header_line + reader.line_num
        yield (f"line {first}" if first == last else f"lines {first}-{last}"), fields


def _fields(header: list[str], cells: list[str]) -> Fields:
    if (size := sum(map(len, cells))) > MAX_EVENT_BYTES:
        return too_large(size)
    if any(cell.strip() for cell in cells[len(header) :]):
        return Rejection(
            f"the row has {len(cells)} cells and the header {len(header)}: quote its text"
        )
    stripped = zip(header, map(str.strip, cells), strict=False)
    return {name: cell for name, cell in stripped if cell or name == "text"}


def _labels_in(fields: Fields) -> list[Event | Rejection]:
    if isinstance(fields, Rejection) or not any(fields.get(name) for name in _LABEL_COLUMNS):
        return []
    return [read_event({**fields, "type": "label"})]
