"""The pages for whoever answers for the service: status, unread posts, and the audit log."""

from collections.abc import Sequence
from datetime import UTC, datetime
from statistics import median

from flask import Blueprint, Response, render_template, request
from flask.typing import ResponseReturnValue

from storage import audit, cases, job_runs, outbox, pulse
from streams.console import plots
from streams.console.context import PAGE_ROWS, note, page_number, site, transaction
from streams.console.exports import spreadsheet
from streams.console.notices import targets_of
from streams.console.published import Found

pages = Blueprint("oversight", __name__)

_DAYS = 30
_ALERTS_A_DAY = f"""
    SELECT raised_at::DATE AS day, count_if(reason IN ('moderate', 'severe'))::INT AS severity,
        count(*) - severity AS change
    FROM {{arrivals}} WHERE raised_at > now() - INTERVAL {_DAYS} DAY GROUP BY day ORDER BY day
"""
_CONFIRMED = """
    SELECT kind, count(*) AS judged, count_if(verdict NOT IN ('low', 'none'))::INT AS confirmed
    FROM (
        SELECT kind, if(kind = 'change', change, severity) AS verdict
        FROM {alerts} JOIN {labels} USING (user_id, post_id)
    ) WHERE verdict IS NOT NULL GROUP BY kind ORDER BY kind DESC
"""


@pages.get("/banner")
def banner() -> ResponseReturnValue:
    return render_template("banner.html")


@pages.get("/status")
def status() -> ResponseReturnValue:
    settings, published = site().settings, site().published
    with transaction() as db:
        counts, failing = cases.counts(db), outbox.failing(db)
        waits = [float(e.detail or 0) for e in audit.since(db, "first response", _DAYS * 86_400)]
        sampled = [
            str(e.detail) for e in audit.since(db, "labelled a sampled post", _DAYS * 86_400)
        ]
    pulses, days = pulse.pulses(settings.folder), published.rows(_ALERTS_A_DAY)
    span = (datetime.now(UTC).date() - days[0]["day"]).days + 1 if days else 1
    return render_template(
        "status.html",
        days=_DAYS,
        waiting=sum(found.waiting for found in pulses),
        models=sorted({found.model_version for found in pulses}),
        counts=counts,
        alerts_a_day=sum(day["severity"] + day["change"] for day in days) / span,
        confirmed=published.rows(_CONFIRMED),
        waits=waits,
        median_wait=median(waits) if waits else None,
        sampled=len(sampled),
        missed=sum(not verdict.endswith(("low", "none")) for verdict in sampled),
        targets=list(targets_of(settings)),
        failing=failing,
        runs=job_runs.history(settings.folder)[:-11:-1],
    )


@pages.get("/status/alerts.svg")
def alerts_plot() -> Response:
    return plots.alerts_a_day(site().published.rows(_ALERTS_A_DAY), _DAYS, "narrow" in request.args)


@pages.get("/unread")
def unread() -> ResponseReturnValue:
    note("viewed the unread posts")
    published, page = site().published, page_number()
    span = f"LIMIT {PAGE_ROWS + 1} OFFSET {(page - 1) * PAGE_ROWS}"
    posts = published.rows(
        "SELECT user_id, post_id, timestamp, not_assessed FROM {scores} "
        f"WHERE not_assessed IS NOT NULL ORDER BY timestamp DESC {span}"
    )
    letters = published.rows(f"FROM {{dead_letters}} ORDER BY rejected_at DESC {span}")
    return render_template(
        "unread.html",
        posts=posts[:PAGE_ROWS],
        people=published.people([post["user_id"] for post in posts]),
        letters=letters[:PAGE_ROWS],
        page=page,
        more=max(len(posts), len(letters)) > PAGE_ROWS,
    )


@pages.get("/audit")
def log() -> ResponseReturnValue:
    page = page_number()
    with transaction() as db:
        entries = audit.latest(db, PAGE_ROWS + 1, (page - 1) * PAGE_ROWS)
    note("viewed the audit log")
    rows = _with_ids(entries[:PAGE_ROWS])
    return render_template("audit.html", rows=rows, page=page, more=len(entries) > PAGE_ROWS)


@pages.get("/audit.csv")
def export_log() -> Response:
    note("exported the audit log")
    with transaction() as db:
        entries = audit.latest(db)
    return spreadsheet("audit.csv", _with_ids(entries))


def _with_ids(entries: Sequence[audit.Entry]) -> list[Found]:
    user_ids = site().published.user_ids({entry.person for entry in entries})
    return [
        {
            "at": datetime.fromtimestamp(round(entry.at), UTC),
            "responder": entry.name,
            "action": entry.action,
            "user_id": entry.person and user_ids.get(entry.person, "(erased)"),
            "detail": entry.detail,
        }
        for entry in entries
    ]
