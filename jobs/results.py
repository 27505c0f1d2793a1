"""The result of a query as a table, CSV or JSON, in each of which users' text stays text."""

import csv
import sys
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from duckdb import DuckDBPyConnection
from pydantic_core import to_json
from rich import box
from rich.table import Column, Table
from rich.text import Text

from jobs.terminal import err, inert, out
from storage.spreadsheets import as_text

_TABLE_ROWS = 1000


def _names(result: DuckDBPyConnection) -> list[str]:
    """A repeated name gets a number, or in JSON it would hide a column."""
    names = [column[0] for column in result.description or ()]
    return [f"{n}_{seen}" if (seen := names[:at].count(n)) else n for at, n in enumerate(names)]


def _rows(result: DuckDBPyConnection) -> Iterator[tuple[Any, ...]]:
    while rows := result.fetchmany(10_000):
        yield from rows


def print_table(result: DuckDBPyConnection) -> None:
    columns = (Column(Text(inert(name)), overflow="fold") for name in _names(result))
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False)
    rows = result.fetchmany(_TABLE_ROWS + 1)
    for row in rows[:_TABLE_ROWS]:
        table.add_row(*(Text("NULL", "dim") if v is None else Text(inert(v)) for v in row))
    if not out.is_terminal:
        out.width = 1_000_000  # A pipe has no edge to wrap at.
    out.print(table)
    if len(rows) > _TABLE_ROWS:
        err.print(f"These are the first {_TABLE_ROWS:,} rows. For all, use --format csv or json.")


def print_csv(result: DuckDBPyConnection) -> None:
    writer = csv.writer(sys.stdout)
    writer.writerow(_names(result))
    writer.writerows(map(_cell, row) for row in _rows(result))


def _cell(value: object) -> object:
    if isinstance(value, str):
        return as_text(inert(value) if out.is_terminal else value)
    if isinstance(value, list | dict):
        return _json(value)
    return value.isoformat() if isinstance(value, datetime) else value


def print_json(result: DuckDBPyConnection) -> None:
    """One array, with a row a line."""
    names = _names(result)
    separator = "\n"
    sys.stdout.write("[")
    for row in _rows(result):
        sys.stdout.write(separator + _json(dict(zip(names, row, strict=True))))
        separator = ",\n"
    sys.stdout.write("\n]\n")


def _json(value: object) -> str:
    return to_json(value, bytes_mode="base64", inf_nan_mode="null", fallback=str).decode()


PRINTERS = {"table": print_table, "csv": print_csv, "json": print_json}
