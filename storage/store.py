"""One partition's rows, in a DuckDB file. Only one thread may use a store at a time."""

import shutil
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from weakref import WeakSet

import duckdb
import pyarrow as pa
from filelock import FileLock, Timeout

from storage.changes import Changes, R
from storage.columns import from_arrow, to_arrow
from storage.errors import WatershedError
from storage.interval import Interval
from storage.rows import FORMAT, TABLES, Ledger, Post, Row, User

REOPEN_SECONDS = 120.0  # DuckDB keeps up to 5 kB of each statement until its database is closed.
_CACHE_BYTES = 128 * 2**20  # For all the stores of a process together.
_LONG_TEXT_BYTES = 8192
_TRIM_SECONDS = 0.5
_INLINE_NUMBERS = 16  # Up to here, parsing them costs less than joining a list.
# A checkpoint rewrites the last row group of each table, by default up to 122,880 posts.
_SMALL_GROUPS = "ROW_GROUP_SIZE 8192"
_SESSION = "SET TimeZone = 'UTC'; SET enable_progress_bar = false;"
_CONFIG: dict[str, Any] = {
    "threads": 1,  # The cores belong to the encoder.
    "autoinstall_known_extensions": False,
    # Compression would save a quarter of the disk, and hold alerts up for 0.3 s at a checkpoint.
    "force_compression": "uncompressed",
}

_open_stores: "WeakSet[Store]" = WeakSet()


class StoreInUseError(WatershedError):
    pass


def lock(folder: Path) -> FileLock:
    """Take a folder for this process. DuckDB's own lock lapses while its file is swapped."""
    held = FileLock(folder / "lock", timeout=0, thread_local=False)
    try:
        held.acquire()
    except Timeout:
        raise StoreInUseError(
            f"Another Watershed is writing to {folder}. Wait for it, or set WATERSHED_DATA to "
            "another folder."
        ) from None
    return held


