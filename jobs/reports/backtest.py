"""The backtest's page."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from pathlib import Path

import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from jobs.judging.backtest import GRACE_POSTS, Backtest, Trial
from jobs.reports.pages import BLUE, GREY, ORANGE, as_image, new_plot, write_page

Measure = Callable[[Trial], float | None]


def write_backtest(path: Path, name: str, backtest: Backtest) -> None:
    sections = []
    for kind, trials in backtest.trials.items():
        present = trials[0]
        rows = sorted(
            {t.threshold: t for t in reversed(trials)}.values(), key=lambda t: t.threshold
        )
        measures: dict[str, dict[str, Measure]] = {
            "Alerts a day": {"Alerts": lambda trial: trial.by_day.total() / backtest.days}
        }
        if labelled := any(trial.episodes or trial.judged for trial in trials):
            measures["Precision and recall"] = {
                "Precision": lambda trial: trial.precision,
                "Recall": lambda trial: trial.recall,
            }
            measures["Mean delay, in hours"] = {"Delay": lambda trial: trial.delay_hours}
        plots = {
            title: _by_threshold(title, lines, rows, present) for title, lines in measures.items()
        }
        sections.append(
            {"kind": kind, "present": present, "rows": rows, "labelled": labelled, "plots": plots}
        )
    values = {"name": name, "test": backtest, "grace": GRACE_POSTS["change"]}
    write_page(path, "backtest.html", **values, sections=sections, calendar=_by_day(backtest))


def _by_threshold(
    title: str, lines: dict[str, Measure], trials: Sequence[Trial], present: Trial
) -> str:
    axes = new_plot("Threshold", title)
    for (name, measure), colour, marker in zip(lines.items(), (BLUE, ORANGE), "os", strict=False):
        values = np.array([measure(trial) for trial in trials], float)
        axes.plot(
            [trial.threshold for trial in trials], values, f"{marker}-", color=colour, label=name
        )
    axes.axvline(present.threshold, color=GREY, linestyle=":", label="Present threshold")
    axes.set_xlim(0, 1)
    axes.set_ylim(0, 1.02 if "Recall" in lines else None)
    return as_image(axes)


def _by_day(backtest: Backtest) -> str:
    axes = new_plot("", "Alerts a day", width=10)
    marked = {backtest.first_day, backtest.last_day}
    marked.update(day for trials in backtest.trials.values() for day in trials[0].by_day)
    days = sorted(marked | {day + timedelta(days=1) for day in marked})
    for (kind, trials), colour in zip(backtest.trials.items(), (ORANGE, BLUE), strict=True):
        counts = [trials[0].by_day[day] for day in days[:-1]]
        axes.stairs(counts, np.array(days, "datetime64[D]"), color=colour, label=kind.capitalize())
    axes.xaxis.set_major_locator(locator := AutoDateLocator())
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    return as_image(axes)
