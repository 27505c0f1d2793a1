"""Who may be monitored, and who may be trained on."""

import hmac
from collections.abc import Collection
from datetime import datetime, timedelta

from storage.changes import Changes
from storage.events import ProfileEvent
from storage.rows import Consent
from storage.store import Store

_CLOCK_SKEW = timedelta(minutes=5)


class Consents:
    """The consent of the people in one batch."""

    def __init__(
        self, store: Store, changes: Changes, user_ids: Collection[str], opt_in: bool
    ) -> None:
        self._changes = changes
        self._opt_in = opt_in
        secret = changes.ledger.secret
        self._tokens = {u: hmac.digest(secret, u.encode(), "sha256").hex()[:32] for u in user_ids}
        self._rows = {row.token: row for row in store.find(Consent, "token", self._tokens.values())}

    def may_monitor(self, user_id: str) -> bool:
        row = self._rows.get(self._tokens[user_id])
        return not self._opt_in if row is None or row.monitoring is None else row.monitoring

    def may_train(self, user_id: str) -> bool:
        row = self._rows.get(self._tokens[user_id])
        return row is None or row.training is not False

    def was_erased(self, user_id: str, written_at: datetime) -> bool:
        """Whether an erasure covers this. A replay must not bring it back after new consent."""
        row = self._rows.get(self._tokens[user_id])
        return bool(row and row.forgotten_at and written_at <= row.forgotten_at)

    def record(self, profile: ProfileEvent, sent_at: datetime) -> None:
        for subject in ("monitoring", "training"):
            if (allowed := getattr(profile, subject)) is not None:
                self._decide(profile.user_id, subject, allowed, date_of(profile, sent_at), sent_at)

    def forget(self, user_id: str, sent_at: datetime) -> None:
        row = self._decide(user_id, "monitoring", False, None, sent_at)
        row.forgotten_at = max(sent_at, row.forgotten_at or sent_at)

    def _decide(
        self, user_id: str, subject: str, allowed: bool, dated: datetime | None, sent_at: datetime
    ) -> Consent:
        """The latest decision wins, and a withdrawal wins a tie. An undated yes can't undo a no."""
        token = self._tokens[user_id]
        if token not in self._rows:
            self._rows[token] = Consent(id=self._changes.new_id(Consent), token=token)
        row = self._changes.put(self._rows[token])
        decided_at = getattr(row, f"{subject}_at")
        if decided_at is None:
            wins = True
        elif dated is None:
            wins = not allowed
        else:
            wins = dated > decided_at if allowed else dated >= decided_at
        if wins:
            setattr(row, subject, allowed)
            when = dated or (None if allowed else max(sent_at, decided_at or sent_at))
            setattr(row, f"{subject}_at", when)
        return row


def date_of(profile: ProfileEvent, sent_at: datetime) -> datetime | None:
    """A date in the future counts as none, or it would outrank every later decision."""
    if profile.timestamp and profile.timestamp <= sent_at + _CLOCK_SKEW:
        return profile.timestamp
    return None
