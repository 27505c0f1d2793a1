"""Tables of figures, and how a terminal shows them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import rich.table
from rich import box

from jobs.terminal import inert, out
from models.groups import SMALLEST_GROUP
from models.metrics import Figures


class Table(NamedTuple):
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


def print_tables(tables: Iterable[Table]) -> None:
    if not out.is_terminal:
        out.width = 1000  # A pipe has no edge to wrap at.
    for title, headings, rows, note in tables:
        columns = (rich.table.Column(inert(heading), overflow="fold") for heading in headings)
        grid = rich.table.Table(
            *columns, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0)
        )
        for row in rows:
            grid.add_row(*map(inert, row))
        out.print(inert(title), style="bold")
        out.print(grid)
        out.print(inert(note) + "\n" * bool(note))


def group_table(title: str, groups: Figures) -> Table:
    def rate(figures: Figures, name: str) -> str:
        return with_interval(figures[name], figures["intervals"][name])

    return Table(
        f"{title}, by group",
        ["Fact", "Group", "People", "Recall (95 %)", "False alarms (95 %)"],
        [
            [fact, group, f"{own['people']:,}", rate(own, "recall"), rate(own, "false_alarm_rate")]
            for fact, shown in groups.items()
            for group, own in shown.items()
        ],
        f"Groups of under {SMALLEST_GROUP} people are not shown.",
    )


def number(value: float | None, digits: int = 2) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def with_interval(value: float | None, bounds: Sequence[float] | None, digits: int = 2) -> str:
    return number(value, digits) + (f" ({bounds[0]:.2f}-{bounds[1]:.2f})" if bounds else "")
