"""Gets a ``forget`` event to whichever monitor holds the data."""

import time
from contextlib import suppress
from datetime import UTC, datetime

from storage import inbox, views
from storage.errors import WatershedError
from storage.events import Delivery, Event, Rejection, read_event
from storage.folder import EMBEDDED
from storage.store import StoreInUseError
from streams.embedded import drain_inbox, embedded_monitor
from streams.kafka import sending
from streams.monitor import SCRUB_SECONDS
from streams.settings import Settings

_PATIENCE_SECONDS = 60


def erase(settings: Settings, user_id: str) -> str:
    """Returns what to tell the operator."""
    event = read_event({"type": "forget", "user_id": user_id})
    if isinstance(event, Rejection):
        raise WatershedError(event.cause)
    owner = settings.folder.owner()
    if owner is None and "broker" not in settings.model_fields_set:
        raise WatershedError(
            f"There is no data in {settings.folder.root}, so nothing was erased. Set "
            "WATERSHED_DATA to the monitor's folder, or WATERSHED_BROKER to its Kafka."
        )
    # A mistyped id must not pass for a finished erasure.
    unknown = owner is not None and not _is_known(settings, event.user_id)
    if owner == EMBEDDED:
        outcome = _erase_embedded(settings, event)
    else:
        sending.send(settings, [Delivery(event, "watershed forget", datetime.now(UTC))])
        outcome = "Sent to Kafka. The worker that holds this person erases them when it reads it."
    return "Nobody with that id is published: check its spelling. " * unknown + outcome


def _is_known(settings: Settings, user_id: str) -> bool:
    if not settings.folder.views.exists():
        return False
    with views.connect(settings.folder) as db:
        return bool(db.execute("SELECT 1 FROM users WHERE user_id = ?", [user_id]).fetchall())


def _erase_embedded(settings: Settings, event: Event) -> str:
    settings.folder.create()
    request = inbox.post(settings.folder, event)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while request.exists():
        with suppress(StoreInUseError), embedded_monitor(settings, lambda _: None) as monitor:
            drain_inbox(monitor, settings)
            return "Erased."
        if time.monotonic() > deadline:
            raise WatershedError(
                f"The running monitor has not taken the request yet. It stays in {request.parent}, "
                "and is carried out when the monitor next works."
            )
        time.sleep(0.5)
    return f"Erased. The running monitor clears its files within {SCRUB_SECONDS:.0f} s."
