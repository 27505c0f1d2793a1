"""How the console puts things. A severity is a priority for review, never a verdict on a person."""

import time
from datetime import UTC, datetime
from urllib.parse import urlsplit

PRIORITIES = ("Routine", "Soon", "High", "Urgent")  # By a case's urgency.
CAUSES = (
    "Mood changed for the better",
    "Mood changed for the worse",
    "May be thinking of suicide",
    "May have a plan, intent or attempt",
)
CHOICES = {
    "severity": {"low": "Routine", "moderate": "High", "severe": "Urgent"},
    "change": {"none": "No change", "switch": "Switch", "escalation": "Escalation"},
}


def duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3600)):
        if seconds >= 2 * size:
            return f"{seconds // size:.0f} {unit}"
    return f"{max(0, seconds) // 60:.0f} min"


def ago(epoch: float) -> str:
    return duration(time.time() - epoch)


def when(moment: datetime | float) -> str:
    if not isinstance(moment, datetime):
        moment = datetime.fromtimestamp(moment, UTC)
    return f"{moment.astimezone(UTC):%d %b %Y, %H:%M} UTC"


def is_web_link(url: str | None) -> bool:
    """Any other kind, such as ``javascript:``, stays text."""
    try:
        return urlsplit(url or "").scheme in ("http", "https")
    except ValueError:
        return False
