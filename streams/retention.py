"""Removes what arrived longer ago than the retention period."""

from datetime import UTC, datetime, timedelta

from storage.changes import Changes
from storage.rows import AUTHORED, Label, Post, RaisedAlert, Row, StoredDeadLetter, User
from storage.store import Store
from streams.ingest import queue_removal

_BATCH = 256  # Few enough that new posts never wait long behind the removals.
_DATED: dict[type[Row], str] = {
    RaisedAlert: "raised_at",
    Label: "arrived_at",
    StoredDeadLetter: "rejected_at",
}


def expire(store: Store, changes: Changes, retention_days: float) -> None:
    """Add one batch of removals to ``changes``, or none when nothing is left to remove."""
    cutoff = datetime.now(UTC) - timedelta(days=retention_days)
    if retention_days >= 1:
        # Once a day, since a removal ends in a rewrite of the whole file.
        cutoff = cutoff.replace(hour=0, minute=0, second=0, microsecond=0)

    old = "WHERE arrived_at < ? AND NOT deleted AND id NOT IN (SELECT post FROM backlog)"
    for post in store.find(Post, "id", store.ids(Post, f"{old} LIMIT {_BATCH}", [cutoff])):
        changes.remove(Post, post.id)
        queue_removal(changes, post)
    for kind, column in _DATED.items():
        changes.remove(kind, *store.ids(kind, f"WHERE {column} < ? LIMIT {_BATCH}", [cutoff]))
    if not changes.rows:
        # A profile stays until erasure: its owner sent it once, and won't know to send it again.
        unused = " AND ".join(f"id NOT IN (SELECT author FROM {kind.table})" for kind in AUTHORED)
        changes.remove(User, *store.ids(User, f"WHERE profiled_at IS NULL AND {unused}"))
