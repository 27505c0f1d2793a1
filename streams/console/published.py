"""Queries on the published Parquet. A person's rows are all in the files of one partition."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from string import Formatter
from typing import Any

from cachetools.func import ttl_cache

from storage import views
from storage.folder import DataFolder
from storage.pins import Pins, source
from storage.store import REOPEN_SECONDS

Found = dict[str, Any]


class Published:
    def __init__(self, folder: DataFolder) -> None:
        self._folder = folder
        self._database = ttl_cache(1, REOPEN_SECONDS)(views.open_memory)
        self.rows("SELECT now()")  # Arrow imports pandas at its first timestamp, in half a second.

    def rows(
        self, sql: str, parameters: Sequence[object] = (), partition: int | None = None
    ) -> list[Found]:
        """``{posts}`` and its like stand for the files of that name."""
        db = self._database()  # Held here, since another thread may replace it.
        with Pins() as pins, db.cursor() as cursor:
            names = {name for _, name, _, _ in Formatter().parse(sql) if name}
            files = {name: pins.hold(self._folder.files(name, partition)) for name in names}
            if not all(files.values()):
                return []
            query = sql.format_map({name: source(own) for name, own in files.items()})
            found = cursor.sql(query, params=parameters).to_arrow_table()
        rows: list[Found] = found.to_pylist()
        return rows

    def user_ids(self, people: Iterable[str | None]) -> dict[str, str]:
        """Of those who are still published."""
        numbers = defaultdict(list)
        for person in people:
            if key := re.fullmatch(r"([0-9]{1,6})-([0-9]{1,18})", person or ""):
                numbers[int(key[1])].append(int(key[2]))
        return {
            person: user_id
            for partition, own in numbers.items()
            for person, user_id in self._find(partition, "number", own)
        }

    def people(self, user_ids: Sequence[str]) -> dict[str, str]:
        return {
            user_id: person
            for partition in (self._folder.partitions() if user_ids else ())
            for person, user_id in self._find(partition, "user_id", user_ids)
        }

    def _find(self, partition: int, column: str, values: Sequence[object]) -> list[tuple[str, str]]:
        sql = f"SELECT number, user_id FROM {{profiles}} WHERE {column} IN (SELECT unnest(?))"
        rows = self.rows(sql, [list(values)], partition)
        return [(f"{partition}-{row['number']}", row["user_id"]) for row in rows]


def partition_of(person: str) -> int:
    return int(person.partition("-")[0])
