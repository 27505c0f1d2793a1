"""Timelines with change labels, composed from rated posts: no open data set has such labels.

The rule. A person's mood holds a level, with noise of their own. At each post it may jump to the
other side of neutral (that post is a switch), or start to move from mild to extreme over two to
four posts (each is an escalation), or drift too little to count. Each post is then drawn from those
rated near that mood. In some timelines a low mood draws a post rated moderate or severe, and a
window's severity is the worst rating in it.
"""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice

import numpy as np

from models.labels import ESCALATION, LOW, MOOD, NO_CHANGE, SWITCH, Floats
from models.recipe.corpus import Example
from models.timeline import DAY

_MILD = 0.35


@dataclass(frozen=True)
class Timeline:
    signals: Floats
    times: list[float]
    changes: list[int] | None
    severities: list[int]  # The rating of each post, or of its author.


class Composer:
    def __init__(self, examples: Sequence[Example], signals: Floats, blur: float = 0) -> None:
        """``blur`` is noise on the mood, which the encoder reads too well in its training text."""
        self._blur = blur
        self._signals = signals
        self._severities = [example.severity or LOW for example in examples]
        self._risky = [index for index, severity in enumerate(self._severities) if severity]
        # Two voices, for a person keeps to one: short comments, or posts about their own life.
        self._voices = [
            _by_mood(examples, {"goemotions"}),
            _by_mood(examples, {"diaries", "everyday", "lookalikes"}),
        ]

    def timeline(self, change_rate: float) -> Timeline:
        length = random.choice([random.randint(2, 15), random.randint(10, 50), 130])
        moods, changes = zip(*islice(_walk(change_rate), length), strict=True)
        voice = random.choices(self._voices, weights=[1, 2])[0]
        risk = random.choice([0, 0, 0.15, 0.5])
        posts = [
            random.choice(self._risky)
            if mood < -0.65 and random.random() < risk
            else random.choice(voice[round(min(0.8, max(-0.8, mood)) * 10)])
            for mood in moods
        ]
        severities = [self._severities[post] for post in posts]
        signals = self._signals[posts]
        noise = [random.gauss(0, self._blur) for _ in posts]
        signals[:, MOOD] = (signals[:, MOOD] + noise).clip(-1, 1)
        return Timeline(signals, posting_times(length), list(changes), severities)


def posting_times(count: int) -> list[float]:
    pace = DAY * random.choice([0.0, 0.02, 0.3, 1, 1, 3])
    return list(accumulate(pace * random.expovariate(1) for _ in range(count)))


def _walk(change_rate: float) -> Iterator[tuple[float, int]]:
    level, noise = random.uniform(-0.75, 0.75), random.uniform(0.05, 0.2)
    yield level, NO_CHANGE
    while True:
        if random.random() >= change_rate:
            level = level * 0.97 + random.gauss(0, 0.03)
            yield level + random.gauss(0, noise), NO_CHANGE
        elif abs(level) > _MILD or (abs(level) > 0.2 and random.random() < 0.4):
            level = -np.sign(level) * random.uniform(0.25, 0.85)
            yield level, SWITCH
        else:
            side = np.sign(level + random.gauss(0, 0.15))
            path = np.linspace(level, side * random.uniform(0.75, 0.95), random.randint(3, 5))
            yield from ((mood, ESCALATION) for mood in path[1:])
            level = path[-1]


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
