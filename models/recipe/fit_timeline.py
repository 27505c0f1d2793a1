"""Trains the starter's Bi-LSTM on composed timelines and rated users, and sets its thresholds."""

import random
from dataclasses import replace

import numpy as np

from models.bundle import Bundle
from models.encoder import Encoder
from models.labels import LOW, NO_CHANGE, UNLABELLED
from models.recipe.augment import feeling_lists
from models.recipe.compose import Composer, posting_times
from models.recipe.corpus import Corpus, Split
from models.timeline import HINDSIGHT_POSTS, TimelineReader, WindowLimits
from models.timeline_torch import TimelineNetwork, export
from models.training.fit_network import Objective, Plan, Track, calibrate_network, fit_network
from models.training.people import Timeline
from models.training.windows import Window, window_of

_PLAN = Plan(epochs=30, patience=8, batch=32, balance=0.25, averaging=0.98)
_COMPOSED = 1500
_STEADY_SHARE = 0.3
_STEADY_MARKED = 0.04
_ALONE = {"cssrs", "forum_long", "lookalikes", "worries"}  # As the first posts of newcomers.
_LIMITS = WindowLimits()


class _Source:
    """Windows from one split of the corpus."""

    def __init__(self, corpus: Corpus, split: Split, encode: Encoder) -> None:
        examples = [e for e in corpus.examples if e.split == split and e.mood is not None]
        examples += feeling_lists(examples, 4)
        self.composer = Composer(examples, encode([example.text for example in examples]))
        rated = [e for e in corpus.examples if e.split == split and e.source in _ALONE]
        self._alone = list(zip(encode([e.text for e in rated]), rated, strict=True))
        self._users = [
            (encode([post.text for post in user.posts]), user.severity)
            for user in corpus.users
            if user.split == split
        ]

    def windows(self) -> list[Window]:
        windows = []
        for _ in range(_COMPOSED):
            timeline = self.composer.timeline(steady=random.random() < _STEADY_SHARE)
            end = random.randrange(len(timeline.times))
            worst = max(timeline.severities[_LIMITS.start(timeline.times, end) : end + 1])
            windows.append(window_of(timeline, end, _LIMITS, worst))
        for posts, severity in random.choices(self._users, k=_COMPOSED // 3):
            unlabelled = [UNLABELLED] * len(posts)
            shuffled = random.sample(posts, len(posts))
            timeline = Timeline(shuffled, posting_times(len(posts)), unlabelled, unlabelled)
            windows.append(window_of(timeline, len(posts) - 1, _LIMITS, severity))
        for post, example in random.choices(self._alone, k=_COMPOSED // 3):
            timeline = Timeline([post], [0], [UNLABELLED], [UNLABELLED])
            windows.append(window_of(timeline, 0, _LIMITS, example.severity or LOW))
        return windows


def with_timeline(bundle: Bundle, corpus: Corpus, encode: Encoder, track: Track) -> Bundle:
    training, validation = (_Source(corpus, split, encode) for split in ("training", "validation"))
    network, checks = TimelineNetwork(), validation.windows()
    objective = Objective(training.windows(), _PLAN.balance, keeper=None)
    fit_network(network, training.windows, checks, objective, _PLAN, track)
    chosen = calibrate_network(network, checks, objective, bundle.thresholds)
    weights = export(network)
    # Each rise in a window's severity alerts, so it keeps the threshold of more likely than not.
    change = max(chosen.change, _quiet_threshold(TimelineReader(weights), validation.composer))
    return replace(bundle, timeline=weights, thresholds=replace(bundle.thresholds, change=change))


def _quiet_threshold(read: TimelineReader, composer: Composer) -> float:
    """The lowest at which few posts of steady timelines are changes, live or just after."""
    chances = []
    for _ in range(_COMPOSED // 3):
        timeline = composer.timeline(steady=True)
        signals = np.stack([post.signals for post in timeline.posts])
        highest = np.zeros(len(signals))
        for end in range(2, len(signals) + 1):
            last = slice(max(1, end - HINDSIGHT_POSTS), end)
            [reading] = read([(signals[:end], timeline.times[:end])])
            highest[last] = np.maximum(highest[last], 1 - reading.change[last, NO_CHANGE])
        chances += highest[1:].tolist()
    return round(float(np.quantile(chances, 1 - _STEADY_MARKED)), 2)
