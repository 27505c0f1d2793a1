"""Responders' labels, and the daily sample of posts that raised no alert."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime
from hashlib import sha256

from flask import Blueprint, abort, flash, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue

from storage.events import Rejection, read_event
from streams.console.context import note, site
from streams.console.published import Found
from streams.console.words import CHOICES
from streams.delivery import deliver

pages = Blueprint("verdicts", __name__)

_REMEMBERED, _PUBLISHING_SECONDS = 20, 30
_SAMPLE = """
    WITH drawn AS (
        SELECT user_id, post_id, timestamp, post_severity, hindsight_change, not_assessed
        FROM {scores}
        WHERE post_severity = 'low' AND hindsight_change = 'none' AND change = 'none'
            AND timestamp > (SELECT least(max(timestamp), now()) FROM {scores}) - INTERVAL 7 DAY
            AND (user_id, post_id) NOT IN (SELECT user_id, post_id FROM {alerts})
            AND user_id IN (SELECT user_id FROM {users} WHERE monitoring AND training)
        ORDER BY hash(user_id, post_id, ?) LIMIT ?
    )
    SELECT drawn.*, title, text, url FROM drawn JOIN {posts} USING (user_id, post_id)
    ORDER BY timestamp DESC
"""


@pages.post("/people/<person>/label")
def label(person: str) -> ResponseReturnValue:
    user_id, post_id = site().published.user_ids([person]).get(person), request.form["post_id"]
    field = "change" if "change" in request.form else "severity"
    verdict = request.form[field]
    event = read_event({"type": "label", "user_id": user_id, "post_id": post_id, field: verdict})
    if isinstance(event, Rejection):
        abort(400 if user_id else 404, "That label can't be recorded. The person may be erased.")
    deliver(site().settings, [event], "console")
    sampled = "sample" in request.form
    note("labelled a sampled post" if sampled else "labelled a post", person, f"{field}: {verdict}")
    recent = [_key(person, post_id), field, verdict, time.time()]
    session["verdicts"] = [*session.get("verdicts", [])[-_REMEMBERED:], recent]
    flash(f"Recorded: {CHOICES[field][verdict]}.", "done")
    back = url_for("verdicts.sample")
    if not sampled:
        back = url_for("people.show", person=person, page=request.form.get("page", type=int))
    return redirect(f"{back}#{request.form.get('anchor', '')}", 303)


@pages.get("/sample")
def sample() -> ResponseReturnValue:
    published, today = site().published, f"{datetime.now(UTC):%F}"
    posts = published.rows(_SAMPLE, [today, site().settings.sample_size])
    user_ids = [post["user_id"] for post in posts]
    people = published.people(user_ids)
    sql = "SELECT * FROM {labels} WHERE user_id IN (SELECT unnest(?::VARCHAR[]))"
    labels = published.rows(sql, [user_ids])
    shown = []
    for post in posts:
        if person := people.get(post["user_id"]):
            note("viewed a sampled post", person)
            own = [row for row in labels if row["user_id"] == post["user_id"]]
            shown.append((person, *with_verdicts(person, [post | {"alerts": []}], own)))
    return render_template("sample.html", posts=shown)


def with_verdicts(person: str, posts: Sequence[Found], labels: Sequence[Found]) -> list[Found]:
    """With this responder's latest clicks too, which take some seconds to be published."""
    verdicts = {(_key(person, row["post_id"]), f): row[f] for row in labels for f in CHOICES}
    for key, field, verdict, at in session.get("verdicts", []):
        if time.time() - at < _PUBLISHING_SECONDS:
            verdicts[key, field] = verdict
    return [
        post | {"verdicts": {f: verdicts.get((_key(person, post["post_id"]), f)) for f in CHOICES}}
        for post in posts
    ]


def _key(person: str, post_id: str | None) -> str:
    return sha256(f"{person} {post_id}".encode()).hexdigest()[:12]
