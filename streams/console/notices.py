"""Sends notices to webhooks. None holds a word of any post."""

import hmac
import json
import logging
from datetime import UTC, datetime

import urllib3

from storage import cases, operations, outbox
from storage.outbox import Notice
from streams.console.published import Published
from streams.console.words import PRIORITIES
from streams.settings import Settings

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 10
_SENTENCES = {
    "alert": "A case needs a responder. Review priority: {priority}.",
    "unclaimed": "An urgent case is still unclaimed.",
    "stalled": "The monitor has stalled. New posts may be unread.",
    "recovered": "The monitor is reading posts again.",
}


def targets_of(settings: Settings) -> dict[str, str]:
    urls = {"webhook": settings.webhook_url, "slack": settings.slack_url}
    return {name: str(url.get_secret_value()) for name, url in urls.items() if url}


def signature(secret: str, body: bytes) -> str:
    return "sha256=" + hmac.digest(secret.encode(), body, "sha256").hex()


class Sender:
    """For one webhook, so that one that is down holds up no other."""

    def __init__(self, settings: Settings, published: Published, target: str, home: str) -> None:
        self._settings, self._published = settings, published
        self._target, self._home = target, home

    def send_next(self) -> bool:
        """Whether one was dealt with."""
        with operations.transaction(self._settings.folder) as db:
            if not (notice := outbox.take_next(db, self._target)):
                return False
            case = cases.get(db, notice.person) if notice.person else None
        outdated = notice.type == "unclaimed" and not (case and case.status == "open")
        sent = outdated or self._post(json.dumps(self._body(notice)).encode())
        with operations.transaction(self._settings.folder) as db:
            outbox.settle(db, notice, sent)
        return sent

    def _body(self, notice: Notice) -> dict[str, object]:
        priority = PRIORITIES[notice.urgency].lower()
        text = _SENTENCES[notice.type].format(priority=priority)
        url = f"{self._home}/people/{notice.person}" if notice.person else f"{self._home}/status"
        if self._target == "slack":
            return {"text": f"Watershed: {text} <{url}|Open the console>"}  # Slack learns no id.
        body: dict[str, object] = {
            "schema_version": 1,
            "notice_id": notice.notice_id,
            "type": notice.type,
            "text": text,
            "url": url,
            "created_at": datetime.fromtimestamp(notice.created_at, UTC).isoformat(),
        }
        if notice.person:
            user_id = self._published.user_ids([notice.person]).get(notice.person)
            body |= {"user_id": user_id, "priority": priority}
        return body

    def _post(self, body: bytes) -> bool:
        headers = {"Content-Type": "application/json"}
        if secret := self._settings.webhook_secret:
            headers["X-Watershed-Signature"] = signature(secret.get_secret_value(), body)
        url = targets_of(self._settings)[self._target]
        try:
            answer: object = urllib3.request(
                "POST", url, body=body, headers=headers, retries=False, timeout=_TIMEOUT_SECONDS
            ).status
        except urllib3.exceptions.HTTPError as error:
            answer = type(error).__name__  # Its message holds the URL, which is a secret.
        if answer not in range(200, 300):
            log.warning(
                "A notice to the %s failed (%s), and will be retried.", self._target, answer
            )
        return answer in range(200, 300)
