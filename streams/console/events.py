"""The HTTP endpoint that takes events. It answers only once they are stored."""

import hmac
import json
from collections.abc import Sequence

from flask import Blueprint, abort, request
from flask.typing import ResponseReturnValue

from storage import logins
from storage.discourse import discourse_events
from storage.events import Event, Rejection, read_event, read_json
from streams.console.context import site
from streams.console.notices import signature
from streams.delivery import deliver
from streams.settings import Settings

pages = Blueprint("events", __name__)

_MOST_EVENTS = 10_000


def token_of(settings: Settings) -> str:
    token = settings.events_token
    return token.get_secret_value() if token else logins.secret(settings.folder, "events")


@pages.post("/events")
def receive() -> ResponseReturnValue:
    if "X-Discourse-Event" in request.headers:
        return _from_discourse()
    _require("Authorization", f"Bearer {token_of(site().settings)}")
    records = _records(request.get_data())
    if len(records) > _MOST_EVENTS:
        abort(413, f"That is {len(records):,} events, and the limit is {_MOST_EVENTS:,}.")
    return _store([read_event(read_json(record)) for record in records])


def _from_discourse() -> ResponseReturnValue:
    settings = site().settings
    if not settings.discourse_secret:
        abort(401, "Set WATERSHED_DISCOURSE_SECRET to the webhook's secret.")
    expected = signature(settings.discourse_secret.get_secret_value(), request.get_data())
    _require("X-Discourse-Event-Signature", expected)
    name, forum = request.headers["X-Discourse-Event"], request.headers.get("X-Discourse-Instance")
    payload = read_json(request.get_data())
    return _store(discourse_events(name, payload, forum, settings.discourse_private))


def _require(header: str, expected: str) -> None:
    if not hmac.compare_digest(request.headers.get(header, "").encode(), expected.encode()):
        abort(401, f"The {header} header is missing or wrong.")


def _records(body: bytes) -> Sequence[bytes | str]:
    """One JSON object, an array of them, or one on each line."""
    try:
        whole = json.loads(body, strict=False)
    except (ValueError, RecursionError):
        return [line for line in body.splitlines() if line.strip()] or [b""]
    items = whole if isinstance(whole, list) else [whole]
    return [json.dumps(item, ensure_ascii=False) for item in items]


def _store(events: Sequence[Event | Rejection]) -> ResponseReturnValue:
    if events:
        deliver(site().settings, events, "the events endpoint")
    rejected = [
        {"event": number, "cause": event.cause}
        for number, event in enumerate(events, start=1)
        if isinstance(event, Rejection)
    ]
    return {"stored": len(events) - len(rejected), "rejected": rejected}, 422 if rejected else 200
