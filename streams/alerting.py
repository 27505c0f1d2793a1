"""The rules that turn the reading of one window into alerts."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from models.labels import CHANGES, LOW, MODERATE, NO_CHANGE, SEVERE, SEVERITIES, SEVERITY
from models.timeline import Reading
from storage.alerts import Direction, Kind
from streams.timelines import Moment, Window

_HINDSIGHT_POSTS = 3
_BASELINE_POSTS = 3
_EVIDENCE_POSTS = 3


@dataclass(frozen=True)
class Finding:
    moment: Moment
    kind: Kind
    label: str
    probability: float
    evidence: list[Moment]
    direction: Direction | None = None
    hindsight: bool | None = None


def severity_alert(window: Window, reading: Reading, cooldown_seconds: float) -> Iterator[Finding]:
    """Every severe post alerts. So does a rise, and a moderate post after the cool-down."""
    *earlier, post = window
    # A late post may have raised the timeline since the previous one was scored, and alerted then.
    before = max([earlier[-1].severity, *(m.post_severity for m in earlier)]) if earlier else LOW
    level = post.severity if post.severity > before else post.post_severity
    if level == LOW or _has_alerted(post, level):
        return
    if level == MODERATE and post.severity <= before:
        recent = (m for m in earlier if post.time - m.time < cooldown_seconds)
        if any(_has_alerted(moment, MODERATE) for moment in recent):
            return

    own = level == post.post_severity
    probabilities = window.inputs()[0][-1, SEVERITY] if own else reading.severity
    by_weight = [window[index] for index in np.argsort(-reading.attention, kind="stable")]
    evidence = list(dict.fromkeys([post, *by_weight] if own else by_weight))[:_EVIDENCE_POSTS]
    post.alerted.append(SEVERITIES[level])
    probability = float(probabilities[level:].sum())
    yield Finding(post, "severity", SEVERITIES[level], probability, evidence)


def _has_alerted(moment: Moment, level: int) -> bool:
    return any(SEVERITIES[worse] in moment.alerted for worse in range(level, SEVERE + 1))


def change_alerts(window: Window, reading: Reading, labels: list[int]) -> Iterator[Finding]:
    """A change in the newest post, or one that hindsight finds just before it: once a run."""
    newest = len(window) - 1
    for index in range(newest, max(0, newest - _HINDSIGHT_POSTS), -1):
        post, label = window[index], labels[index]
        if label == NO_CHANGE or CHANGES[label] in post.alerted:
            continue
        baseline = window[max(0, index - _BASELINE_POSTS) : index]
        worse = post.mood < fmean(moment.mood for moment in baseline)
        direction: Direction = "worsening" if worse else "improving"
        mark = f"{CHANGES[label]} {direction}"
        if any(mark in moment.alerted for moment in _alerted_neighbours(window, labels, index)):
            continue
        post.alerted += [CHANGES[label], mark]
        baseline.sort(key=lambda moment: -abs(moment.mood - post.mood))
        evidence = [post, *baseline][:_EVIDENCE_POSTS]
        probability = float(reading.change[index, label])
        hindsight = index < newest
        yield Finding(post, "change", CHANGES[label], probability, evidence, direction, hindsight)


def _alerted_neighbours(window: Window, labels: list[int], index: int) -> Iterator[Moment]:
    """On each side, the nearest post of the same run of changes that has alerted.

    Only the nearest: after a switch down and a switch up, another one down is news.
    """
    label = labels[index]
    for side in (range(index - 1, -1, -1), range(index + 1, len(window))):
        for neighbour in side:
            moment = window[neighbour]
            if CHANGES[label] in moment.alerted:
                yield moment
                break
            if label not in (labels[neighbour], moment.change):
                break
