"""A snapshot's people as the trainer reads them, from their stored features."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection

from models.bundle import Bundle
from models.gate import is_held_out
from models.heads import Features
from models.labels import CHANGES, LOW, SEVERITIES, UNLABELLED
from models.training.people import Person, Timeline
from streams.history import code

_MOST_POSTS = 300_000  # Of people with verdicts.
_MOST_UNLABELLED = 10_000  # Of held-out people without.
_PRESUMED_EACH = 5  # At most. More would drown the few verdicts on misses.

_PEOPLE = """
    SELECT user_id, count(*), user_id IN (SELECT user_id FROM labels) FROM features
    WHERE encoder_version = ? GROUP BY user_id ORDER BY md5(user_id)
"""
_POSTS = """
    SELECT user_id, timeline_id, epoch(s.timestamp), vectors, signals,
        l.change, l.severity,
        s.change != 'none' OR s.hindsight_change != 'none', s.post_severity != 'low'
    FROM features JOIN scores s USING (user_id, post_id) JOIN posts USING (user_id, post_id)
    LEFT JOIN labels l USING (user_id, post_id)
    WHERE encoder_version = ? AND user_id IN (SELECT unnest(?))
    ORDER BY user_id, timeline_id, s.timestamp, number
"""


@dataclass(frozen=True)
class Member:
    person: Person
    held_out: bool
    flagged: list[dict[str, Sequence[bool]]]  # What the monitor said, by timeline and field.


def load_members(db: DuckDBPyConnection, bundle: Bundle) -> list[Member]:
    """Everyone with a verdict, and a sample of the held-out people without."""
    chosen, room = [], {True: _MOST_POSTS, False: _MOST_UNLABELLED}
    for user_id, posts, judged in db.execute(_PEOPLE, [bundle.encoder_version]).fetchall():
        if room[judged] > 0 and (judged or is_held_out(user_id)):
            chosen.append(user_id)
            room[judged] -= posts
    overall = dict(
        db.sql("SELECT user_id, user_severity FROM labels WHERE post_id IS NULL").fetchall()
    )
    rows = db.execute(_POSTS, [bundle.encoder_version, chosen]).fetchall()
    members = []
    for user_id, own in groupby(rows, itemgetter(0)):
        parts = [_timeline(list(posts), bundle) for _, posts in groupby(own, itemgetter(1))]
        person = Person([timeline for timeline, _ in parts], code(overall.get(user_id), SEVERITIES))
        members.append(Member(person, is_held_out(user_id), [flags for _, flags in parts]))
    return members


def _timeline(rows: list[Any], bundle: Bundle) -> tuple[Timeline, dict[str, Sequence[bool]]]:
    _, _, times, vectors, signals, changes, severities, changed, risky = zip(*rows, strict=True)
    posts = [
        Features(
            np.frombuffer(chunks, np.float16).reshape(-1, bundle.shape.width),
            np.frombuffer(own, np.float32),
            LOW,  # Until some heads read it again.
        )
        for chunks, own in zip(vectors, signals, strict=True)
    ]
    gold = [code(c, CHANGES) for c in changes], [code(s, SEVERITIES) for s in severities]
    return Timeline(posts, times, *gold), {"changes": changed, "severities": risky}


def with_quiet_presumed(members: Sequence[Member], seed: int) -> list[Person]:
    """Verdicts are mostly on alerts, and alone would teach that most posts deserve one.

    So posts that raised none are taken as none, or low, until they have their share of the labels.
    """
    rng = random.Random(seed)
    copies = [
        [
            replace(t, changes=list(t.changes), severities=list(t.severities))
            for t in m.person.timelines
        ]
        for m in members
    ]
    for field in ("changes", "severities"):
        quiet, counts = [], Counter[tuple[bool, bool]]()
        for labels, flags in _fields(members, copies, field):
            for index, (label, flag) in enumerate(zip(labels, flags, strict=True)):
                counts[flag, label != UNLABELLED] += 1
                if not flag and label == UNLABELLED:
                    quiet.append((labels, index))
        alerts, others = (counts[flag, True] + counts[flag, False] for flag in (True, False))
        each = min(_PRESUMED_EACH, others / max(1, alerts))
        wanted = int(each * counts[True, True]) - counts[False, True]
        for labels, index in rng.sample(quiet, min(len(quiet), max(0, wanted))):
            labels[index] = 0
    return [replace(m.person, timelines=own) for m, own in zip(members, copies, strict=True)]


def _fields(
    members: Sequence[Member], copies: Sequence[Sequence[Timeline]], field: str
) -> Iterator[tuple[list[int], Sequence[bool]]]:
    for member, timelines in zip(members, copies, strict=True):
        for timeline, flagged in zip(timelines, member.flagged, strict=True):
            yield getattr(timeline, field), flagged[field]
