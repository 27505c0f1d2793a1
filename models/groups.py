"""Whether a model works equally well for each self-declared group."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from models.metrics import Figures, Numbers, with_intervals

SMALLEST_GROUP = 20  # People. Figures for fewer could be traced to one of them.
_YOUNG = 30
_OLDEST = 120
_MISSING = {"", "-", "?", "n/a", "na", "nan", "null", "prefer not to say", "unknown"}


def class_of(value: object) -> str | None:
    """One spelling for each answer, or None where there was none."""
    text = re.sub(r"^(\d+)\.0+$", r"\1", " ".join(str(value).casefold().split()))
    return None if value is None or text in _MISSING else text


def age_band(age: float | None) -> str | None:
    if age is None or not 0 < age <= _OLDEST:
        return None
    return f"{_YOUNG} or under" if age <= _YOUNG else f"over {_YOUNG}"


def flag_counts(gold: ArrayLike, given: ArrayLike) -> Numbers:
    """True negatives, false alarms, misses and hits."""
    cells = 2 * np.asarray(gold, int) + np.asarray(given, int)
    return np.bincount(cells, minlength=4).astype(float)


def by_group(facts: Mapping[str, Sequence[str | None]], counts: Sequence[Numbers]) -> Figures:
    """Recall and false-alarm rate in each group, from each person's facts and ``flag_counts``."""
    figures: Figures = {}
    for fact, values in facts.items():
        members = defaultdict(list)
        for value, own in zip(values, counts, strict=True):
            if value is not None and own.any():
                members[value].append(own)
        shown = {
            group: {"people": len(people)} | with_intervals(people, _rates)
            for group, people in sorted(members.items())
            if len(people) >= SMALLEST_GROUP
        }
        figures |= {fact: shown} if shown else {}
    return figures


@np.errstate(invalid="ignore")
def _rates(totals: Numbers) -> Figures:
    quiet, false_alarms, misses, hits = np.moveaxis(totals, -1, 0)
    return {
        "recall": hits / (hits + misses),
        "false_alarm_rate": false_alarms / (false_alarms + quiet),
    }
