"""The console as a Flask application."""

import logging
import secrets

from flask import Flask, Response, g, render_template, request
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import CSRFProtect
from jinja2 import StrictUndefined
from werkzeug.exceptions import HTTPException, InternalServerError, ServiceUnavailable

from storage import logins, pulse
from storage.errors import WatershedError
from streams.console import access, events, oversight, people, queue, verdicts, words
from streams.console.context import Site
from streams.failure import describe

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 16_000_000

_POLICY = (
    "default-src 'none'; img-src 'self' data:; connect-src 'self'; script-src 'nonce-{nonce}'; "
    "style-src 'nonce-{nonce}'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


def create_app(site: Site) -> Flask:
    settings, app = site.settings, Flask(__name__, static_folder=None)
    app.extensions["watershed"] = site
    app.config.update(
        SECRET_KEY=logins.secret(settings.folder, "cookies"),
        SESSION_COOKIE_NAME=f"watershed-{settings.console_port}",  # Cookies ignore ports.
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=bool(settings.console_url and settings.console_url.scheme == "https"),
        WTF_CSRF_TIME_LIMIT=None,  # A page stays open for a whole shift.
        MAX_CONTENT_LENGTH=MAX_BODY_BYTES,
    )
    app.jinja_env.undefined = StrictUndefined
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.filters |= {"ago": words.ago, "when": words.when, "duration": words.duration}
    app.jinja_env.globals |= {
        "words": words,
        "stall": lambda: pulse.stall(settings.folder, settings.stall_seconds),
    }
    for name in app.jinja_env.list_templates():  # Or the first visitor waits while they compile.
        app.jinja_env.get_template(name)
    app.before_request(_prepare)
    for module in (access, queue, people, verdicts, oversight, events):
        app.register_blueprint(module.pages)
    CSRFProtect(app).exempt(events.pages)
    app.after_request(_guard)
    app.register_error_handler(Exception, _explain)
    return app


def _prepare() -> None:
    g.nonce = secrets.token_urlsafe(12)
    g.refresh = "X-Refresh" in request.headers  # An open page is asking for its live parts.


def _guard(response: Response) -> Response:
    response.headers.setdefault("Content-Security-Policy", _POLICY.format(nonce=g.nonce))
    response.headers["Cache-Control"] = "no-store"
    response.headers["Referrer-Policy"] = "same-origin"
    response.headers["X-Content-Type-Options"] = "nosniff"
    return response


def _explain(error: Exception) -> ResponseReturnValue:
    """Flask's own handler would log the exception's message, which may quote a post."""
    if not isinstance(error, HTTPException):
        log.error("%s failed: %s", request.endpoint, describe(error))
        known = isinstance(error, WatershedError)
        error = ServiceUnavailable(str(error)) if known else InternalServerError()
    status = error.code or 500
    if request.blueprint == events.pages.name:
        return {"error": error.description}, status
    return render_template("error.html", error=error), status
