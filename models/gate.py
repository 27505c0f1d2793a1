"""Whether a candidate may replace the current model. Each check yields its objections."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path

import numpy as np

from models.labels import LOW, MODERATE, SEVERE, SEVERITIES, UNLABELLED, Labels
from models.metrics import Figures, Numbers, label_figures
from models.model import Model

FEWEST_VERDICTS = 30
FEWEST_UNLABELLED = 100

_MUST_ALERT = Path(__file__).with_name("must_alert.txt")
_RESAMPLES = 1000
_LEAST_RATE = 0.25  # Times the current model's.
_RATE_SLACK = 0.01


def is_held_out(user_id: str) -> bool:
    """The fifth of people that no nightly job trains on. Changing this rule would leak them."""
    return int.from_bytes(sha256(user_id.encode()).digest()[:8]) % 5 == 0


@dataclass(frozen=True)
class Answers:
    """One task on held-out people: a verdict or none, and both models' labels. 0 raises no flag."""

    people: Labels
    gold: Labels
    current: Labels
    candidate: Labels

    @cached_property
    def tallies(self) -> Numbers:
        """By person: the confusions of the current model, of the candidate, and of its verdicts.

        Responders mostly judge alerts, so plain counts would hide what the current model misses.
        Posts are therefore grouped by which models flag them, and a verdict stands for its share of
        its group. A group with no verdict counts for neither model. A post that neither flags and
        nobody has judged counts as rightly quiet for both.
        """
        known, group = self.gold != UNLABELLED, 2 * (self.current > 0) + (self.candidate > 0)
        shares = np.bincount(group, minlength=4) / np.bincount(group[known], minlength=4).clip(1)
        weights = np.where(group == 0, 1, known * shares[group])
        readings = (self.current, weights), (self.candidate, weights), (self.candidate, known)
        tallies = np.zeros((self.people.max() + 1, len(readings), 9))
        for index, (given, weight) in enumerate(readings):
            np.add.at(tallies[:, index], (self.people, 3 * self.gold.clip(0) + given), weight)
        return tallies


def compare(tasks: Mapping[str, Answers]) -> Figures:
    """Macro-F1 by task and over all, with 90 % bounds from resampling people for both at once."""
    count = max(len(answers.tallies) for answers in tasks.values())
    tallies = np.zeros((count, len(tasks), 3, 9))
    for index, answers in enumerate(tasks.values()):
        tallies[: len(answers.tallies), index] = answers.tallies
    kinds, counts = np.unique(tallies.reshape(count, -1), axis=0, return_counts=True)
    draw = np.random.default_rng(0).multinomial
    draws = [counts, *(draw(count, counts / count) for _ in range(_RESAMPLES))]
    totals = np.stack([drawn @ kinds for drawn in draws]).reshape(-1, len(tasks), 3, 9)
    current, candidate, judged = np.moveaxis(_macro_f1(totals), -1, 0)
    gain, skill = candidate - current, judged - _macro_f1(_by_chance(totals[:, :, 2]))

    def bounded(values: Numbers) -> Figures:
        low, high = np.percentile(values[1:], [5, 95]).tolist()
        return {"value": float(values[0]), "low": low, "high": high}

    by_task = {
        name: {
            "verdicts": int((answers.gold != UNLABELLED).sum()),
            "current_macro_f1": float(current[0, index]),
            "candidate_macro_f1": float(candidate[0, index]),
            "gain": bounded(gain[:, index]),
            "severe_recall": _severe_recall(totals[0, index, :2]) if "severity" in name else None,
        }
        for index, (name, answers) in enumerate(tasks.items())
    }
    return {"tasks": by_task, "gain": bounded(gain.mean(1)), "skill": bounded(skill.mean(1))}


def _macro_f1(totals: Numbers) -> Numbers:
    return np.asarray(np.nan_to_num(label_figures(totals, SEVERITIES)["macro_f1"]))


def _by_chance(totals: Numbers) -> Numbers:
    """The confusions to expect if the same answers were given in a random order."""
    counts = totals.reshape(*totals.shape[:-1], 3, 3)
    products = counts.sum(-1, keepdims=True) * counts.sum(-2, keepdims=True)
    return np.asarray(products.reshape(totals.shape) / totals.sum(-1, keepdims=True).clip(1))


def _severe_recall(totals: Numbers) -> Figures | None:
    """Of severe cases, the shares that each model calls severe, and moderate or worse."""
    severe = totals.reshape(2, 3, 3)[:, SEVERE]
    if not severe.any():
        return None
    return {
        SEVERITIES[level]: (severe[:, level:].sum(1) / severe.sum(1)).round(6).tolist()
        for level in (SEVERE, MODERATE)
    }


def check_figures(figures: Figures) -> Iterator[str]:
    gain = figures["gain"]
    if gain["low"] <= 0:
        yield (
            f"Its macro-F1 gain of {gain['value']:+.3f} does not hold in the bootstrap "
            f"({gain['low']:+.3f} to {gain['high']:+.3f})."
        )
    if figures["skill"]["low"] <= 0:
        yield "It agrees with the verdicts no better than chance."
    for name, task in figures["tasks"].items():
        if task["gain"]["high"] < 0:
            yield f"It is clearly worse at {name} ({task['gain']['value']:+.3f} macro-F1)."
        for level, (before, after) in (task["severe_recall"] or {}).items():
            if after < before:
                yield (
                    f"It loses recall on severe {name}: it calls {after:.1%} at least {level}, and "
                    f"the current model {before:.1%}."
                )
                break


def check_rates(rates: Mapping[str, Mapping[str, float]]) -> Iterator[str]:
    for kind, rate in rates.items():
        least = max(0, _LEAST_RATE * rate["current"] - _RATE_SLACK)
        # Where every alert is judged, the current model's rate on unlabelled posts is nothing.
        most = rate["current"] + rate["current_on_all"] + _RATE_SLACK
        if not least <= rate["candidate"] <= most:
            yield (
                f"It raises {kind} alerts on {rate['candidate']:.1%} of unlabelled posts, and the "
                f"bounds are {least:.1%} to {most:.1%}."
            )


def check_must_alert(model: Model) -> Iterator[str]:
    posts = model.encode(_MUST_ALERT.read_text(encoding="utf-8").splitlines())
    if missed := sum(post.severity == LOW for post in posts):
        yield f"It misses {missed} of the {len(posts)} must-alert posts."
