"""Plays the held-out people to two timeline models, by the monitor's own rules."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from models.gate import FEWEST_UNLABELLED, Answers, compare
from models.labels import SEVERITIES, UNLABELLED, Labels
from models.metrics import Figures
from models.model import Model
from models.training.people import KINDS, Person
from streams.assessment import Assessor, Place
from streams.history import code
from streams.loading import window_limits
from streams.settings import Settings
from streams.timelines import Timeline, moment_type


class _Played(NamedTuple):
    labels: dict[str, Labels]
    alerted: dict[str, Labels]  # For each post, whether it raised that kind of alert.


def trial(
    people: Sequence[Person],
    kinds: Sequence[str],
    current: Model,
    candidate: Model,
    settings: Settings,
) -> Figures:
    old, new = (_play(people, model, settings) for model in (current, candidate))
    sizes = [sum(len(timeline.times) for timeline in person.timelines) for person in people]
    authors = np.repeat(np.arange(len(people)), sizes)
    is_first = np.concatenate([np.arange(len(t.times)) == 0 for p in people for t in p.timelines])
    gold = {kind: np.concatenate([person.given(kind) for person in people]) for kind in KINDS}
    owners = {"change": authors, "severity": authors, "user_severity": np.arange(len(people))}
    tasks = {k: Answers(owners[k], gold[k], old.labels[k], new.labels[k]) for k in kinds}
    unlabelled = {
        "change": (gold["change"] == UNLABELLED) & ~is_first,
        "severity": gold["severity"] == UNLABELLED,
    }
    rates = {
        kind: {
            "posts": int(posts.sum()),
            "current": float(old.alerted[kind][posts].mean()),
            "current_on_all": float(old.alerted[kind].mean()),
            "candidate": float(new.alerted[kind][posts].mean()),
        }
        for kind, posts in unlabelled.items()
        if posts.sum() >= FEWEST_UNLABELLED
    }
    return compare(tasks) | {"people": len(people), "alert_rates": rates}


def _play(people: Sequence[Person], model: Model, settings: Settings) -> _Played:
    assessor, limits = Assessor(model, settings), window_limits(settings)
    moments, severities = [], []
    alerts: list[set[str]] = []
    for person in people:
        timelines = []
        for own in person.reread(model.encode.heads).timelines:
            posts = np.zeros(len(own.times), moment_type(model.encode.width))
            posts["id"] = np.arange(len(alerts), len(alerts) + len(posts))
            posts["time"], posts["signals"] = own.times, [post.signals for post in own.posts]
            posts["post_severity"] = [post.severity for post in own.posts]
            timelines.append(timeline := Timeline(limits, posts))
            places = [Place(timeline, at, newest=at, stays=False) for at in range(len(posts))]
            for assessment in assessor.assess(places):
                alerts.append(set())
                for finding in assessment.findings:
                    alerts[finding.post["id"]].add(finding.kind)
            moments.append(timeline.moments)
        severities.append(code(assessor.user_severity(timelines), SEVERITIES))
    scored = np.concatenate(moments)
    labels = {
        "change": scored["change"].astype(int),
        "severity": scored["post_severity"].astype(int),
        "user_severity": np.array(severities),
    }
    kinds = ("change", "severity")
    return _Played(labels, {kind: np.array([kind in own for own in alerts]) for kind in kinds})
