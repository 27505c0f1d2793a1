"""Signing in and out. Every page is closed unless it is named here."""

import threading

from cachetools import TTLCache
from flask import Blueprint, abort, g, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue

from storage import logins
from streams.console.context import note, site

pages = Blueprint("access", __name__)

# The endpoint for events asks for a token or a signature instead.
_OPEN = {"access.health", "access.sign_in", "events.receive"}
_TRIES, _LOCK_SECONDS = 5, 300
_tries: TTLCache[tuple[str, str | None], int] = TTLCache(100_000, _LOCK_SECONDS)
_counting = threading.Lock()


@pages.before_app_request
def require_login() -> ResponseReturnValue | None:
    g.responder = None
    if request.endpoint in _OPEN:
        return None
    if token := session.get("visit"):
        g.responder = logins.visitor(site().settings.folder, token)
    if g.responder:
        return None
    if request.method != "GET":
        abort(401, "You are signed out, so nothing was changed. Sign in, and do it again.")
    return _form(), 401  # At the address that was asked for, so that a notice's link still works.


@pages.get("/healthz")
def health() -> ResponseReturnValue:
    return {"healthy": True}


@pages.route("/sign-in", methods=["GET", "POST"])
def sign_in() -> ResponseReturnValue:
    if request.method != "POST":
        return _form()
    name = request.form.get("name", "").strip()[:100]
    key = name.casefold(), request.remote_addr
    with _counting:
        if _tries.get(key, 0) >= _TRIES:
            return _form(f"Too many tries. Wait {_LOCK_SECONDS // 60} minutes."), 429
        _tries[key] = _tries.get(key, 0) + 1
    if not (
        token := logins.sign_in(site().settings.folder, name, request.form.get("password", ""))
    ):
        return _form("That name and password don't match."), 401
    with _counting:
        _tries.pop(key, None)
    session.clear()
    session["visit"] = token
    if person := request.form.get("person"):
        return redirect(url_for("people.show", person=person), 303)
    return redirect(url_for("queue.show"), 303)


@pages.post("/sign-out")
def sign_out() -> ResponseReturnValue:
    note("signed out")
    logins.sign_out(site().settings.folder, session.pop("visit"))
    session.clear()
    return redirect(url_for("access.sign_in"), 303)


def _form(problem: str = "") -> str:
    person = (request.view_args or {}).get("person") or request.form.get("person", "")
    nobody = not logins.names(site().settings.folder)
    return render_template("sign_in.html", problem=problem, person=person, nobody=nobody)
