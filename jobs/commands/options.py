"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

EventsFile = Annotated[
    Path, typer.Argument(metavar="FILE", help="CSV or JSON lines, or - for stdin.", allow_dash=True)
]
Labels = Annotated[
    bool,
    typer.Option("--labels", help="Also import the columns change, severity and user_severity."),
]
