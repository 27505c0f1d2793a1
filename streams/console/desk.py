"""What happens with nobody looking: alerts become cases, claims lapse, and notices fall due."""

import time
from collections.abc import Sequence
from sqlite3 import Connection

from storage import cases, operations, outbox, pulse
from storage.cases import IMPROVING, REASONS, Arrival
from streams.console.notices import targets_of
from streams.console.published import Published
from streams.settings import Settings

_BATCH = 2000
_ARRIVALS = f"""
    SELECT number, author, reason, backfill, epoch(raised_at) AS raised_at FROM {{arrivals}}
    WHERE number >= ? ORDER BY number LIMIT {_BATCH}
"""


class Desk:
    def __init__(self, settings: Settings, published: Published) -> None:
        self._settings = settings
        self._folder = settings.folder
        self._published = published
        self._targets = list(targets_of(settings))
        self._seen: dict[int, str] = {}
        self._started = time.monotonic()
        with operations.transaction(self._folder) as db:
            outbox.keep_only(db, self._targets)

    def tend(self) -> bool:
        """Whether more alerts are waiting."""
        more = [self._follow(partition) for partition in self._folder.partitions()]
        with operations.transaction(self._folder) as db:
            cases.lapse(db, self._settings.claim_minutes * 60)
            for person in cases.overdue(db, self._settings.remind_minutes * 60):
                outbox.add(db, self._targets, "unclaimed", person)
            self._watch_monitor(db)
        return any(more)

    def _follow(self, partition: int) -> bool:
        publication = self._folder.publication(partition)
        if not publication or publication == self._seen.get(partition):
            return False
        with operations.transaction(self._folder) as db:
            first = operations.mark(db, mark := f"next alert {partition}")
        alerts = self._published.rows(_ARRIVALS, [first or 0], partition)
        people = self._published.rows("SELECT list(number) AS all FROM {profiles}", (), partition)
        if not people:
            return False
        if self._folder.publication(partition) != publication:
            return True  # Between two publications, an alert or a person may seem to be missing.

        with operations.transaction(self._folder) as db:
            arrivals = [
                Arrival(
                    f"{partition}-{a['author']}",
                    REASONS.index(a["reason"]),
                    a["backfill"],
                    a["raised_at"],
                )
                for a in alerts
            ]
            cases.take(db, arrivals)
            self._give_notice(db, arrivals)
            if alerts:
                operations.set_mark(db, mark, alerts[-1]["number"] + 1)
            present = {f"{partition}-{number}" for number in people[0]["all"] or ()}
            cases.erase(db, cases.people(db, partition) - present)
        if len(alerts) < _BATCH:
            self._seen[partition] = publication
        return len(alerts) == _BATCH

    def _give_notice(self, db: Connection, arrivals: Sequence[Arrival]) -> None:
        recently = time.time() - self._settings.backfill_hours * 3600
        for alert in arrivals:
            if alert.urgency != IMPROVING and not alert.backfill and alert.raised_at > recently:
                outbox.add(db, self._targets, "alert", alert.person, alert.urgency)
                cases.note_noticed(db, alert.person)

    def _watch_monitor(self, db: Connection) -> None:
        limit = self._settings.stall_seconds
        stalled = bool(pulse.stall(self._folder, limit))
        if stalled and time.monotonic() - self._started < limit:
            return  # It may be starting beside this console.
        if stalled != bool(operations.mark(db, "stalled")):
            operations.set_mark(db, "stalled", stalled)
            outbox.add(db, self._targets, "stalled" if stalled else "recovered")
