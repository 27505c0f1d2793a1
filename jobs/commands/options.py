"""Arguments that several commands take."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from storage.files import FileOptions

_FILE = "Reading the file"

EventsFile = Annotated[
    Path,
    typer.Argument(
        metavar="FILE",
        help="CSV, TSV, JSON, JSON lines, Parquet or xlsx, or - for stdin.",
        allow_dash=True,
    ),
]
Column = Annotated[
    list[str] | None,
    typer.Option(
        metavar="FIELD=NAME",
        help="The column that holds a field, as in text=Message. Repeat it for others.",
        rich_help_panel=_FILE,
    ),
]
DayFirst = Annotated[
    bool | None,
    typer.Option(
        "--day-first/--month-first",
        help="How to read a date such as 01/02/2026.",
        show_default=False,
        rich_help_panel=_FILE,
    ),
]
Encoding = Annotated[
    str | None,
    typer.Option(help="If not UTF-8, UTF-16 or Windows-1252.", rich_help_panel=_FILE),
]
Labels = Annotated[
    bool,
    typer.Option("--labels", help="Also import the columns change, severity and user_severity."),
]


def file_options(
    columns: list[str] | None, day_first: bool | None, encoding: str | None
) -> "FileOptions":
    from storage.files import FileOptions

    pairs = [column.partition("=") for column in columns or ()]
    if not all(equals for _, equals, _ in pairs):
        raise typer.BadParameter("give FIELD=NAME, as in text=Message", param_hint="--column")
    return FileOptions({field.strip(): name for field, _, name in pairs}, day_first, encoding)
