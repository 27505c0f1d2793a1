"""What every request handler reaches for."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from sqlite3 import Connection
from typing import cast

from flask import current_app, g, request

from storage import audit, operations
from streams.console.published import Published
from streams.settings import Settings

PAGE_ROWS = 50


@dataclass(frozen=True)
class Site:
    settings: Settings
    published: Published


def site() -> Site:
    return cast(Site, current_app.extensions["watershed"])


def transaction() -> AbstractContextManager[Connection]:
    return operations.transaction(site().settings.folder)


def note(action: str, person: str | None = None, detail: object = None) -> None:
    with transaction() as db:
        audit.record(db, g.responder, action, person, detail)


def page_number() -> int:
    return min(max(1, request.args.get("page", 1, type=int)), 10**9)
