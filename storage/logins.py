"""The console's named logins, and their visits."""

import hashlib
import re
import secrets
import time
from functools import cache

from werkzeug.security import check_password_hash, generate_password_hash

from storage import audit, operations
from storage.errors import WatershedError
from storage.folder import DataFolder

SHORTEST_PASSWORD = 10
VISIT_HOURS = 12


def set_password(folder: DataFolder, name: str, password: str) -> None:
    """Add a login, or change its password and sign it out."""
    if not re.fullmatch(r"[\w.@-]{1,64}", name):
        raise WatershedError("A login's name has up to 64 letters, digits and . @ - _")
    if len(password) < SHORTEST_PASSWORD:
        raise WatershedError(f"A password needs at least {SHORTEST_PASSWORD} characters.")
    hashed = generate_password_hash(password)
    with operations.transaction(folder) as db:
        db.execute("REPLACE INTO logins VALUES (?, ?)", [name, hashed])
        db.execute("DELETE FROM visits WHERE name = ?", [name])
        audit.record(db, name, "password set")


def remove(folder: DataFolder, name: str) -> None:
    with operations.transaction(folder) as db:
        if not db.execute("DELETE FROM logins WHERE name = ?", [name]).rowcount:
            raise WatershedError(f"There is no login {name}. See: watershed logins list")
        db.execute("DELETE FROM visits WHERE name = ?", [name])
        audit.record(db, name, "login removed")


def names(folder: DataFolder) -> list[str]:
    with operations.transaction(folder) as db:
        return [name for (name,) in db.execute("SELECT name FROM logins ORDER BY name")]


def sign_in(folder: DataFolder, name: str, password: str) -> str | None:
    """The token of a new visit, if the password is right."""
    with operations.transaction(folder) as db:
        login = db.execute("SELECT * FROM logins WHERE name = ?", [name]).fetchone()
    # An unknown name takes as long as a known one.
    right = check_password_hash(login["password_hash"] if login else _decoy(), password)
    if not login:
        return None
    token, now = secrets.token_urlsafe(), time.time()
    with operations.transaction(folder) as db:
        audit.record(db, login["name"], "signed in" if right else "gave a wrong password")
        if right:
            db.execute("DELETE FROM visits WHERE expires_at < ?", [now])
            visit = [_digest(token), login["name"], now + VISIT_HOURS * 3600]
            db.execute("INSERT INTO visits VALUES (?, ?, ?)", visit)
    return token if right else None


def visitor(folder: DataFolder, token: str) -> str | None:
    sql = "SELECT name FROM visits JOIN logins USING (name) WHERE token_hash = ? AND expires_at > ?"
    with operations.transaction(folder) as db:
        return next((name for (name,) in db.execute(sql, [_digest(token), time.time()])), None)


def sign_out(folder: DataFolder, token: str) -> None:
    with operations.transaction(folder) as db:
        db.execute("DELETE FROM visits WHERE token_hash = ?", [_digest(token)])


def secret(folder: DataFolder, purpose: str) -> str:
    """One that is made when it is first needed."""
    with operations.transaction(folder) as db:
        if not operations.mark(db, purpose):
            operations.set_mark(db, purpose, secrets.token_urlsafe())
        return str(operations.mark(db, purpose))


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


@cache
def _decoy() -> str:
    return generate_password_hash(secrets.token_urlsafe())
