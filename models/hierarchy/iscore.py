"""Lift and I-Score: how far an auxiliary task is from independent of the main one."""

import math
from collections.abc import Sequence
from itertools import permutations

import numpy as np

from models.bundle import ModelError
from models.groups import SMALLEST_GROUP
from models.hierarchy.dataset import MAIN, Dataset, Task
from models.metrics import Figures, Numbers, with_intervals

Order = tuple[int, ...]  # Tasks, by their place in the data set.

_MOST_ORDERS = 720


@np.errstate(invalid="ignore", divide="ignore")
def lift(counts: Numbers) -> Numbers:
    """Support(a and b) / (Support(a) Support(b)), from counts by auxiliary and main class."""
    expected = counts.sum(-1, keepdims=True) * counts.sum(-2, keepdims=True)
    return np.asarray(counts * counts.sum((-2, -1), keepdims=True) / expected)


def i_score(counts: Numbers, positive: int | None) -> Numbers:
    """The mean of |Lift - 1| over the classes. With no positive class, each is that in turn."""
    lifts = lift(counts) if positive is None else lift(counts)[..., [positive]]
    return np.asarray(np.abs(lifts - 1).mean((-2, -1)))


def describe(data: Dataset, task: Task, seed: int = 0) -> Figures:
    """A task's lifts and I-Score, on the rows that have both labels, with intervals over people."""
    main = data.tasks[MAIN]
    both = main.known & task.known
    shape = len(task.classes), len(main.classes)
    people = np.unique(data.people[both], return_inverse=True)[1]
    tallies = np.zeros((people.max(initial=0) + 1, *shape))
    np.add.at(tallies, (people, task.labels[both], main.labels[both]), 1)
    counts = tallies.sum(0)
    if not (counts.sum(0).all() and counts.sum(1).all()):
        raise ModelError(f"A class of {task.name} or {main.name} has no row with both labels.")
    sizes = np.count_nonzero(tallies.sum(2), axis=0)
    groups = {code: name for code, name in enumerate(task.classes) if sizes[code] >= SMALLEST_GROUP}
    shown = range(shape[1]) if data.positive is None else [data.positive]

    def figures(totals: Numbers) -> Figures:
        table = totals.reshape(*totals.shape[:-1], *shape)
        lifts = lift(table)
        return {
            "i_score": i_score(table, data.positive),
            "lift": {
                name: {main.classes[other]: lifts[..., code, other] for other in shown}
                for code, name in groups.items()
            },
        }

    rows = {name: int(counts[code].sum()) for code, name in groups.items()}
    found = with_intervals(list(tallies.reshape(len(tallies), -1)), figures, seed)
    return found | {"rows": rows, "missing": int((~task.known).sum())}


def suggested_orders(i_scores: Sequence[float]) -> list[Order]:
    """The auxiliary tasks by ascending I-Score, with the main task in each position."""
    tasks = sorted(range(1, len(i_scores) + 1), key=lambda task: i_scores[task - 1])
    return [(*tasks[:place], MAIN, *tasks[place:]) for place in range(len(tasks) + 1)]


def all_orders(tasks: int) -> list[Order]:
    if (count := math.factorial(tasks)) > _MOST_ORDERS:
        raise ModelError(
            f"{tasks} tasks have {count:,} orders, and the limit is {_MOST_ORDERS}. Search the "
            "suggested orders, or use fewer tasks."
        )
    return list(permutations(range(tasks)))
