"""The stored records. Each class is a DuckDB table, and a kind of record in the state topic.

A row's ``id`` is a number that its partition counts up, so a key never holds anything of a person.
A change to a field here is a change of ``FORMAT``, and needs a migration.
"""

import secrets
from datetime import UTC, datetime
from typing import ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from storage.alerts import Alert, DeadLetter
from storage.events import Change, Severity

FORMAT = 1


class Row(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
    table: ClassVar[str]

    id: int


class User(Row):
    table = "users"

    user_id: str
    severity: Severity | None = None
    last_post_at: datetime | None = None
    # Epoch seconds. A late post, edit or removal has changed the windows of scores up to here.
    disturbed_until: float = 0
    monitoring: bool = True
    training: bool = True
    region: str | None = None
    gender: str | None = None
    age: int | None = None
    profiled_at: datetime | None = None


class Authored(Row):
    """A row that belongs to a user, and is erased with them."""

    author: int


class Post(Authored):
    """A post as it now stands. One that was taken down keeps only its ids."""

    table = "posts"

    user_id: str
    post_id: str
    arrived_at: datetime
    timestamp: datetime | None = None
    title: str | None = None
    text: str | None = None
    url: str | None = None
    edited_at: datetime | None = None
    timeline_id: str | None = None
    digests: list[str] = Field(default_factory=list)  # Of each text it has had; the current last.
    deleted: bool = False


class Task(Authored):
    """An accepted event that the scorer has yet to see. Its ``id`` is the event's ``seq``."""

    table = "backlog"

    # An outdated text came after the edit that replaced it: it may alert, but it doesn't stay.
    action: Literal["score", "score_outdated", "cancel", "remove"]
    post: int
    post_id: str
    arrived_at: datetime
    timestamp: datetime
    origin: str = ""
    text: str = ""
    timeline_id: str | None = None
    backfill: bool = False


class Score(Authored):
    """What the model made of a post. It has the post's ``id``."""

    table = "scores"

    user_id: str
    post_id: str
    timestamp: datetime
    change: Change | None = None
    p_switch: float | None = None
    p_escalation: float | None = None
    mood: float | None = None
    post_severity: Severity | None = None
    severity: Severity | None = None
    hindsight_change: Change | None = None
    model_version: str
    not_assessed: str | None = None
    timeline_id: str | None = None
    signals: bytes | None = None  # float32: what the Bi-LSTM reads of this post.
    alerted: int = 0  # A bit for each alert that this post has raised.


class Vectors(Authored):
    """A post's encoding. It has the post's ``id``."""

    table = "features"

    encoder_version: str
    vectors: bytes  # float16, a row a chunk.


class RaisedAlert(Alert, Authored):
    table = "alerts"

    raised_at: datetime


class Label(Authored):
    """The latest verdicts on a post or, with no ``post_id``, on its author."""

    table = "labels"

    user_id: str
    post_id: str | None
    change: Change | None = None
    severity: Severity | None = None
    user_severity: Severity | None = None
    arrived_at: datetime


class Consent(Row):
    """What a person has allowed. It outlives their erasure, so it holds a keyed hash of the id."""

    table = "consents"

    token: str
    monitoring: bool | None = None
    monitoring_at: datetime | None = None
    training: bool | None = None
    training_at: datetime | None = None
    forgotten_at: datetime | None = None


class StoredDeadLetter(DeadLetter, Row):
    table = "dead_letters"


class Ledger(Row):
    """A partition's own record, written last in every commit."""

    table = "ledger"

    id: int = 0
    secret: bytes = Field(default_factory=secrets.token_bytes)
    next_ids: dict[str, int] = Field(default_factory=dict)
    input_topic_id: str | None = None
    input_offset: int = 0  # Of the first event that is not yet stored.
    commits: int = 0
    written_at: datetime = Field(default_factory=lambda: datetime.now(UTC))


AUTHORED: tuple[type[Authored], ...] = (Post, Task, Score, Vectors, RaisedAlert, Label)
_ALL: tuple[type[Row], ...] = (User, *AUTHORED, Consent, StoredDeadLetter, Ledger)
TABLES = {kind.table: kind for kind in _ALL}
