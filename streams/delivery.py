"""Gets events to whichever monitor holds the data."""

import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

from storage import inbox
from storage.errors import WatershedError
from storage.events import Delivery, Event, Rejection
from storage.folder import EMBEDDED
from storage.store import StoreInUseError, lock
from streams.embedded import drain_inbox, embedded_monitor
from streams.kafka import sending
from streams.settings import Settings

_PATIENCE_SECONDS = 60


def deliver(settings: Settings, events: Sequence[Event | Rejection], origin: str) -> bool:
    """Returns once they are in Kafka, or in the embedded monitor's store.

    It is true if no monitor was running, so that this process stored them itself.
    """
    if (owner := settings.folder.owner()) is None and "broker" not in settings.model_fields_set:
        raise WatershedError(
            f"There is no data in {settings.folder.root}, so nothing was erased or stored. Set "
            "WATERSHED_DATA to the monitor's folder, or WATERSHED_BROKER to its Kafka."
        )
    if owner != EMBEDDED:
        now = datetime.now(UTC)
        sending.send(settings, (Delivery(event, origin, now) for event in events), own=True)
        return False
    settings.folder.create()
    request, started = inbox.post(settings.folder, events), time.monotonic()
    while request.exists():
        if time.monotonic() - started > _PATIENCE_SECONDS:
            raise WatershedError(
                f"The running monitor has not taken the request yet. It stays in {request.parent}, "
                "and is carried out when the monitor next works."
            )
        if _stored_unless_running(settings):
            return True
        time.sleep(0.02)
    return False


def _stored_unless_running(settings: Settings) -> bool:
    with suppress(StoreInUseError):
        lock(settings.folder.store).release()  # Before the cost of loading a model.
        with embedded_monitor(settings, lambda _: None) as monitor:
            drain_inbox(monitor, settings)
            return True
    return False
