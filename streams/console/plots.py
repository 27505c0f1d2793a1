"""The console's plots, as SVG."""

import io
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime

import matplotlib
from flask import Response
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from streams.console.published import Found

_BLUE, _ORANGE, _RED, _PURPLE, _GREY = "#0b62a4", "#b45309", "#b91c1c", "#7e22ce", "#6b7280"
_MARKS = (
    ("Switch", "hindsight_change", "switch", {"marker": "D", "c": _PURPLE}),
    ("Escalation", "hindsight_change", "escalation", {"marker": "^", "c": _BLUE}),
    ("High", "post_severity", "moderate", {"ms": 13, "marker": "s", "mfc": "none", "c": _ORANGE}),
    ("Urgent", "post_severity", "severe", {"ms": 14, "marker": "o", "mfc": "none", "c": _RED}),
)
_drawing = threading.Lock()  # Matplotlib is not thread-safe.


def mood(scores: Sequence[Found], narrow: bool) -> Response:
    read = [score for score in scores if score["mood"] is not None]
    with _plot(narrow) as (axes, response):
        axes.axhline(0, color="#d1d5db", linewidth=1)
        axes.plot(*_points(read), ".-", color=_GREY, linewidth=1)
        for name, column, label, style in _MARKS:
            if marked := [score for score in read if score[column] == label]:
                axes.plot(*_points(marked), linestyle="", label=name, mew=1.5, **style)
        axes.set_ylim(-1.15, 1.15)
        axes.set_yticks([-1, 0, 1], ["Bad", "Even", "Good"])
    return response


def alerts_a_day(days: Sequence[Found], span: int, narrow: bool) -> Response:
    when, severity, change = ([day[key] for day in days] for key in ("day", "severity", "change"))
    with _plot(narrow) as (axes, response):
        axes.bar(when, severity, color=_RED, label="Severity")
        axes.bar(when, change, bottom=severity, color=_BLUE, label="Change")
        now = datetime.now(UTC).timestamp() / 86_400
        axes.set_xlim(now - span, now + 1)
        axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    return response


def _points(scores: Sequence[Found]) -> tuple[list[float], list[float]]:
    return [score["timestamp"] for score in scores], [score["mood"] for score in scores]


@contextmanager
def _plot(narrow: bool) -> Iterator[tuple[Axes, Response]]:
    """The response is filled when the block ends."""
    policy = "default-src 'none'; style-src 'unsafe-inline'"
    response = Response(mimetype="image/svg+xml", headers={"Content-Security-Policy": policy})
    with _drawing, matplotlib.rc_context({"svg.fonttype": "none"}):
        figure, margin = (Figure((4, 2.4)), 0.14) if narrow else (Figure((9, 2.4)), 0.06)
        axes = figure.add_axes(
            (margin, 0.2, 0.98 - margin, 0.66)
        )  # A layout pass doubles the time.
        axes.spines[["top", "right"]].set_visible(False)
        yield axes, response
        locator = dates.AutoDateLocator(UTC, minticks=2, maxticks=5 if narrow else 9)
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, UTC))
        if axes.get_legend_handles_labels()[0]:
            figure.legend(
                loc="upper right", ncols=4, frameon=False, columnspacing=0.6, handletextpad=0.2
            )
        figure.savefig(drawing := io.BytesIO(), format="svg", metadata={"Creator": None})
    response.set_data(drawing.getvalue())
