"""The tasks that are encoded and not yet scored. They wait only after a change of encoder."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from models.heads import Features
from models.labels import LOW
from storage.rows import Task
from streams.encoding import Encoded

_MOST_TASKS = 20_000


class Ready(NamedTuple):
    task: Task
    encoded: Encoded | None


class Waiting:
    def __init__(self) -> None:
        self.authors: dict[int, dict[int, Ready]] = {}  # Longest waiting first.
        self._at_risk: set[int] = set()

    def add(self, tasks: Sequence[Task], encoded: Mapping[int, Encoded]) -> None:
        for task in tasks:
            post, task.text = encoded.get(task.id), ""  # Many may wait, and none needs it again.
            self.authors.setdefault(task.author, {})[task.id] = Ready(task, post)
            if isinstance(post, Features) and post.severity != LOW:
                self._at_risk.add(task.author)

    def ids(self) -> set[int]:
        return {number for tasks in self.authors.values() for number in tasks}

    def turn(self, author: int) -> int:
        return next(iter(self.authors[author]))

    def urgent(self) -> set[int]:
        """Those with a post that may alert by itself and, when too many wait, the first."""
        urgent = set(self._at_risk)
        excess = sum(map(len, self.authors.values())) - _MOST_TASKS
        for author, tasks in self.authors.items():
            if excess <= 0:
                break
            urgent.add(author)
            excess -= len(tasks)
        return urgent

    def take(self, authors: Iterable[int]) -> dict[int, Ready]:
        taken: dict[int, Ready] = {}
        for author in authors:
            taken |= self.authors.pop(author)
            self._at_risk.discard(author)
        return taken
