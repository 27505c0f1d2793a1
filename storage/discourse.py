"""Discourse's webhooks as events. The fields are those of its ``WebHookPostSerializer``."""

from collections.abc import Mapping
from typing import Any

from storage.events import Event, Rejection, read_event

_SMALL_ACTION, _WHISPER = 3, 4  # Of ``Post.types``. A small action is a line such as "closed".
_SUBJECTS = {
    "post_created": "post",
    "post_edited": "post",
    "post_destroyed": "post",
    "user_destroyed": "user",
}


def discourse_events(
    name: str, payload: Mapping[str, Any] | Rejection, forum: str | None, private: bool
) -> list[Event | Rejection]:
    """One event or none. With ``private``, messages and whispers are read too."""
    if name not in _SUBJECTS:
        return []
    if isinstance(payload, Rejection):
        return [payload]
    if not isinstance(subject := payload.get(_SUBJECTS[name]), dict):
        return [Rejection(f"Discourse's {name} has no {_SUBJECTS[name]}")]
    if name == "user_destroyed":
        return [read_event({"type": "forget", "user_id": subject.get("id")})]

    ids = {"user_id": subject.get("user_id"), "post_id": subject.get("id")}
    if str(ids["user_id"]).startswith("-"):  # The system, and its bots.
        return []
    if name == "post_destroyed":
        return [read_event({"type": "delete"} | ids)] if ids["user_id"] else []
    kind = subject.get("post_type")
    hidden = kind == _WHISPER or subject.get("topic_archetype") == "private_message"
    if kind == _SMALL_ACTION or (hidden and not private):
        return []
    if "raw" not in subject:
        return [Rejection(f"Discourse's {name} has no raw text")]
    fields = {
        "timestamp": subject.get("created_at"),
        "edited_at": subject.get("updated_at") if name == "post_edited" else None,
        "text": subject["raw"],
        "title": subject.get("topic_title") if subject.get("post_number") == 1 else None,
        "url": forum and f"{forum.rstrip('/')}/p/{ids['post_id']}",
    }
    return [read_event(ids | fields)]
