"""A person's page, its plot, and its spreadsheet."""

from collections.abc import Sequence

from flask import Blueprint, Response, abort, g, render_template, request
from flask.typing import ResponseReturnValue

from storage import audit, cases
from storage.cases import REASONS
from streams.console import plots
from streams.console.context import note, page_number, site, transaction
from streams.console.exports import spreadsheet
from streams.console.published import Found, partition_of
from streams.console.verdicts import with_verdicts

pages = Blueprint("people", __name__)

_PAGE_POSTS = 20
_WEIGHED = 5
_PLOTTED = 122
_SCORES = """
    SELECT post_id, timestamp, mood, post_severity, hindsight_change, not_assessed FROM {scores}
    WHERE user_id = ? ORDER BY timestamp DESC, post_id DESC
"""
_ALERTS = """
    SELECT post_id, timestamp, kind, label, direction, evidence FROM {alerts} WHERE user_id = ?
    ORDER BY timestamp DESC
"""


@pages.get("/people/<person>")
def show(person: str) -> ResponseReturnValue:
    user_id, page = _user_id(person), page_number()
    with transaction() as db:
        case, history = cases.get(db, person), audit.of_person(db, person, 10)
    if g.refresh:
        return render_template(
            "case.html", case=case, person=person, seen=request.args.get("seen", type=int)
        )
    note("viewed", person)
    scores = {row["post_id"]: row for row in _rows(person, _SCORES, user_id)}
    alerts = _rows(person, _ALERTS, user_id)
    listed = list(scores)[(page - 1) * _PAGE_POSTS : page * _PAGE_POSTS]
    weighed = [post_id for post_id in _weighed_most(alerts) if post_id in scores][:_WEIGHED]
    shown = [scores[post_id] for post_id in dict.fromkeys([*listed, *weighed])]
    posts = {post["post_id"]: post for post in _posts(person, user_id, shown)}
    for post_id, post in posts.items():
        post |= scores[post_id] | {"alerts": [a for a in alerts if a["post_id"] == post_id]}
    return render_template(
        "person.html",
        person=person,
        user_id=user_id,
        case=case,
        history=history,
        total=len(scores),
        gone=[alert for alert in alerts[:10] if alert["post_id"] not in scores],
        weighed=[posts[post_id] for post_id in weighed if post_id in posts],
        posts=[posts[post_id] for post_id in listed if post_id in posts],
        page=page,
        more=len(scores) > page * _PAGE_POSTS,
    )


@pages.get("/people/<person>/mood.svg")
def mood(person: str) -> Response:
    scores = _rows(person, f"{_SCORES} LIMIT {_PLOTTED}", _user_id(person))
    return plots.mood(scores[::-1], narrow="narrow" in request.args)


@pages.get("/people/<person>/posts.csv")
def export(person: str) -> Response:
    sql = """
        SELECT user_id, post_id, p.timestamp, title, text, url, mood, hindsight_change AS change,
            post_severity, not_assessed
        FROM {posts} p LEFT JOIN {scores} USING (user_id, post_id) WHERE user_id = ? ORDER BY 3
    """
    rows = _rows(person, sql, _user_id(person))
    note("exported the posts", person)
    return spreadsheet(f"posts-{person}.csv", rows)


def _user_id(person: str) -> str:
    if not (user_id := site().published.user_ids([person]).get(person)):
        abort(404, "Nobody is here. They may have been erased.")
    return user_id


def _rows(person: str, sql: str, *parameters: object) -> list[Found]:
    return site().published.rows(sql, parameters, partition_of(person))


def _weighed_most(alerts: Sequence[Found]) -> list[str]:
    """The evidence of the latest alert, and of the most urgent of the recent ones."""
    recent = sorted(alerts[:10], key=lambda a: -REASONS.index(a["direction"] or a["label"]))
    chosen = [*recent[:1], *alerts[:1]]
    firsts = [alert["post_id"] for alert in chosen]
    return list(dict.fromkeys([*firsts, *(post for a in chosen for post in a["evidence"])]))


def _posts(person: str, user_id: str, scores: Sequence[Found]) -> list[Found]:
    if not scores:
        return []
    wanted = {score["post_id"] for score in scores}
    # By time first: a file's range of times lets DuckDB skip it, and its range of ids doesn't.
    posts = _among(person, user_id, "timestamp", [score["timestamp"] for score in scores])
    if moved := wanted - {post["post_id"] for post in posts}:  # By an edit that is not yet scored.
        posts += _among(person, user_id, "post_id", list(moved))
    labels = _rows(person, "FROM {labels} WHERE user_id = ?", user_id)
    return with_verdicts(person, [post for post in posts if post["post_id"] in wanted], labels)


def _among(person: str, user_id: str, column: str, values: Sequence[object]) -> list[Found]:
    sql = "SELECT post_id, title, text, url FROM {posts} WHERE user_id = ?"
    return _rows(
        person, f"{sql} AND {column} IN ({', '.join('?' * len(values))})", user_id, *values
    )
