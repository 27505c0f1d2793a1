"""The SQLite file for what several processes write, on the host of the scheduler."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from storage.errors import WatershedError
from storage.folder import DataFolder

# Each brings the file from the format of its index to the next. Never edit a released one.
_MIGRATIONS = (
    """CREATE TABLE job_runs (
        run INTEGER PRIMARY KEY, job TEXT NOT NULL, started_at TEXT NOT NULL, finished_at TEXT,
        outcome TEXT NOT NULL, reason TEXT NOT NULL
    )""",
)


@contextmanager
def transaction(folder: DataFolder) -> Iterator[sqlite3.Connection]:
    """The only writer until the block ends."""
    folder.create()
    with closing(sqlite3.connect(folder.operations, timeout=30)) as db, db:
        db.row_factory = sqlite3.Row
        db.execute("BEGIN IMMEDIATE")
        [version] = db.execute("PRAGMA user_version").fetchone()
        if version > len(_MIGRATIONS):
            raise WatershedError(f"{folder.operations} has format {version}. Upgrade Watershed.")
        for number, statement in enumerate(_MIGRATIONS[version:], start=version + 1):
            db.execute(statement)
            db.execute(f"PRAGMA user_version = {number}")
        yield db