class Store:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._lock = lock(folder)
        self._path = folder / "timelines.duckdb"
        try:
            # What a killed process left half done may hold posts that are erased later.
            shutil.rmtree(folder / "spill", ignore_errors=True)
            for leftover in folder.glob("scrubbed.*"):
                leftover.unlink()
            self._connect()
        except BaseException:
            self._lock.release()
            raise
        _open_stores.add(self)

    def _open(self, spill: str) -> None:
        self._db = duckdb.connect(config=_CONFIG | {"temp_directory": spill})
        self._db.execute(_SESSION)
        self._highest: dict[type[Row], int] = {}  # No stored id is above these.
        self._authors: dict[str, int] | None = None  # By user_id, once they are asked for.
        self._holds_erased = False
        self._trimming = Interval(_TRIM_SECONDS, at_once=False)

    def _connect(self) -> None:
        self._open(str(self._path.with_name("spill")))
        self._db.execute(f"ATTACH {quoted(self._path)} AS store ({_SMALL_GROUPS}); USE store")
        if not self.query("SELECT 1 FROM duckdb_tables() WHERE table_name = 'meta'"):
            self._create_tables()
        [(version,)] = self.query("SELECT schema_version FROM meta")
        if version != FORMAT:
            self._db.close()
            raise WatershedError(
                f"{self._path} has schema version {version}, and this release reads version "
                f"{FORMAT}. Upgrade Watershed."
            )
        self._holds_erased = bool(self.query("FROM meta WHERE holds_erased"))

    def _create_tables(self) -> None:
        self._db.begin()
        for name, kind in TABLES.items():
            self._db.from_arrow(to_arrow(kind, [])).create(name)
        self._db.execute(
            "CREATE TABLE meta (schema_version INT, state_offset BIGINT, holds_erased BOOLEAN)"
        )
        self._db.execute("INSERT INTO meta VALUES (?, 0, false)", [FORMAT])
        self._db.commit()

    def apply(self, changes: Changes, state_offset: int = 0) -> None:
        """Write the changes, with how far into the state topic they bring this store."""
        self._holds_erased |= changes.removes(Post) or changes.removes(User)
        self._db.begin()
        try:
            for kind, rows in changes.rows.items():
                self._delete(kind, rows.keys())
                if written := changes.written(kind):
                    self._insert(kind, to_arrow(kind, written))
            meta = f"state_offset = {state_offset}, holds_erased = {self._holds_erased}"
            self._db.execute(f"UPDATE meta SET {meta}")
        except BaseException:
            self._db.rollback()
            raise
        self._db.commit()
        self._note_authors(changes)
        self._trim()

    def _note_authors(self, changes: Changes) -> None:
        if changes.removes(User):
            self._authors = None
        elif self._authors is not None:
            self._authors.update((user.user_id, user.id) for user in changes.written(User))

    def catch_up(self) -> None:
        """Write whatever ``apply`` has put off."""

    def catch_up_on_scores(self, authors: Collection[int]) -> None:
        """The same, if any of it bears on these people's scores."""

    def _highest_id(self, kind: type[Row]) -> int:
        if kind not in self._highest:
            [(self._highest[kind],)] = self._fetch(
                f"SELECT coalesce(max(id), -1) FROM {kind.table}"
            )
        return self._highest[kind]

    def _delete(self, kind: type[Row], ids: Collection[int]) -> None:
        """Each statement costs a millisecond, so none is spent on rows that must be new."""
        highest = self._highest_id(kind)
        if old := [number for number in ids if number <= highest]:
            self._fetch(f"DELETE FROM {kind.table} WHERE id IN {listed(old)}")
        self._highest[kind] = max([highest, *ids])

    def _insert(self, kind: type[Row], rows: pa.Table) -> None:
        self._db.execute(f"INSERT INTO {kind.table} FROM rows")  # DuckDB finds it by its name.

    def _trim(self) -> None:
        """Shrink DuckDB's cache. A standing limit would make a run of very long posts fatal."""
        if not self._trimming.due():
            return
        self._trimming.restart()
        with suppress(duckdb.OutOfMemoryException):
            self._db.execute(f"SET memory_limit = '{_CACHE_BYTES // len(_open_stores)}B'")
        self._db.execute("RESET memory_limit")

    def export(self, sql: str, path: Path) -> None:
        """Write a query's result as Parquet."""
        self.catch_up()
        version = f"KV_METADATA {{watershed_format: '{FORMAT}'}}"
        self._db.execute(f"COPY ({sql}) TO {quoted(path)} (FORMAT parquet, {version})")
        self._trim()

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        self.catch_up()
        return self._fetch(sql, parameters)

    def _fetch(self, sql: str, parameters: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        return self._db.execute(sql, parameters).fetchall()

    def scores_of(self, authors: Collection[int], sql: str) -> pa.Table:
        """A query that reads only the scores and features of the ``authors``."""
        self.catch_up_on_scores(authors)
        return self._db.sql(sql).to_arrow_table()

    def rows(self, kind: type[R], clause: str = "", parameters: Sequence[object] = ()) -> list[R]:
        self.catch_up()
        return self._rows(kind, clause, parameters)

    def _rows(self, kind: type[R], clause: str, parameters: Sequence[object] = ()) -> list[R]:
        found = self._db.sql(f"FROM {kind.table} {clause}", params=parameters).to_arrow_table()
        return from_arrow(kind, found)

    def find(self, kind: type[R], column: str, values: Collection[Any]) -> list[R]:
        if not values or self._highest_id(kind) < 0:
            return []
        if kind.model_fields[column].annotation is int:
            return self._rows(kind, f"WHERE {column} IN {listed(values)}")
        self._db.register("wanted", pa.table({column: list(values)}))
        return self._rows(kind, f"WHERE {column} IN (FROM wanted)")

    def authors(self, user_ids: Collection[str]) -> dict[str, int]:
        """The rows' ids, for those of these users that exist. Every ingest needs them."""
        if self._authors is None:
            self._authors = dict(self.query("SELECT user_id, id FROM users"))
        return {name: self._authors[name] for name in user_ids if name in self._authors}

    def post_ids(self, wanted: Sequence[tuple[int, str]]) -> list[int]:
        """The rows' ids, for those that exist of these (author, post_id). It scans no text."""
        if not wanted:
            return []
        authors, post_ids = zip(*wanted, strict=True)
        self._db.register("wanted", pa.table({"author": authors, "post_id": post_ids}))
        sql = "SELECT id FROM posts SEMI JOIN wanted USING (author, post_id)"
        return [number for (number,) in self._fetch(sql)]

    def first_tasks(self, count: int) -> list[int]:
        return [n for (n,) in self._fetch(f"SELECT id FROM backlog ORDER BY id LIMIT {count}")]

    def first_tasks_of(self, authors: Collection[int], count: int) -> dict[int, list[int]]:
        own = f"backlog WHERE author IN {listed(authors)}"
        sql = f"SELECT author, min(id, {count}) FROM {own} GROUP BY author"
        return {author: [] for author in authors} | dict(self._fetch(sql))

    def ids(self, kind: type[Row], clause: str, parameters: Sequence[object] = ()) -> list[int]:
        return [
            number for (number,) in self.query(f"SELECT id FROM {kind.table} {clause}", parameters)
        ]

    def ledger(self) -> Ledger | None:
        return next(iter(self.rows(Ledger)), None)

    def state_offset(self) -> int:
        return int(self.query("SELECT state_offset FROM meta")[0][0])

    def scrub(self) -> bool:
        """Rewrite the file if rows were erased: DELETE, CHECKPOINT and VACUUM leave their bytes."""
        self.catch_up()
        if not self._holds_erased:
            return False
        clean = self._path.with_name("scrubbed.duckdb")
        # Unlimited, the copy would hold both files in memory. Long texts need room of their own.
        long_texts = "SELECT coalesce(sum(strlen(text)), 0) FROM posts WHERE strlen(text) > ?"
        [(long_bytes,)] = self.query(long_texts, [_LONG_TEXT_BYTES])
        self._db.execute(f"""
            SET memory_limit = '{3 * _CACHE_BYTES + 4 * long_bytes}B';
            ATTACH {quoted(clean)} AS clean ({_SMALL_GROUPS});
            COPY FROM DATABASE store TO clean;
            UPDATE clean.meta SET holds_erased = false;
            CHECKPOINT clean;
            CHECKPOINT;
        """)
        self._db.close()
        clean.replace(self._path)
        self._connect()
        return True

    def reopen(self) -> None:
        # A file that was deleted from under this store lives on only while it is open.
        if self._path.exists():
            self._db.close()
            self._connect()

    def close(self) -> None:
        _open_stores.discard(self)
        self._db.close()
        self._lock.release()


class MemoryStore(Store):
    """For work on an export. It leaves no post on disk, even if its process is killed."""

    def __init__(self) -> None:
        self._open(spill="")
        self._create_tables()

    def _trim(self) -> None:
        """Its rows are not a cache."""

    def close(self) -> None:
        self._db.close()


def listed(numbers: Collection[int]) -> str:
    """What follows IN. As a parameter or a table, the numbers would cost a statement more."""
    joined = ",".join(map(str, numbers))
    if 0 < len(numbers) <= _INLINE_NUMBERS:
        return f"({joined})"
    return f"(SELECT unnest('[{joined}]'::BIGINT[]))"


def quoted(text: object) -> str:
    """A string literal, for the few statements that take no parameters."""
    return "'" + str(text).replace("'", "''") + "'"
