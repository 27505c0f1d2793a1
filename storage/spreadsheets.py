"""Users' text in a CSV cell."""

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_text(cell: str) -> str:
    """Marked where a spreadsheet would otherwise run it."""
    return f"'{cell}" if cell.startswith(_FORMULA_STARTS) else cell
