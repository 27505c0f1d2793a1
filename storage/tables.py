"""The records of a table, in whichever form it was saved."""

import codecs
import csv
import io
import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import charset_normalizer
import pyarrow as pa
import pyarrow.parquet
from python_calamine import CalamineError, CalamineWorkbook

from storage.errors import WatershedError
from storage.events import MAX_EVENT_BYTES, Rejection, read_json, too_large
from storage.headers import Columns, plain

_SEPARATORS = ",;\t|"
_TITLE_LINES = 20
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252"]
# An array, or an object that spans lines or holds an array of records.
_JSON_DOCUMENT = re.compile(r'\s*(\[\s*($|\{|\])|\{\s*$|\{.*"\s*:\s*\[\s*\{?\s*$)')
_SPACE = re.compile(r"\s*")

Record = Mapping[str, Any] | Rejection
Records = Iterator[tuple[str, Record]]  # Each with its place in the file.
Lines = Iterator[tuple[int, str]]
Rows = Iterator[tuple[str, list[str] | Rejection]]

# An oversized cell is rejected once it has been read whole, or its rest would pass for rows.
csv.field_size_limit(2**31 - 1)


class Table:
    """A file, which may be read more than once, or stdin (``-``) or a pipe.

    A record has the fields of ``columns`` whose cells are not empty, and ``text`` even if it is.
    """

    def __init__(
        self, path: Path, columns: Columns, encoding: str | None = None, quoted: bool = True
    ) -> None:
        self._path = path
        self._columns = columns
        self._encoding = encoding and _known(encoding)
        self._quoted = quoted
        self.name = "stdin" if str(path) == "-" else path.name
        if path.is_dir():
            raise WatershedError(f"{path} is a folder. Name a file in it.")
        self.is_stream = str(path) == "-" or (path.exists() and not path.is_file())

    def __iter__(self) -> Records:
        suffix = self._path.suffix.lower()
        try:
            if suffix in _WORKBOOKS:
                yield from self._from_workbook()
            elif suffix in (".parquet", ".pq"):
                yield from self._from_parquet()
            else:
                yield from self._from_text()
        except (CalamineError, pa.ArrowInvalid) as error:
            raise WatershedError(f"{self.name} can't be read as {suffix}: {error}") from None

    def _from_parquet(self) -> Records:
        with pyarrow.parquet.ParquetFile(self._path) as file:
            names = file.schema_arrow.names
            if self._columns.missing(names):
                raise self._no_header([names])
            used = [names[place] for place in self._columns.places(names).values()]
            batches = file.iter_batches(1024, columns=list(dict.fromkeys(used)))
            rows = (row for batch in batches for row in _in_microseconds(batch).to_pylist())
            for number, row in enumerate(rows, start=1):
                yield f"row {number}", self._record(list(row), list(row.values()))

    def _from_workbook(self) -> Records:
        """Every sheet that has the header."""
        tried: list[list[str]] = []
        found = False
        with self._path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            for name in book.sheet_names:
                cells = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
                rows = (
                    (f"sheet {name} row {number}", [_as_typed(cell) for cell in row])
                    for number, row in enumerate(cells, start=1)
                )
                for _, row in islice(rows, _TITLE_LINES):
                    tried.append(row)
                    if not self._columns.missing(row):
                        found = True
                        yield from self._under(row, rows)
                        break
        if not found:
            raise self._no_header(tried)

    def _from_text(self) -> Records:
        self._encoding = self._encoding or ("utf-8" if self.is_stream else _encoding_of(self._path))
        # Not sys.stdin itself: Python aborts at exit if a thread is still waiting on that.
        source = sys.stdin.fileno() if str(self._path) == "-" else self._path
        with open(source, encoding=self._encoding, errors="replace", newline="") as file:  # noqa: PTH123
            lines = enumerate((line.removeprefix("\ufeff") for line in file), start=1)
            passed: list[tuple[int, str]] = []
            tried: list[list[str]] = []
            for number, line in islice(lines, _TITLE_LINES):
                passed.append((number, line))
                if _JSON_DOCUMENT.match(line):
                    yield from self._from_json(line + file.read(), number)
                    return
                if line.lstrip().startswith("{"):
                    yield from self._from_json_lines(chain(passed, lines))
                    return
                for separator in _SEPARATORS:
                    tried.append(_split(line, separator))
                    if not self._columns.missing(tried[-1]):
                        rows = _csv_rows if self._quoted else _bare_rows
                        yield from self._under(tried[-1], rows(lines, number, separator))
                        return
            if any(line.strip() for _, line in passed):
                raise self._no_header(tried)

    def _from_json_lines(self, lines: Iterable[tuple[int, str]]) -> Records:
        for number, line in lines:
            if not line.strip():
                continue
            # A whole export may be on its first line, and is then no single event.
            if len(line) > MAX_EVENT_BYTES and re.match(r"[^{]*\{[^{]*\[\s*\{", line):
                yield from self._from_json(line, number)
            else:
                yield from self._from_value(f"line {number}", read_json(line.encode()))

    def _from_json(self, text: str, first_line: int) -> Records:
        decoder, position, values = json.JSONDecoder(strict=False), 0, []
        try:
            while (space := _SPACE.match(text, position)) and space.end() < len(text):
                value, position = decoder.raw_decode(text, space.end())
                values += value if isinstance(value, list) else [value]
        except json.JSONDecodeError as error:
            place = f"line {first_line + error.lineno - 1}, column {error.colno}"
            raise WatershedError(f"{self.name} is not valid JSON: {error.msg}: {place}") from None
        for number, value in enumerate(values, start=1):
            yield from self._from_value(f"record {number}", value)

    def _from_value(self, place: str, value: object) -> Records:
        """A record, or those that an object such as ``{"posts": [...]}`` wraps."""
        if not isinstance(value, dict):
            yield place, value if isinstance(value, Rejection) else Rejection("not a JSON object")
            return
        try:
            record = self._record(list(value), list(value.values()))
        except WatershedError as error:
            yield place, Rejection(str(error))
            return
        lists = [v for v in value.values() if v and isinstance(v, list) and isinstance(v[0], dict)]
        if len(lists) != 1 or "text" in record or self._columns.unless in record:
            yield place, record
            return
        for number, inner in enumerate(lists[0], start=1):
            yield from self._from_value(f"record {number}", inner)

    def _under(self, as_written: list[str], rows: Rows) -> Records:
        header = list(map(plain, as_written))  # Or "Text" would pass beside "text".
        self._columns.places(header)  # It refuses an ambiguous header, even over no rows.
        for place, cells in rows:
            if isinstance(cells, Rejection):
                yield place, cells
            elif (size := sum(map(len, cells))) > MAX_EVENT_BYTES:
                yield place, too_large(size)
            elif any(cell.strip() for cell in cells[len(header) :]):
                cause = f"the row has {len(cells)} cells and the header {len(header)}"
                yield place, Rejection(f"{cause}: quote its text")
            elif "".join(cells).strip() and cells != as_written:
                yield place, self._record(header, [cell.strip() for cell in cells])

    def _record(self, header: Sequence[str], cells: Sequence[object]) -> dict[str, Any]:
        places = self._columns.places(header).items()
        found = ((name, cells[place]) for name, place in places if place < len(cells))
        # NaN, which is how pandas saves an empty cell, is the one value unequal to itself.
        filled = ((name, cell if cell == cell else None) for name, cell in found)
        return {name: cell for name, cell in filled if cell not in (None, "") or name == "text"}

    def _no_header(self, tried: list[list[str]]) -> WatershedError:
        missing = min(map(self._columns.missing, tried or [[]]), key=len)
        return WatershedError(
            f"{self.name} has no column {', '.join(missing)}. {self._columns.remedy}".strip()
        )


