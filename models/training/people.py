"""Labelled people, and how they are split."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

from models.bundle import ModelError
from models.heads import Features, Heads
from models.labels import UNLABELLED

KINDS = ("change", "severity", "user_severity")
FEWEST_PEOPLE = 5

Given = Sequence[set[int]]  # The values that one person has of each kind of label.


@dataclass(frozen=True)
class Timeline:
    """Posts in order of time, with a label or ``UNLABELLED`` for each."""

    posts: Sequence[Features]
    times: Sequence[float]
    changes: Sequence[int]
    severities: Sequence[int]


@dataclass(frozen=True)
class Person:
    timelines: Sequence[Timeline]
    severity: int = UNLABELLED

    @property
    def labels(self) -> Given:
        return [set(self.given(kind)) - {UNLABELLED} for kind in KINDS]

    def given(self, kind: str) -> list[int]:
        """A label for each post, or one for the person. A first post is never a change."""
        if kind == "change":
            return [label for t in self.timelines for label in (UNLABELLED, *t.changes[1:])]
        if kind == "severity":
            return [label for t in self.timelines for label in t.severities]
        return [self.severity]

    def with_only(self, kinds: Sequence[str]) -> "Person":
        def kept(kind: str, given: Sequence[int]) -> Sequence[int]:
            return given if kind in kinds else [UNLABELLED] * len(given)

        timelines = [
            replace(t, changes=kept("change", t.changes), severities=kept("severity", t.severities))
            for t in self.timelines
        ]
        return Person(timelines, self.severity if "user_severity" in kinds else UNLABELLED)

    def reread(self, heads: Heads) -> "Person":
        timelines = [replace(t, posts=heads.reread(t.posts)) for t in self.timelines]
        return replace(self, timelines=timelines)


def learnable(people: Sequence[Given]) -> tuple[list[str], list[str]]:
    """The kinds of label that there are enough of, and why each other that is given falls short."""
    learned, skipped = [], []
    for index, kind in enumerate(KINDS):
        values = [given[index] for given in people if given[index]]
        if len(values) < FEWEST_PEOPLE:
            too_few = f"Training needs {kind} labels for {FEWEST_PEOPLE} people, not {len(values)}."
            skipped += [too_few] if values else []
        elif len(set().union(*values)) == 1:
            skipped.append(f"Every {kind} label is the same, and training needs two that differ.")
        else:
            learned.append(kind)
    if not learned:
        nothing = "No post that may be trained on has a change, severity or user_severity label."
        raise ModelError(" ".join(skipped) or nothing)
    return learned, skipped


def deal(people: Sequence[Given], folds: int, seed: int) -> list[int]:
    """Each person's fold. Every fold gets its share of each label."""
    order = random.Random(seed).sample(range(len(people)), len(people))
    order.sort(key=lambda n: [sorted(values, reverse=True) for values in people[n][::-1]])
    fold_of = {index: place % folds for place, index in enumerate(order)}
    return [fold_of[index] for index in range(len(people))]


def split(people: Sequence[Person], seed: int, folds: int = 5) -> tuple[list[int], list[int]]:
    """Those who have labels: for training, and one fold for validation with each kind of label."""
    labels = {n: given for n, person in enumerate(people) if any(given := person.labels)}
    dealt = deal(list(labels.values()), folds, seed)

    def kinds(part: list[int]) -> set[int]:
        return {kind for n in part for kind, values in enumerate(labels[n]) if values}

    for fold in range(folds):
        held = [n for n, own in zip(labels, dealt, strict=True) if own == fold]
        kept = sorted(labels.keys() - held)
        if kinds(held) == kinds(kept):
            return kept, held
    raise ModelError("Too few people have labels to keep some of each kind for validation.")
