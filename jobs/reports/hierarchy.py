"""The page of a hierarchy search."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from jobs.hierarchy.tables import chain, plan_tables, search_tables
from jobs.reports.pages import BLUE, GREY, ORANGE, as_image, new_plot, write_page
from models.metrics import Figures

_PLOTTED_ORDERS = 24


def write_hierarchy(path: Path, name: str, found: Figures) -> None:
    groups = {
        f"{fact}: {group}": own
        for fact, shown in found["groups"].items()
        for group, own in shown.items()
    }
    write_page(
        path,
        "hierarchy.html",
        name=name,
        found=found,
        plan=list(plan_tables(found)),
        search=list(search_tables(found)),
        i_scores=_with_intervals("I-Score", "i_score", found["tasks"]),
        orders=_orders(found),
        recall=_with_intervals("Recall", "recall", groups),
        false_alarms=_with_intervals("False-alarm rate", "false_alarm_rate", groups),
    )


def _rows(label: str, names: Sequence[str]) -> Axes:
    axes = new_plot(label, "", width=7, height=0.9 + 0.24 * len(names))
    # A dollar sign would start a formula.
    axes.set_yticks(range(len(names)), [name[:48] for name in names], parse_math=False)
    axes.set_ylim(len(names) - 0.4, -0.6)
    return axes


def _with_intervals(label: str, key: str, rows: Figures) -> str:
    axes = _rows(f"{label}, with its 95 % interval", list(rows))
    for place, row in enumerate(rows.values()):
        if row[key] is not None:
            axes.hlines(place, *row["intervals"][key], color=BLUE)
            axes.plot(row[key], place, "o", color=BLUE)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return as_image(axes)


def _orders(found: Figures) -> str:
    orders = [o for n, o in enumerate(found["orders"]) if n < _PLOTTED_ORDERS or o["suggested"]]
    axes = _rows("Test macro-F1, with its SD over the folds", [chain(o["order"]) for o in orders])
    for place, order in enumerate(orders):
        style, colour = ("s", ORANGE) if order["suggested"] else ("o", BLUE)
        axes.errorbar(order["macro_f1"], place, xerr=order["macro_f1_sd"], fmt=style, color=colour)
    axes.plot([], "s", color=ORANGE, label="Suggested")
    single = found["models"]["single-task"]["macro_f1"]
    axes.axvline(single, color=GREY, linestyle=":", label="Single-task")
    return as_image(axes)
