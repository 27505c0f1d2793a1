"""Gets a ``forget`` event to whichever monitor holds the data."""

from storage import views
from storage.errors import WatershedError
from storage.events import Rejection, read_event
from storage.folder import EMBEDDED
from streams.delivery import deliver
from streams.monitor import SCRUB_SECONDS
from streams.settings import Settings


def erase(settings: Settings, user_id: str) -> str:
    """Returns what to tell the operator."""
    event = read_event({"type": "forget", "user_id": user_id})
    if isinstance(event, Rejection):
        raise WatershedError(event.cause)
    owner = settings.folder.owner()
    # A mistyped id must not pass for a finished erasure.
    unknown = owner is not None and not _is_known(settings, event.user_id)
    if deliver(settings, [event], "watershed forget"):
        outcome = "Erased."
    elif owner == EMBEDDED:
        outcome = f"Erased. The running monitor clears its files within {SCRUB_SECONDS:.0f} s."
    else:
        outcome = "Sent to Kafka. The worker that holds this person erases them when it reads it."
    return "Nobody with that id is published: check its spelling. " * unknown + outcome


def _is_known(settings: Settings, user_id: str) -> bool:
    if not settings.folder.views.exists():
        return False
    with views.connect(settings.folder) as db:
        return bool(db.execute("SELECT 1 FROM users WHERE user_id = ?", [user_id]).fetchall())
