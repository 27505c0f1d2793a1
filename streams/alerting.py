"""The rules that turn the reading of one window into alerts, and mark the posts as alerted."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from models.labels import (
    CHANGES,
    ESCALATION,
    LOW,
    MODERATE,
    MOOD,
    NO_CHANGE,
    SEVERE,
    SEVERITIES,
    SEVERITY,
    SWITCH,
)
from models.timeline import HINDSIGHT_POSTS, Reading
from storage.alerts import Direction, Kind
from streams.timelines import Moments

_BASELINE_POSTS = 3
_EVIDENCE_POSTS = 3
_MOOD_STEP = 0.1

# The bits of a post's ``alerted``, which is stored. A severe alert stands for a moderate one too.
_SEVERITY_MARKS = {MODERATE: 0b1, SEVERE: 0b11}
_CHANGE_MARKS = {
    SWITCH: {"worsening": 0b100, "improving": 0b1000},
    ESCALATION: {"worsening": 0b10000, "improving": 0b100000},
}


@dataclass(frozen=True)
class Finding:
    post: np.void
    kind: Kind
    label: str
    probability: float
    evidence: list[int]
    direction: Direction | None = None
    hindsight: bool | None = None


def severity_alert(window: Moments, reading: Reading, cooldown_seconds: float) -> Iterator[Finding]:
    """Every severe post alerts. So does a rise, and a moderate post after the cool-down."""
    if window["severity"].item(-1) == LOW:
        return
    earlier, post = window[:-1], window[-1]
    # A late post may have raised the timeline since the previous one was scored, and alerted then.
    before = max(earlier["severity"][-1], earlier["post_severity"].max()) if len(earlier) else LOW
    rose = post["severity"] > before
    level = int(post["severity"] if rose else post["post_severity"])
    if level == LOW or (mark := _SEVERITY_MARKS[level]) & post["alerted"] == mark:
        return
    if level == MODERATE and not rose:
        recent = post["time"] - earlier["time"] < cooldown_seconds
        if (earlier["alerted"][recent] & mark).any():
            return

    post["alerted"] |= mark
    own = level == post["post_severity"]
    probability = (post["signals"][SEVERITY] if own else reading.severity)[level:].sum()
    weightiest = window["id"][np.argsort(-reading.attention, kind="stable")].tolist()
    evidence = list(dict.fromkeys([int(post["id"]), *weightiest] if own else weightiest))
    label = SEVERITIES[level]
    yield Finding(post.copy(), "severity", label, float(probability), evidence[:_EVIDENCE_POSTS])


def change_alerts(window: Moments, reading: Reading, labels: list[int]) -> Iterator[Finding]:
    """A change in the newest post, or one that hindsight finds just before it: once a run.

    A new model raises none on the posts that an earlier one scored.
    """
    newest = len(window) - 1
    for index in range(newest, max(0, newest - HINDSIGHT_POSTS), -1):
        if (label := labels[index]) == NO_CHANGE:
            continue
        post = window[index]
        if post["inherited"] or post["alerted"] & _either_way(label):
            continue
        baseline = window[max(0, index - _BASELINE_POSTS) : index]
        steps = post["signals"][MOOD] - baseline["signals"][:, MOOD]
        direction: Direction = "worsening" if steps.mean() < 0 else "improving"
        mark = _CHANGE_MARKS[label][direction]
        if any(other["alerted"] & mark for other in _alerted_neighbours(window, labels, index)):
            continue
        if label == ESCALATION and _echoes_a_switch(window[index - 1], steps[-1], direction):
            continue

        post["alerted"] |= mark
        most_unlike = baseline["id"][np.argsort(-np.abs(steps), kind="stable")].tolist()
        evidence = [int(post["id"]), *most_unlike][:_EVIDENCE_POSTS]
        probability, hindsight = float(reading.change[index, label]), index < newest
        yield Finding(
            post.copy(), "change", CHANGES[label], probability, evidence, direction, hindsight
        )


def _echoes_a_switch(previous: np.void, step: float, direction: Direction) -> bool:
    """Whether the post before has alerted as a switch, and this one goes no further."""
    further = step if direction == "improving" else -step
    return bool(previous["alerted"] & _CHANGE_MARKS[SWITCH][direction]) and further < _MOOD_STEP


def _either_way(label: int) -> int:
    return sum(_CHANGE_MARKS[label].values())


def _alerted_neighbours(window: Moments, labels: list[int], index: int) -> Iterator[np.void]:
    """On each side, the nearest post of the same run of changes that has alerted.

    Only the nearest: after a switch down and a switch up, another one down is news.
    """
    label = labels[index]
    for side in (range(index - 1, -1, -1), range(index + 1, len(window))):
        for neighbour in side:
            moment = window[neighbour]
            if moment["alerted"] & _either_way(label):
                yield moment
                break
            if label not in (labels[neighbour], moment["change"]):
                break
