"""Reads one post in the light of its timeline."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from models.labels import CHANGES, ESCALATION, MOOD, NO_CHANGE, SEVERITIES, SWITCH
from models.model import Model
from models.timeline import Reading
from streams.alerting import Finding, change_alerts, severity_alert
from streams.settings import Settings
from streams.timelines import UNREAD, Moments, Timeline

_HINDSIGHT_REACH = 8  # The posts after which a post's hindsight label is settled.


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

    def assess(self, timeline: Timeline, index: int, stays: bool) -> Assessment:
        """Score the post at ``index``. One that ``stays`` revises its neighbours' hindsight."""
        window = timeline.window(index)
        reading, labels = self._read(window)
        post = window[-1]
        post["change"] = post["hindsight"] = labels[-1]
        post["severity"] = post["window_severity"]
        findings = [*severity_alert(window, reading, self._cooldown_seconds)]
        findings += change_alerts(window, reading, labels)

        hindsight: dict[int, str] = {}
        if stays:
            hindsight.update(_revise(window, labels))
            if (end := min(index + _HINDSIGHT_REACH, len(timeline.moments) - 1)) > index:
                later = timeline.window(end)  # A late post or an edit already has a future.
                hindsight.update(_revise(later, self._read(later)[1]))
        scores = {
            "change": CHANGES[labels[-1]],
            "p_switch": round(float(reading.change[-1, SWITCH]), 4),
            "p_escalation": round(float(reading.change[-1, ESCALATION]), 4),
            "mood": round(float(post["signals"][MOOD]), 4),
            "post_severity": SEVERITIES[post["post_severity"]],
            "severity": SEVERITIES[post["severity"]],
            "hindsight_change": CHANGES[post["hindsight"]],
        }
        return Assessment(scores, findings, hindsight)

    def user_severity(self, timelines: Sequence[Timeline]) -> str | None:
        votes: Counter[int] = Counter()
        for timeline in timelines:
            severities = timeline.moments["window_severity"]
            for end in timeline.window_ends():
                if severities[end] == UNREAD:
                    self._read(timeline.window(end))
                votes[int(severities[end])] += 1
        if not votes:
            return None
        return SEVERITIES[max(votes, key=lambda level: (self._by_vote and votes[level], level))]

    def _read(self, window: Moments) -> tuple[Reading, list[int]]:
        reading = self._model.read(window["signals"], window["time"])
        thresholds = self._model.thresholds
        worst_post = window["post_severity"].max()
        window["window_severity"][-1] = thresholds.window_severity_of(reading.severity, worst_post)
        # The first post has nothing to have changed from.
        return reading, [NO_CHANGE, *thresholds.changes_of(reading.change[1:])]


def _revise(window: Moments, labels: list[int]) -> Iterator[tuple[int, str]]:
    first = max(1, len(window) - 1 - _HINDSIGHT_REACH)
    hindsight = window["hindsight"]
    for index, old in enumerate(hindsight[first:].tolist(), first):
        if old != labels[index]:
            hindsight[index] = labels[index]
            yield int(window["id"][index]), CHANGES[labels[index]]
