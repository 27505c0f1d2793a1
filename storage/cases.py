"""One case a person: opened by alerts, and claimed and closed by responders."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from sqlite3 import Connection
from typing import Literal, NamedTuple

from storage import audit
from storage.errors import WatershedError

REASONS = ("improving", "worsening", "moderate", "severe")  # A case's urgency is one of these.
IMPROVING, WORSENING, MODERATE, URGENT = range(4)
_HOURS_A_STEP = 12

Status = Literal["open", "claimed", "resolved", "dismissed"]
Action = Literal["claim", "release", "resolve", "dismiss", "reopen"]

_ACTIVE = "status IN ('open', 'claimed')"
# Nothing outranks a live urgent case. Below those, waiting lifts a case a step every so often.
_ORDER = f"""
    holder IS ? DESC, status = 'open' OR flagged DESC, urgency = {URGENT} AND NOT backfill DESC,
    opened_at - urgency * {_HOURS_A_STEP * 3600}, person
"""


class Arrival(NamedTuple):
    """An alert, as far as a case needs it."""

    person: str
    urgency: int
    backfill: bool
    raised_at: float


@dataclass
class Case:
    person: str
    status: Status = "resolved"
    urgency: int = IMPROVING  # The highest since it was opened.
    backfill: bool = False  # Whether only old posts reached that urgency.
    opened_at: float = 0
    waiting_since: float = 0  # Since when nobody has held it.
    alerts: int = 0  # Ever. A responder closes a case only at the count that they saw.
    flagged: bool = False  # An alert has come since it was claimed.
    holder: str | None = None
    claimed_at: float | None = None
    answered: bool = False
    noticed_at: float = 0

    @property
    def active(self) -> bool:
        return self.status in ("open", "claimed")

    def take(self, alert: Arrival) -> None:
        if self.alerts and alert.urgency == IMPROVING:
            return
        if not self.active:
            self.open(alert.raised_at)
            self.urgency, self.backfill = alert.urgency, alert.backfill
        elif (alert.urgency, not alert.backfill) > (self.urgency, not self.backfill):
            self.urgency, self.backfill = alert.urgency, alert.backfill
        self.flagged = self.status == "claimed"
        self.alerts += 1

    def open(self, at: float) -> None:
        self.opened_at, self.answered = at, False
        self.release(at)

    def release(self, at: float) -> None:
        self.status, self.waiting_since = "open", at
        self.holder, self.claimed_at, self.flagged = None, None, False


class Refused(WatershedError):  # noqa: N818
    """Someone or something got there first."""


def get(db: Connection, person: str) -> Case | None:
    return next(iter(_where(db, "person = ?", [person])), None)


def queue(db: Connection, responder: str, limit: int, skip: int) -> list[Case]:
    """The responder's own cases, then the most urgent."""
    return _where(db, f"{_ACTIVE} ORDER BY {_ORDER} LIMIT ? OFFSET ?", [responder, limit, skip])


def counts(db: Connection) -> dict[str, int]:
    sql = f"""SELECT count(*) AS active, count(holder) AS claimed,
        count(*) FILTER (WHERE urgency = {URGENT} AND holder IS NULL) AS urgent
        FROM cases WHERE {_ACTIVE}"""
    return dict(db.execute(sql).fetchone())


def take(db: Connection, alerts: Iterable[Arrival]) -> None:
    for alert in alerts:
        case = get(db, alert.person) or Case(alert.person)
        case.take(alert)
        _save(db, case)


def act(db: Connection, person: str, responder: str, action: Action, alerts_seen: int) -> None:
    case, now = get(db, person) or Case(person), time.time()
    if case.status == "claimed" and case.holder != responder:
        raise Refused(f"{case.holder} holds this case.")
    if case.active == (action == "reopen"):
        raise Refused(f"This case is already {case.status}.")
    if action in ("resolve", "dismiss") and case.alerts != alerts_seen:
        raise Refused("A new alert has come. Read it before you close the case.")

    if action == "reopen":
        case.open(now)
    elif not case.answered:
        case.answered = True
        if not case.backfill:
            audit.record(db, responder, "first response", person, round(now - case.opened_at))
    case.release(now)
    if action in ("claim", "reopen"):
        case.status, case.holder, case.claimed_at = "claimed", responder, now
        case.flagged, case.answered = case.alerts != alerts_seen, True
    elif action != "release":
        case.status = "resolved" if action == "resolve" else "dismissed"
    _save(db, case)
    audit.record(db, responder, f"{action.removesuffix('e')}ed", person)


def lapse(db: Connection, seconds: float) -> None:
    now = time.time()
    for case in _where(db, "status = 'claimed' AND claimed_at < ?", [now - seconds]):
        audit.record(db, str(case.holder), "let a claim lapse", case.person)
        case.release(now)
        _save(db, case)


def overdue(db: Connection, seconds: float) -> list[str]:
    """Urgent cases that nobody holds, once each time that ``seconds`` pass."""
    now = time.time()
    sql = f"""UPDATE cases SET noticed_at = ? WHERE status = 'open' AND urgency = {URGENT}
        AND NOT backfill AND max(waiting_since, noticed_at) < ? RETURNING person"""
    return [person for (person,) in db.execute(sql, [now, now - seconds])]


def note_noticed(db: Connection, person: str) -> None:
    db.execute("UPDATE cases SET noticed_at = ? WHERE person = ?", [time.time(), person])


def people(db: Connection, partition: int) -> set[str]:
    sql = "SELECT person FROM cases WHERE person GLOB ?"
    return {person for (person,) in db.execute(sql, [f"{partition}-*"])}


def erase(db: Connection, gone: Iterable[str]) -> None:
    for person in gone:
        for table in ("cases", "notices"):
            db.execute(f"DELETE FROM {table} WHERE person = ?", [person])
        db.execute("UPDATE audit SET person = 'erased' WHERE person = ?", [person])


def _where(db: Connection, clause: str, parameters: Sequence[object]) -> list[Case]:
    return [Case(*row) for row in db.execute(f"SELECT * FROM cases WHERE {clause}", parameters)]


def _save(db: Connection, case: Case) -> None:
    values = astuple(case)
    db.execute(f"REPLACE INTO cases VALUES ({', '.join('?' * len(values))})", values)
