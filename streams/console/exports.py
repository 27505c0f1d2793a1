"""Rows as a spreadsheet to download."""

import csv
import io
from collections.abc import Sequence

from flask import Response

from storage.spreadsheets import as_text
from streams.console.published import Found


def spreadsheet(name: str, rows: Sequence[Found]) -> Response:
    writer = csv.writer(text := io.StringIO())
    writer.writerows(row.keys() for row in rows[:1])
    writer.writerows([as_text(v) if isinstance(v, str) else v for v in r.values()] for r in rows)
    return Response(
        text.getvalue().encode("utf-8-sig"),  # Without the mark, Excel reads Windows-1252.
        mimetype="text/csv",
        headers={"Content-Disposition": f"attachment; filename={name}"},
    )
