"""Timelines with change labels, composed from rated posts: no open data set has such labels.

The rule. A person rates their mood from -2 to 2 at each post. The ratings scatter around a level of
their own, which in some people also jumps or climbs. A switch is a rating on the other side of
neutral from the last, and at least three steps from it. An escalation is each step of a move, in
one direction, from neutral or mild to an extreme. Each post is drawn from those rated near that
mood. In some timelines a very low mood draws a post that is rated moderate or severe.

Ratings are too coarse for a slow slide, so some timelines follow a smooth mood instead. There an
escalation is the part of a move from mild to extreme that has left mild behind.
"""

import random
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice

import numpy as np

from models.heads import Features
from models.labels import ESCALATION, LOW, NO_CHANGE, SWITCH
from models.recipe.corpus import Example
from models.timeline import DAY
from models.training.people import Timeline

_EXTREME = 2
_SMOOTH_SHARE = 0.2
_MILD = 0.35
# A person keeps to one voice: comments, posts about their own life, or lists of feelings.
_VOICES = (
    {"goemotions"},
    {"check_ins", "diaries"},
    {"check_ins", "diaries", "lists"},
    {"lists"},
    {"check_ins", "diaries", "everyday", "lookalikes", "worries"},
)


class Composer:
    def __init__(self, examples: Sequence[Example], posts: Sequence[Features]) -> None:
        self._rated = list(zip(posts, (e.severity or LOW for e in examples), strict=True))
        self._risky = [pair for pair in self._rated if pair[1] != LOW]
        self._voices = [_by_mood(examples, sources) for sources in _VOICES]

    def timeline(self, steady: bool = False) -> Timeline:
        length = random.choice([random.randint(2, 15), random.randint(10, 50), 122])
        if steady:
            ratings = [random.randint(-_EXTREME, _EXTREME)] * length
        elif random.random() < _SMOOTH_SHARE:
            moods, changes = zip(*islice(_slides(), length), strict=True)
            return self._drawn(moods, changes, random.uniform(0.03, 0.15), lowest=-0.75)
        else:
            ratings = list(islice(_ratings(), length))
        # What people write shows only roughly how they would rate their mood.
        step, scatter = random.uniform(0.2, 0.45), random.uniform(0.1, 0.4)
        moods = tuple(step * rating for rating in ratings)
        return self._drawn(moods, changes_in(ratings), scatter, lowest=-_EXTREME * step)

    def _drawn(
        self, moods: Sequence[float], changes: Sequence[int], scatter: float, lowest: float
    ) -> Timeline:
        voice = random.choice(self._voices)
        risk = random.choice([0, 0, 0.15, 0.5])
        rated = []
        for mood in moods:
            tenth = round(10 * random.gauss(mood, scatter))
            if mood <= lowest and random.random() < risk:
                rated.append(random.choice(self._risky))
            else:
                rated.append(self._rated[random.choice(voice[min(8, max(-8, tenth))])])
        posts, severities = zip(*rated, strict=True)
        return Timeline(posts, posting_times(len(moods)), changes, severities)


def changes_in(ratings: Sequence[int]) -> list[int]:
    changes = [NO_CHANGE] * len(ratings)
    for index in range(1, len(ratings)):
        rating, previous = ratings[index], ratings[index - 1]
        if abs(rating - previous) >= 3:
            changes[index] = SWITCH
        elif abs(rating) == _EXTREME and rating != previous:
            changes[index] = ESCALATION
            if index > 1 and 2 * previous == rating and ratings[index - 2] == 0:
                changes[index - 1] = ESCALATION
    return changes


def posting_times(count: int) -> list[float]:
    pace = DAY * random.choice([0.0, 0.02, 0.3, 0.3, 1, 1, 3])
    return list(accumulate(pace * random.expovariate(1) for _ in range(count)))


def _ratings() -> Iterator[int]:
    level, swing = random.gauss(0.1, 0.8), 0.0
    if random.random() < 0.6:
        scatter, upheaval = random.uniform(0.6, 1.5), 0.02
    else:
        scatter, upheaval = random.uniform(0.1, 0.5), random.uniform(0.03, 0.2)
    while True:
        levels = [level]
        if random.random() < upheaval:
            if abs(level) > 0.7:
                levels = [-np.sign(level) * random.uniform(1, 2.3)]
            else:
                levels = np.linspace(level, random.choice([-2.3, 2.3]), random.randint(3, 4))[
                    1:
                ].tolist()
        for level in levels:
            swing = 0.3 * swing + random.gauss(0, scatter)
            yield min(_EXTREME, max(-_EXTREME, round(level + swing)))
        level *= 0.97


def _slides() -> Iterator[tuple[float, int]]:
    """Moods and their labels: mild for a while, slowly to an extreme, and in time back."""
    while True:
        mild = random.uniform(-0.25, 0.25)
        extreme = random.choice([-1, 1]) * random.uniform(0.65, 0.85)
        yield from [(mild, NO_CHANGE)] * random.randint(1, 12)
        for mood in np.linspace(mild, extreme, random.randint(4, 8))[1:].tolist():
            yield mood, ESCALATION if abs(mood) > _MILD else NO_CHANGE
        yield from [(extreme, NO_CHANGE)] * random.randint(1, 8)
        for mood in np.linspace(extreme, 0, random.randint(3, 6)).tolist():
            yield mood, NO_CHANGE


def _by_mood(examples: Sequence[Example], sources: set[str]) -> dict[int, list[int]]:
    """For each tenth on the scale of mood, the low-severity posts rated near it."""
    moods = {
        index: example.mood
        for index, example in enumerate(examples)
        if example.source in sources and example.mood is not None and not example.severity
    }
    return {
        tenth: [index for index, mood in moods.items() if abs(mood - tenth / 10) <= 0.11]
        for tenth in range(-8, 9)
    }
