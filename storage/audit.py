"""The log of who viewed and did what in the console."""

import time
from sqlite3 import Connection
from typing import NamedTuple


class Entry(NamedTuple):
    at: float
    name: str
    action: str
    person: str | None
    detail: str | float | None


def record(
    db: Connection, name: str, action: str, person: str | None = None, detail: object = None
) -> None:
    entry = [time.time(), name, action, person, detail]
    db.execute("INSERT INTO audit VALUES (?, ?, ?, ?, ?)", entry)


def latest(db: Connection, limit: int = -1, skip: int = 0) -> list[Entry]:
    rows = db.execute("SELECT * FROM audit ORDER BY rowid DESC LIMIT ? OFFSET ?", [limit, skip])
    return [Entry(*row) for row in rows]


def of_person(db: Connection, person: str, limit: int) -> list[Entry]:
    """What was done, and not what was only viewed."""
    sql = """SELECT * FROM audit WHERE person = ? AND action NOT IN ('viewed', 'first response')
        ORDER BY rowid DESC LIMIT ?"""
    return [Entry(*row) for row in db.execute(sql, [person, limit])]


def since(db: Connection, action: str, seconds: float) -> list[Entry]:
    sql = "SELECT * FROM audit WHERE action = ? AND at > ?"
    return [Entry(*row) for row in db.execute(sql, [action, time.time() - seconds])]
