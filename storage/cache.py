"""A worker's store. The state topic holds the truth, so writes can wait, and go in together.

That spares most of a small commit's cost, and a task that is scored in time is never written.
Looking rows up sees those that wait. SQL has them written first.
"""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import cast

from storage.changes import Changes, R
from storage.rows import Post, Score, Task
from storage.store import Store

_MOST_WAITING_BYTES = 8 * 2**20
_ROW_BYTES = 1000


class Cache(Store):
    def __init__(self, folder: Path) -> None:
        self._waiting, self._waiting_bytes, self._state_offset = Changes(), 0, 0
        self._all_stored_tasks: list[int] | None = None  # If they are few.
        super().__init__(folder)

    def apply(self, changes: Changes, state_offset: int = 0) -> None:
        for kind, rows in changes.rows.items():
            self._waiting.rows[kind].update(rows)
            self._waiting_bytes += _ROW_BYTES * len(rows)
        self._waiting_bytes += sum(len(post.text or "") for post in changes.written(Post))
        self._state_offset = state_offset
        self._note_authors(changes)
        if self._waiting_bytes > _MOST_WAITING_BYTES:
            self.catch_up()

    def catch_up(self) -> None:
        if self._waiting.rows:
            super().apply(self._waiting, self._state_offset)
            self._waiting, self._waiting_bytes = Changes(), 0
            self._all_stored_tasks = None

    def find(self, kind: type[R], column: str, values: Collection[object]) -> list[R]:
        waiting, wanted = self._waiting.rows.get(kind, {}), set(values)
        if column == "id":
            newer = (waiting[cast(int, number)] for number in wanted & waiting.keys())
            wanted = wanted - waiting.keys()
        else:
            newer = (row for row in waiting.values() if row and getattr(row, column) in wanted)
        stored = (row for row in super().find(kind, column, wanted) if row.id not in waiting)
        return [*stored, *_copies(cast(Iterator[R | None], newer))]

    def post_ids(self, wanted: Sequence[tuple[int, str]]) -> list[int]:
        pairs = set(wanted)
        newer = (p.id for p in self._waiting.written(Post) if (p.author, p.post_id) in pairs)
        return [*super().post_ids(wanted), *newer]

    def first_tasks(self, count: int) -> list[int]:
        waiting = self._waiting.rows.get(Task, {})
        if (first := self._all_stored_tasks) is None:
            first = super().first_tasks(wanted := count + len(waiting))
            self._all_stored_tasks = first if len(first) < wanted else None
        stored = (n for n in first if n not in waiting)
        return sorted([*stored, *(n for n, task in waiting.items() if task)])[:count]

    def first_tasks_of(self, authors: Collection[int], count: int) -> dict[int, list[int]]:
        waiting = self._waiting.rows.get(Task, {})
        stored = super().first_tasks_of(authors, count + len(waiting))
        queues = {author: [n for n in stored[author] if n not in waiting] for author in authors}
        for task in self._waiting.written(Task):
            if task.author in queues:
                queues[task.author].append(task.id)
        return {author: sorted(queue)[:count] for author, queue in queues.items()}

    def catch_up_on_scores(self, authors: Collection[int]) -> None:
        scores = cast(Collection[Score | None], self._waiting.rows.get(Score, {}).values())
        if any(score is None or score.author in authors for score in scores):
            self.catch_up()


def _copies(rows: Iterator[R | None]) -> Iterator[R]:
    """Ingest changes the rows that it finds, and must not reach these before its commit."""
    return (row.model_copy(deep=isinstance(row, Post)) for row in rows if row)
