"""Sets a model's answers and the baselines' against an export's labels."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from models.baselines import cross_predict
from models.groups import age_band, by_group, class_of, flag_counts
from models.labels import CHANGES, LOW, NO_CHANGE, SEVERE, SEVERITIES, UNLABELLED
from models.metrics import Figures, change_figures, confusion, label_figures, tally, with_intervals
from streams.history import Author, Outcome, Post, code

Answers = Sequence[Sequence[int]]  # For each author, a label for each post or one for them.


@dataclass(frozen=True)
class Target:
    """One thing to predict, with a list of texts and of gold labels for each author."""

    authors: Sequence[Author]
    texts: Sequence[Sequence[str]]
    gold: Answers

    @property
    def size(self) -> int:
        return sum(label != UNLABELLED for labels in self.gold for label in labels)

    def baselines(self, folds: Sequence[int]) -> Mapping[str, Answers]:
        owners = [n for n, labels in enumerate(self.gold) for _ in labels]
        if len({folds[n] for n in owners}) < 2:
            return {}
        given = cross_predict(
            [text for texts in self.texts for text in texts],
            [label for labels in self.gold for label in labels],
            [folds[n] for n in owners],
            [self.authors[n].user.training for n in owners],
        )
        return {name: _cut(iter(labels.tolist()), self.gold) for name, labels in given.items()}

    def group_figures(self, given: Answers) -> Figures:
        """Any label but the first is a flag."""
        users = [author.user for author in self.authors]
        facts = {
            "region": [class_of(user.region) for user in users],
            "gender": [class_of(user.gender) for user in users],
            "age": [age_band(user.age) for user in users],
        }
        if not any(map(any, facts.values())):
            return {}
        counts = []
        for gold, own in zip(map(np.array, self.gold), map(np.array, given), strict=True):
            counts.append(flag_counts(gold[gold != UNLABELLED] > 0, own[gold != UNLABELLED] > 0))
        return by_group(facts, counts)

    def severity_figures(self, given: Answers) -> Figures:
        tallies = [t for t in map(confusion, self.gold, given) if t.any()]
        return with_intervals(tallies, partial(label_figures, names=SEVERITIES))

    def change_figures(self, given: Answers) -> Figures:
        tallies = []
        for author, *answers in zip(self.authors, self.gold, given, strict=True):
            gold, own = (_cut(iter(labels), author.timelines) for labels in answers)
            if (total := np.sum(list(map(tally, gold, own)), axis=0)).any():
                tallies.append(total)
        return with_intervals(tallies, change_figures)


def post_target(authors: Sequence[Author], label: Callable[[Post], int]) -> Target:
    posts = [author.posts for author in authors]
    texts = [[post.task.text for post in own] for own in posts]
    return Target(authors, texts, [list(map(label, own)) for own in posts])


def user_target(authors: Sequence[Author]) -> Target:
    texts = [["\n".join(post.task.text for post in author.posts)] for author in authors]
    return Target(authors, texts, [[user_severity(author)] for author in authors])


def user_severity(author: Author) -> int:
    """The author's own label or, if all their posts have one, the worst of those."""
    posts = [post.severity for post in author.posts] or [UNLABELLED]
    return author.severity if author.severity != UNLABELLED or UNLABELLED in posts else max(posts)


def judge(
    authors: Sequence[Author], outcomes: Sequence[Outcome], folds: Sequence[int] | None
) -> Figures:
    """With ``folds`` for them, the baselines too. A post that was not assessed counts as a miss."""

    def column(name: str, names: Sequence[str], missing: int) -> Answers:
        return [
            [code(getattr(score, name), names, missing) for score in outcome.scores.values()]
            for outcome in outcomes
        ]

    def beside(target: Target, given: Answers, figures: Callable[[Answers], Figures]) -> Figures:
        answers = target.baselines(folds) if folds else {}
        baselines = {name: figures(labels) for name, labels in answers.items()}
        return {"baselines": baselines, "groups": target.group_figures(given)}

    def severity(target: Target, given: Answers) -> Figures:
        return target.severity_figures(given) | beside(target, given, target.severity_figures)

    found: Figures = {"change": None, "severity": None, "post_severity": None}
    if (target := post_target(authors, lambda post: post.change)).size:
        live, hindsight = (column(n, CHANGES, NO_CHANGE) for n in ("change", "hindsight_change"))
        found["change"] = {
            "posts": target.size,
            "live": target.change_figures(live),
            "hindsight": target.change_figures(hindsight),
        } | beside(target, live, target.change_figures)
    if (target := user_target(authors)).size:
        given = [[code(outcome.severity, SEVERITIES, LOW)] for outcome in outcomes]
        found["severity"] = {"users": target.size} | severity(target, given)
    if (target := post_target(authors, lambda post: post.severity)).size:
        counts = {"posts": target.size, "severe_alerted": _severe_alerted(authors, outcomes)}
        found["post_severity"] = counts | severity(target, column("post_severity", SEVERITIES, LOW))
    return found


def _severe_alerted(authors: Sequence[Author], outcomes: Sequence[Outcome]) -> float | None:
    hits: list[bool] = []
    for author, outcome in zip(authors, outcomes, strict=True):
        alerted = {alert.post_id for alert, _ in outcome.alerts if alert.kind == "severity"}
        hits += [post.task.post_id in alerted for post in author.posts if post.severity == SEVERE]
    return sum(hits) / len(hits) if hits else None


def _cut(labels: Iterator[int], like: Sequence[Sequence[object]]) -> list[list[int]]:
    return [list(islice(labels, len(part))) for part in like]
