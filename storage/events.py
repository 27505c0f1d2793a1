"""The events that a community sends, and how one is read."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    StringConstraints,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

MAX_EVENT_BYTES = 1_000_000
MAX_TEXT_CHARACTERS = 100_000
MAX_ID_CHARACTERS = 256

Change = Literal["none", "switch", "escalation"]
Severity = Literal["low", "moderate", "severe"]


def _as_text(value: object) -> object:
    if isinstance(value, str):
        # Half an emoji, as JavaScript leaves when it cuts a string, is no reason to lose a post.
        return value.encode(errors="replace").decode()
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    return str(value) if type(value) is int else value


def _in_utc(moment: datetime) -> datetime:
    # A year or a date in digits, such as 20260301, would otherwise pass for epoch seconds.
    if not 1980 <= moment.year <= 9998:
        raise ValueError("should be from 1980 to 9998, as ISO 8601 or epoch seconds")
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def _or_missing(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    """A mistyped age must not void the withdrawal of consent that came with it."""
    try:
        return validate(value)
    except ValidationError:
        return None


Text = Annotated[str, BeforeValidator(_as_text)]
Id = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_ID_CHARACTERS),
    BeforeValidator(_as_text),
]
Time = Annotated[datetime, AfterValidator(_in_utc)]


class PostEvent(BaseModel, frozen=True):
    type: Literal["post"] = "post"
    user_id: Id
    post_id: Id
    timestamp: Time
    text: Text | None
    title: Text | None = None
    url: Text | None = None
    edited_at: Time | None = None
    timeline_id: Id | None = None

    @property
    def full_text(self) -> str:
        return "\n".join(filter(None, (self.title, self.text)))

    @model_validator(mode="after")
    def _within_limit(self) -> Self:
        length = len(self.title or "") + len(self.text or "")
        if length > MAX_TEXT_CHARACTERS:
            raise ValueError(
                f"text has {length:,} characters, and the limit is {MAX_TEXT_CHARACTERS:,}"
            )
        return self


class DeleteEvent(BaseModel, frozen=True):
    type: Literal["delete"] = "delete"
    user_id: Id
    post_id: Id


class LabelEvent(BaseModel, frozen=True):
    type: Literal["label"] = "label"
    user_id: Id
    post_id: Id | None = None
    change: Change | None = None
    severity: Severity | None = None
    user_severity: Severity | None = None

    @model_validator(mode="after")
    def _has_a_verdict(self) -> Self:
        if not (self.post_id if self.change or self.severity else self.user_severity):
            raise ValueError("a label needs post_id with change or severity, or user_severity")
        return self


class ProfileEvent(BaseModel, frozen=True):
    type: Literal["profile"] = "profile"
    user_id: Id
    timestamp: Time | None = None
    region: Annotated[Id | None, WrapValidator(_or_missing)] = None
    gender: Annotated[Id | None, WrapValidator(_or_missing)] = None
    age: Annotated[int | None, Field(ge=0, le=120), WrapValidator(_or_missing)] = None
    monitoring: bool | None = None
    training: bool | None = None


class ForgetEvent(BaseModel, frozen=True):
    type: Literal["forget"] = "forget"
    user_id: Id


Event = PostEvent | DeleteEvent | LabelEvent | ProfileEvent | ForgetEvent

_TYPES: dict[str, type[Event]] = {
    "post": PostEvent,
    "delete": DeleteEvent,
    "label": LabelEvent,
    "profile": ProfileEvent,
    "forget": ForgetEvent,
}


@dataclass(frozen=True, slots=True)
class Rejection:
    """Why something could not be read. It never quotes what that was."""

    cause: str


@dataclass(frozen=True, slots=True)
class Delivery:
    """An event, or the reason that there is none, with where it came from."""

    event: Event | Rejection
    origin: str
    sent_at: datetime
    offset: int | None = None


def read_json(payload: bytes | str | None) -> Mapping[str, Any] | Rejection:
    if not payload:
        return Rejection("the event is empty")
    if len(payload) > MAX_EVENT_BYTES:
        return too_large(len(payload))
    try:
        fields = json.loads(payload, strict=False)
    except json.JSONDecodeError as error:
        return Rejection(f"not valid JSON: {error.msg}: character {error.pos + 1}")
    except (ValueError, RecursionError):
        return Rejection("not valid JSON: not UTF-8, or past the limits of nesting or of digits")
    return fields if isinstance(fields, dict) else Rejection("the JSON is not an object")


def too_large(size: int) -> Rejection:
    return Rejection(f"the event has {size:,} bytes, and the limit is {MAX_EVENT_BYTES:,}")


def read_event(fields: Mapping[str, Any] | Rejection) -> Event | Rejection:
    if isinstance(fields, Rejection):
        return fields
    name = str(fields.get("type") or "post")
    if name not in _TYPES:
        return Rejection(f"type: should be one of {', '.join(_TYPES)}")
    try:
        return _TYPES[name].model_validate({**fields, "type": name})
    except ValidationError as error:
        problems = (
            ": ".join([*map(str, problem["loc"]), problem["msg"].removeprefix("Value error, ")])
            for problem in error.errors(include_input=False, include_url=False)
        )
        return Rejection("; ".join(problems))
