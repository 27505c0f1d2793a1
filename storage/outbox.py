"""Notices that have yet to reach their webhook."""

import time
from collections.abc import Iterable
from sqlite3 import Connection
from typing import Literal, NamedTuple
from uuid import uuid4

from storage.cases import URGENT

Type = Literal["alert", "unclaimed", "stalled", "recovered"]

_LONGEST_PAUSE = 300
_SENDING_SECONDS = 30


class Notice(NamedTuple):
    notice_id: str
    target: str
    type: Type
    person: str | None
    urgency: int
    created_at: float
    due_at: float
    attempts: int


def add(
    db: Connection,
    targets: Iterable[str],
    kind: Type,
    person: str | None = None,
    urgency: int = URGENT,
) -> None:
    """It replaces a like one that is still waiting, so that an outage ends in no flood."""
    notice_id, now = uuid4().hex, time.time()
    like = "DELETE FROM notices WHERE type = ? AND person IS ? AND urgency <= ?"
    db.execute(like, [kind, person, urgency])
    for target in targets:
        notice = Notice(notice_id, target, kind, person, urgency, now, now, 0)
        db.execute("INSERT INTO notices VALUES (?, ?, ?, ?, ?, ?, ?, ?)", notice)


def take_next(db: Connection, target: str) -> Notice | None:
    """The most urgent that is due. It comes due again if its sender dies."""
    now = time.time()
    sql = """UPDATE notices SET due_at = ?, attempts = attempts + 1 WHERE rowid = (
        SELECT rowid FROM notices WHERE target = ? AND due_at <= ?
        ORDER BY urgency DESC, created_at LIMIT 1) RETURNING *"""
    return next((Notice(*r) for r in db.execute(sql, [now + _SENDING_SECONDS, target, now])), None)


def settle(db: Connection, notice: Notice, sent: bool) -> None:
    key = [notice.notice_id, notice.target]
    if sent:
        db.execute("DELETE FROM notices WHERE notice_id = ? AND target = ?", key)
    else:
        due = time.time() + min(2 ** min(notice.attempts, 10), _LONGEST_PAUSE)
        db.execute("UPDATE notices SET due_at = ? WHERE notice_id = ? AND target = ?", [due, *key])


def failing(db: Connection) -> int:
    return int(db.execute("SELECT count(*) FROM notices WHERE attempts > 1").fetchone()[0])


def keep_only(db: Connection, targets: Iterable[str]) -> None:
    db.execute("DELETE FROM notices WHERE NOT instr(?, target)", [" ".join(targets)])
