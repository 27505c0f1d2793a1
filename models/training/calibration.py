"""Calibrates a head's probabilities, and chooses thresholds, on validation data."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from models.bundle import Thresholds
from models.labels import LOW, SEVERE, Floats, Labels
from models.metrics import Numbers

_GRID = np.arange(0.1, 0.81, 0.025).round(3).tolist()
_SEVERE_ALERTED = 0.95
_SHORTFALL_COST = 2  # In macro-F1, for each share of severe posts that is missed beyond that.
_PRIOR_STRENGTH = 3


def calibrate(logits: Floats, gold: Labels, class_weights: Floats) -> tuple[float, Floats]:
    """A scale and shifts for the logits, of most likelihood.

    With few labels they stay near those that only undo the class weights of training.
    """
    prior = np.concatenate([[0], -np.log(class_weights)])

    def cost(values: Numbers) -> float:
        fitted = log_softmax(np.exp(values[0]) * logits.astype(float) + values[1:], axis=1)
        surprise = -fitted[np.arange(len(gold)), gold].sum()
        return float(surprise + _PRIOR_STRENGTH * np.square(values - prior).sum())

    best = minimize(cost, prior, method="L-BFGS-B").x
    return float(np.exp(best[0])), best[1:].astype(np.float32)


def choose_change(old: Thresholds, readings: Sequence[tuple[Floats, Labels]]) -> Thresholds:
    """For the best mean macro-F1 of the live and the hindsight readings."""

    def merit(new: Thresholds) -> float:
        return sum(_macro_f1(p, gold, new.changes_of(p)) for p, gold in readings if len(gold))

    return _best(old, (replace(old, change=value) for value in _GRID), merit)


def choose_window(
    old: Thresholds, windows: Floats, gold: Labels, worst: Sequence[int]
) -> Thresholds:
    def merit(new: Thresholds) -> float:
        return _macro_f1(windows, gold, list(map(new.window_severity_of, windows, worst)))

    return _best(old, (replace(old, window=value) for value in _GRID), merit)


def choose_post(old: Thresholds, samples: Sequence[tuple[Floats, Labels]]) -> Thresholds:
    """For the best macro-F1 on the first sample, while 95 % of each one's severe posts alert."""
    rows = [probabilities.tolist() for probabilities, _ in samples]

    def merit(new: Thresholds) -> float:
        given = [np.fromiter(map(new.severity_of, posts), int) for posts in rows]
        shortfall = sum(
            max(0, _SEVERE_ALERTED - np.mean(levels[gold == SEVERE] != LOW))
            for levels, (_, gold) in zip(given, samples, strict=True)
            if SEVERE in gold
        )
        return _macro_f1(*samples[0], given[0]) - _SHORTFALL_COST * float(shortfall)

    # A post that is more likely severe than not is always called so.
    pairs = ((moderate, severe) for moderate in _GRID for severe in _GRID if severe <= 0.5)
    return _best(old, (replace(old, moderate=m, severe=s) for m, s in pairs), merit)


def _best(
    old: Thresholds, candidates: Iterable[Thresholds], merit: Callable[[Thresholds], float]
) -> Thresholds:
    """Of equals, the nearest to the old."""

    def distance(new: Thresholds) -> float:
        return sum(abs(a - b) for a, b in zip(vars(old).values(), vars(new).values(), strict=True))

    return max(sorted(candidates, key=distance), key=merit)


def _macro_f1(probabilities: Floats, gold: Labels, given: Sequence[int] | Labels) -> float:
    """Against the mean of the labels and their probabilities, which steadies a small sample."""
    truth, answers = (np.eye(3)[gold] + probabilities) / 2, np.eye(3)[given]
    f1 = 2 * (truth * answers).sum(0) / (truth.sum(0) + answers.sum(0) + 1e-9)
    return float(f1[np.unique(gold)].mean())
