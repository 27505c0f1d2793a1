"""Reads posts in the light of their timelines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import multimode
from typing import NamedTuple

import numpy as np

from models.labels import CHANGES, ESCALATION, MOOD, NO_CHANGE, SEVERITIES, SWITCH
from models.model import Model
from models.timeline import Reading
from streams.alerting import Finding, change_alerts, severity_alert
from streams.settings import Settings
from streams.timelines import UNREAD, Moments, Timeline

_HINDSIGHT_REACH = 8  # The posts after which a post's hindsight label is settled.
_READ_TOGETHER = 256  # Posts.


class Place(NamedTuple):
    """Where a post has been put. It holds while the timeline only grows at its end."""

    timeline: Timeline
    at: int
    newest: int  # A late post or an edit already has a future.
    stays: bool  # Whether it revises its neighbours' hindsight.

    def windows(self) -> list[Moments]:
        """Its own, and then any later one whose hindsight it changes."""
        reach = min(self.at + _HINDSIGHT_REACH, self.newest) if self.stays else self.at
        return [self.timeline.window(end) for end in sorted({self.at, reach})]


class _Read(NamedTuple):
    window: Moments
    reading: Reading
    labels: list[int]


@dataclass(frozen=True)
class Assessment:
    scores: dict[str, object]  # Columns of the post's Score.
    findings: list[Finding]
    hindsight: dict[int, str]  # The labels that it changed, by post.


class Assessor:
    def __init__(self, model: Model, settings: Settings) -> None:
        self._model = model
        self._cooldown_seconds = settings.cooldown_hours * 3600
        self._by_vote = settings.user_severity == "vote"

    def assess(self, places: Sequence[Place]) -> Iterator[Assessment]:
        """The network reads many windows at once. The rules then take the posts in turn."""
        for start in range(0, len(places), _READ_TOGETHER):
            part = [(p.windows(), p.stays) for p in places[start : start + _READ_TOGETHER]]
            read = iter(self._read([window for windows, _ in part for window in windows]))
            for windows, stays in part:
                yield self._assess(list(islice(read, len(windows))), stays)

    def _assess(self, read: Sequence[_Read], stays: bool) -> Assessment:
        window, reading, labels = read[0]
        post = window[-1]
        post["change"] = post["hindsight"] = labels[-1]
        post["severity"] = post["window_severity"]
        findings = [*severity_alert(window, reading, self._cooldown_seconds)]
        findings += change_alerts(window, reading, labels)

        hindsight = dict(revised for own in read if stays for revised in _revise(own))
        scores = {
            "change": CHANGES[labels[-1]],
            "p_switch": round(reading.change.item(-1, SWITCH), 4),
            "p_escalation": round(reading.change.item(-1, ESCALATION), 4),
            "mood": round(post["signals"].item(MOOD), 4),
            "post_severity": SEVERITIES[post["post_severity"]],
            "severity": SEVERITIES[post["severity"]],
            "hindsight_change": CHANGES[post["hindsight"]],
            "alerted": int(post["alerted"]),
        }
        return Assessment(scores, findings, hindsight)

    def user_severity(self, timelines: Sequence[Timeline]) -> str | None:
        levels: list[int] = []
        for timeline in timelines:
            severities = timeline.moments["window_severity"]
            ends = list(timeline.window_ends())
            if unread := [timeline.window(end) for end in ends if severities[end] == UNREAD]:
                self._read(unread)
            levels += map(severities.item, ends)
        if not levels:
            return None
        return SEVERITIES[max(multimode(levels) if self._by_vote else levels)]

    def _read(self, windows: Sequence[Moments]) -> list[_Read]:
        """It also notes each window's severity on its last post."""
        readings = self._model.read([(window["signals"], window["time"]) for window in windows])
        thresholds = self._model.thresholds
        labels = thresholds.changes_of(np.concatenate([reading.change for reading in readings]))
        read, end = [], 0
        for window, reading in zip(windows, readings, strict=True):
            worst = max(window["post_severity"].tobytes())  # Of bytes, at a third of NumPy's cost.
            window["window_severity"][-1] = thresholds.window_severity_of(reading.severity, worst)
            start, end = end, end + len(window)
            # The first post has nothing to have changed from.
            read.append(_Read(window, reading, [NO_CHANGE, *labels[start + 1 : end]]))
        return read


def _revise(read: _Read) -> Iterator[tuple[int, str]]:
    window, _, labels = read
    first = max(1, len(window) - 1 - _HINDSIGHT_REACH)
    hindsight = window["hindsight"]
    for index, old in enumerate(hindsight[first:].tolist(), first):
        if old != labels[index]:
            hindsight[index] = labels[index]
            yield int(window["id"][index]), CHANGES[labels[index]]