def _known(encoding: str) -> str:
    try:
        return codecs.lookup(encoding).name
    except LookupError:
        raise WatershedError(f"There is no encoding {encoding}. Try utf-8 or cp1252.") from None


def _encoding_of(path: Path) -> str:
    match = charset_normalizer.from_path(path, threshold=1, cp_isolation=_ENCODINGS).best()
    if match is None:
        raise WatershedError(
            f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252. Name its encoding with "
            "--encoding, or end its name in .xlsx or .parquet if it is one of those."
        )
    return match.encoding


def _in_microseconds(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Python's times have no nanoseconds."""
    fields = [
        field.with_type(pa.timestamp("us", field.type.tz))
        if pa.types.is_timestamp(field.type)
        else field
        for field in batch.schema
    ]
    return batch.cast(pa.schema(fields), safe=False)


def _as_typed(cell: object) -> str:
    """A spreadsheet keeps 15 digits. A longer number shows its exponent, as it does there."""
    return f"{cell:.15G}" if isinstance(cell, float) else str(cell)


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader(io.StringIO(line), delimiter=separator, skipinitialspace=True), [])


def _bare_rows(lines: Lines, _: int, separator: str) -> Rows:
    return ((f"line {number}", line.rstrip("\r\n").split(separator)) for number, line in lines)


def _csv_rows(lines: Lines, header_line: int, separator: str) -> Rows:
    # Strict, or a quote that is never closed would silently swallow the rows after it.
    latest = ""
    reader = csv.reader(
        (latest := line for _, line in lines),
        delimiter=separator,
        strict=True,
        skipinitialspace=True,
    )
    while True:
        first = header_line + reader.line_num + 1
        cells: list[str] | Rejection
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            cells = Rejection(f"not valid CSV, check its quotes: {error}")
        last = header_line + reader.line_num
        if isinstance(cells, Rejection) and separator == "\t" and first == last:
            cells = latest.split("\t")  # Many programs write TSV with no quoting at all.
        yield (f"line {first}" if first == last else f"lines {first}-{last}"), cells
