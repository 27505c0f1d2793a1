"""Texts with a main task and auxiliary tasks, any of whose labels may be missing."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import StratifiedGroupKFold

from models.bundle import ModelError
from models.groups import SMALLEST_GROUP, age_band, class_of
from models.labels import UNLABELLED, Labels
from models.text import normalise

MAIN = 0  # The main task's place among the tasks.

_MOST_CLASSES = 60
_POSITIVE = ("yes", "y", "true", "1", "positive")
_DEMOGRAPHIC = re.compile(
    r"age|gender|sex|region|country|nationality|race|ethnicity|religion|sexuality|orientation"
    r"|parenthood|married|marital|employment|income|disability"
)


@dataclass(frozen=True)
class Task:
    name: str
    classes: tuple[str, ...]
    labels: Labels

    @classmethod
    def of(cls, name: str, values: Sequence[str | None]) -> Self:
        classes = tuple(sorted({value for value in values if value is not None}))
        if not 2 <= len(classes) <= _MOST_CLASSES:
            raise ModelError(
                f"The task {name} needs two classes, or up to {_MOST_CLASSES}, and has "
                f"{len(classes):,}."
            )
        codes = {value: code for code, value in enumerate(classes)}
        labels = [UNLABELLED if value is None else codes[value] for value in values]
        return cls(name, classes, np.array(labels, np.int64))

    @property
    def known(self) -> np.ndarray:
        return np.asarray(self.labels != UNLABELLED)


@dataclass(frozen=True)
class Dataset:
    texts: Sequence[str]
    people: Labels  # Each row's author. A row with none is a person of its own.
    tasks: tuple[Task, ...]
    positive: int | None  # The main class that counts as positive, if one does.

    @classmethod
    def of(
        cls,
        texts: Sequence[str],
        target: str,
        columns: Mapping[str, Sequence[object]],
        authors: Sequence[object] | None = None,
        positive: str | None = None,
    ) -> Self:
        """``columns`` holds the target and the auxiliary tasks, with a value for each text."""
        if any(_DEMOGRAPHIC.fullmatch(word) for word in _words(target)):
            raise ModelError(
                f"{target} can't be the target: Watershed never guesses a person's demographics."
            )
        keys = [None] * len(texts) if authors is None else authors
        people = _numbered([(row,) if key is None else key for row, key in enumerate(keys)])
        main = Task.of(target, [class_of(value) for value in columns[target]])
        others = (_auxiliary(name, columns[name], people) for name in columns if name != target)
        return cls(texts, people, (main, *others), _positive_class(main, positive))

    @cached_property
    def clusters(self) -> Labels:
        """Rows that an author or an identical text links, and which so belong in one fold."""
        texts = _numbered([normalise(text) for text in self.texts]) + len(self.texts)
        links = coo_array((np.ones(len(texts)), (self.people, texts)), shape=(2 * len(texts),) * 2)
        return _numbered(connected_components(links, directed=False)[1][self.people].tolist())

    def folds(self, count: int, seed: int) -> Labels:
        main = self.tasks[MAIN]
        for code, name in enumerate(main.classes):
            if (apart := len(set(self.clusters[main.labels == code]))) < count:
                raise ModelError(
                    f"Too few rows for {count} folds: the class {name} of {main.name} has {apart} "
                    "that share neither an author nor a text."
                )
        folds = np.zeros(len(self.texts), np.int64)
        splitter = StratifiedGroupKFold(count, shuffle=True, random_state=seed)
        # With the unlabelled rows in a class that exists, since there may be fewer than the folds.
        for fold, (_, rows) in enumerate(splitter.split(folds, main.labels.clip(0), self.clusters)):
            folds[rows] = fold
        sizes = np.bincount(folds[main.known], minlength=count)
        if sizes.min() < sizes.sum() / count / 4:
            raise ModelError(
                f"The rows can't be cut into {count} even folds: authors and identical texts link "
                f"{np.bincount(self.clusters).max():,} of them. Remove stock texts, such as thanks."
            )
        return folds


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _numbered(keys: Sequence[object]) -> Labels:
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)


def _auxiliary(name: str, column: Sequence[object], people: Labels) -> Task:
    """Ages are binned. Beside two large classes, a tiny one is masked: its lift is only noise."""
    values = [class_of(value) for value in column]
    ages = {value: _number(value) for value in set(values) if value}
    # Two values, or ranges such as 18-24, are bins already.
    if "age" in _words(name) and len(ages) > 2 and any(map(math.isfinite, ages.values())):
        values = [age_band(ages[value]) if value else None for value in values]
    sizes = Counter(value for value, _ in set(zip(values, people.tolist(), strict=True)) if value)
    large = {value for value, size in sizes.items() if size >= SMALLEST_GROUP}
    return Task.of(name, [v if v in large else None for v in values] if len(large) > 1 else values)


def _number(text: str) -> float:
    return float(text.replace(",", ".")) if re.fullmatch(r"-?\d+([.,]\d+)?", text) else math.nan


def _positive_class(main: Task, named: str | None) -> int | None:
    """Of two classes: yes or its like, else the rarer. Of more: none, unless it is named."""
    if named is not None:
        if (tidied := class_of(named)) is None or tidied not in main.classes:
            raise ModelError(f"{main.name} has no class {named}, to count as positive.")
        return main.classes.index(tidied)
    if len(main.classes) > 2:
        return None
    usual = [code for code, name in enumerate(main.classes) if name in _POSITIVE]
    return usual[0] if usual else int(np.bincount(main.labels[main.known]).argmin())
