"""Which part of a backlog to score next. Each author's tasks stay in order, so no alert changes.

fastText picks suspects, and the encoder reads those out of turn. Only one that it finds at risk
goes ahead, because that takes all its author's earlier posts along.
"""

import heapq
from collections.abc import Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import accumulate
from typing import NamedTuple

from models.bundle import STARTER, Bundle
from models.heads import Features
from models.labels import LOW, MODERATE, SEVERE, SEVERITY
from models.model import Model
from models.triage import suspicion
from storage.rows import Task
from storage.store import Store
from streams.encoding import Encoded, encode
from streams.turns import Turn

_LOOK_TASKS = 20_000
_MOST_READ_EARLY = 20_000
_TICK_CHARACTERS = 500_000
_PAPER_TICK_POSTS = 8  # At a post a second, a full tick would hold alerts back for minutes.


class Tick(NamedTuple):
    tasks: list[Task]
    encoded: Future[dict[int, Encoded]]


class Triage:
    def __init__(self, store: Store, lock: Turn, model: Model, tick_posts: int) -> None:
        self.tick = min(tick_posts, _PAPER_TICK_POSTS) if model.bundle.paper else tick_posts
        self._store, self._lock, self._encoder = store, lock, model.encode
        self._weights = model.bundle.triage or Bundle.load(STARTER).triage
        self._beside = ThreadPoolExecutor(1, thread_name_prefix="tick")
        self._looked_to, self._stride = -1, 1
        self._suspects: dict[int, float] = {}
        self._read_early: dict[int, Encoded] = {}
        self._at_risk: dict[int, tuple[float, int]] = {}  # By task: its risk, and its author.

    def start_next(self, taken: Collection[int], newest: int) -> Tick:
        """Those at risk, and always some of the oldest, so that none waits for ever."""
        with self._lock:
            first = self._store.first_tasks(len(taken) + self.tick + 1)
        oldest = [number for number in first if number not in taken]
        if len(oldest) > self.tick and newest > self._looked_to:
            self._look()
        suspects = self._read_suspects()
        with self._lock:
            ahead = self._ahead(taken)
            count = max(1, self.tick // 8) if ahead or suspects else self.tick
            found = self._store.find(Task, "id", {*ahead, *oldest[:count]})
        tasks = _fitting(sorted(found, key=lambda task: task.id))
        encoded = {t.id: self._read_early.pop(t.id) for t in tasks if t.id in self._read_early}
        for task in tasks:
            self._suspects.pop(task.id, None)
        if not tasks:
            self._read_early.clear()  # What is left was erased.
        rest = [task for task in tasks if task.id not in encoded]
        return Tick(tasks, self._beside.submit(lambda: encoded | encode(self._encoder, rest)))

    def _look(self) -> None:
        """Rate the tasks that are new."""
        with self._lock:
            sql = """
                SELECT id, left(text, 10000) FROM backlog WHERE id IN (
                    SELECT id FROM backlog WHERE id > ? ORDER BY id LIMIT ?)
            """
            new = dict(self._store.query(sql, [self._looked_to, _LOOK_TASKS]))
        scores = suspicion(self._weights, list(new.values())).tolist()
        self._suspects |= {task: s for task, s in zip(new, scores, strict=True) if s > 0}
        self._looked_to, self._stride = max(new, default=self._looked_to), max(1, self.tick // 8)

    def _read_suspects(self) -> list[Task]:
        """A few at first, since those hold most who are at risk, and then more at a time."""
        first = heapq.nlargest(self._stride, self._suspects, self._suspects.__getitem__)
        self._stride = max(1, min(2 * self._stride, self.tick // 2))
        with self._lock:
            found = self._store.find(Task, "id", first)
        tasks = _fitting(found)
        for number in set(first) - {task.id for task in found[len(tasks) :]}:
            del self._suspects[number]
        encoded = encode(self._encoder, tasks)
        for task in tasks:
            if isinstance(post := encoded.get(task.id), Features) and post.severity != LOW:
                chances = post.signals[SEVERITY]
                self._at_risk[task.id] = float(chances[MODERATE] + 2 * chances[SEVERE]), task.author
        if len(self._read_early) < _MOST_READ_EARLY:
            self._read_early |= encoded
        return tasks

    def _ahead(self, taken: Collection[int]) -> list[int]:
        """Those at risk, worst first, each after its author's earlier tasks."""
        room = max(1, self.tick * 3 // 4)
        chosen: dict[int, None] = {}
        while self._at_risk and not chosen:
            first = heapq.nlargest(room, self._at_risk, self._at_risk.__getitem__)
            authors = {self._at_risk[task][1] for task in first}
            # No more of a queue than can be chosen: one author may hold most of the backlog.
            queues = self._store.first_tasks_of(authors, room + len(taken))
            for task in first:
                queue = queues[self._at_risk[task][1]]
                if due := [number for number in queue if number <= task and number not in taken]:
                    chosen |= dict.fromkeys(due)
                else:
                    del self._at_risk[task]
                if len(chosen) >= room:
                    break
        return list(chosen)[:room]


def _fitting(tasks: Sequence[Task]) -> list[Task]:
    sizes = accumulate(len(task.text) for task in tasks)
    return list(tasks[: max(1, sum(size <= _TICK_CHARACTERS for size in sizes))])
