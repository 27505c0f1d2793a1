"""The SQLite file for what several processes write, on the host of the console and scheduler."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from storage.errors import WatershedError
from storage.folder import DataFolder

# Each brings the file from the format of its index to the next. Never edit a released one.
# Times are epoch seconds, but in job_runs. A ``person`` is a partition and a row's number in it:
# no id of a person or a post is kept here, so once their rows are erased nothing leads back.
_MIGRATIONS = (
    """
    CREATE TABLE job_runs (
        run INTEGER PRIMARY KEY, job TEXT NOT NULL, started_at TEXT NOT NULL, finished_at TEXT,
        outcome TEXT NOT NULL, reason TEXT NOT NULL);
    CREATE TABLE cases (
        person TEXT PRIMARY KEY, status TEXT NOT NULL, urgency INT NOT NULL, backfill INT NOT NULL,
        opened_at REAL NOT NULL, waiting_since REAL NOT NULL, alerts INT NOT NULL,
        flagged INT NOT NULL, holder TEXT, claimed_at REAL, answered INT NOT NULL,
        noticed_at REAL NOT NULL);
    CREATE TABLE marks (name TEXT PRIMARY KEY, value);
    CREATE TABLE logins (name TEXT PRIMARY KEY COLLATE NOCASE, password_hash TEXT NOT NULL);
    CREATE TABLE visits (
        token_hash TEXT PRIMARY KEY, name TEXT NOT NULL COLLATE NOCASE, expires_at REAL NOT NULL);
    CREATE TABLE audit (
        at REAL NOT NULL, name TEXT NOT NULL, action TEXT NOT NULL, person TEXT, detail);
    CREATE INDEX audit_by_action ON audit (action, at);
    CREATE INDEX audit_by_person ON audit (person);
    CREATE TABLE notices (
        notice_id TEXT NOT NULL, target TEXT NOT NULL, type TEXT NOT NULL, person TEXT,
        urgency INT NOT NULL, created_at REAL NOT NULL, due_at REAL NOT NULL,
        attempts INT NOT NULL, PRIMARY KEY (notice_id, target))
    """,
)


@contextmanager
def transaction(folder: DataFolder) -> Iterator[sqlite3.Connection]:
    """The only writer until the block ends."""
    folder.create()
    with closing(sqlite3.connect(folder.operations, timeout=30)) as db, db:
        db.row_factory = sqlite3.Row
        db.execute("PRAGMA secure_delete = ON")
        db.execute("BEGIN IMMEDIATE")
        [version] = db.execute("PRAGMA user_version").fetchone()
        if version > len(_MIGRATIONS):
            raise WatershedError(f"{folder.operations} has format {version}. Upgrade Watershed.")
        for number, script in enumerate(_MIGRATIONS[version:], start=version + 1):
            for statement in script.split(";"):  # executescript would commit.
                db.execute(statement)
            db.execute(f"PRAGMA user_version = {number}")
        yield db


def mark(db: sqlite3.Connection, name: str) -> Any:
    found = db.execute("SELECT value FROM marks WHERE name = ?", [name]).fetchone()
    return found and found[0]


def set_mark(db: sqlite3.Connection, name: str, value: object) -> None:
    db.execute("REPLACE INTO marks VALUES (?, ?)", [name, value])
