"""Queries on the published Parquet. A person's rows are all in the files of one partition."""

import glob
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from storage import views
from storage.folder import DataFolder
from storage.store import quoted

Found = dict[str, Any]


class Published:
    def __init__(self, folder: DataFolder) -> None:
        self._folder = folder
        self._db = views.open_memory()

    def rows(
        self, sql: str, parameters: Sequence[object] = (), partition: object = "*"
    ) -> list[Found]:
        """``{posts}`` and its like stand for the files of that name."""
        if not views.is_published(self._folder):
            return []
        root = glob.escape(str(self._folder.published))
        files = {
            view.name: f"read_parquet({quoted(f'{root}/{view.name}/{partition}-*.parquet')}, "
            "hive_partitioning = false)"
            for view in views.VIEWS + views.PRIVATE
        }
        with self._db.cursor() as cursor:
            found = cursor.sql(sql.format_map(files), params=parameters).to_arrow_table()
        rows: list[Found] = found.to_pylist()
        return rows

    def user_ids(self, people: Iterable[str | None]) -> dict[str, str]:
        """Of those who are still published."""
        numbers, partitions = defaultdict(list), set(map(str, self._folder.partitions()))
        for person in people:
            partition, _, number = (person or "").partition("-")
            if (
                partition in partitions
                and number.isascii()
                and number.isdigit()
                and len(number) < 19
            ):
                numbers[partition].append(int(number))
        sql = "SELECT number, user_id FROM {profiles} WHERE number IN (SELECT unnest(?))"
        return {
            f"{partition}-{row['number']}": row["user_id"]
            for partition, own in numbers.items()
            for row in self.rows(sql, [own], partition)
        }

    def people(self, user_ids: Sequence[str]) -> dict[str, str]:
        sql = """
            SELECT user_id, split_part(parse_filename(filename), '-', 1) || '-' || number AS key
            FROM {profiles} WHERE user_id IN (SELECT unnest(?::VARCHAR[]))
        """
        return {row["user_id"]: row["key"] for row in self.rows(sql, [list(user_ids)])}


def partition_of(person: str) -> int:
    return int(person.partition("-")[0])
