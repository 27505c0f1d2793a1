"""The queue of cases."""

from flask import Blueprint, abort, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from storage import audit, cases
from streams.console.context import PAGE_ROWS, page_number, site, transaction

pages = Blueprint("queue", __name__)

_VIEWED, _VIEW_SECONDS = "viewed the queue", 1800


@pages.get("/")
def show() -> ResponseReturnValue:
    page = page_number()
    with transaction() as db:
        # A page that is left open counts as viewed once in a while, and not at every refresh.
        recent = audit.since(db, _VIEWED, _VIEW_SECONDS) if g.refresh else []
        if not any(entry.name == g.responder for entry in recent):
            audit.record(db, g.responder, _VIEWED)
        listed = cases.queue(db, g.responder, PAGE_ROWS, (page - 1) * PAGE_ROWS)
        counts = cases.counts(db)
    user_ids = site().published.user_ids(case.person for case in listed)
    rows = [(case, user_ids[case.person]) for case in listed if case.person in user_ids]
    more = counts["active"] > page * PAGE_ROWS
    return render_template("queue.html", rows=rows, counts=counts, page=page, more=more)


@pages.post("/find")
def find() -> ResponseReturnValue:
    """A POST, so that the id stays out of the browser's history and a proxy's log."""
    user_id = request.form.get("user_id", "").strip()
    if person := site().published.people([user_id]).get(user_id):
        return redirect(url_for("people.show", person=person), 303)
    flash("Nobody has that id.", "problem")
    return redirect(url_for("queue.show"), 303)


@pages.post("/people/<person>/<any(claim, release, resolve, dismiss, reopen):action>")
def act(person: str, action: cases.Action) -> ResponseReturnValue:
    if person not in site().published.user_ids([person]):
        abort(404, "This person has been erased.")
    try:
        with transaction() as db:
            cases.lapse(db, site().settings.claim_minutes * 60)
            cases.act(db, person, g.responder, action, request.form.get("alerts", -1, type=int))
    except cases.Refused as why:
        flash(str(why), "problem")
    else:
        if action not in ("claim", "reopen"):
            flash(f"Case {action.removesuffix('e')}ed.", "done")
            return redirect(url_for("queue.show"), 303)
    return redirect(url_for("people.show", person=person), 303)
