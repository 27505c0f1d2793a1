"""Events from a file, or from a pipe as they arrive."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from storage import clpsych
from storage.dates import DateReader
from storage.errors import WatershedError
from storage.events import Delivery, Event, PostEvent, Rejection, read_event
from storage.headers import Columns
from storage.tables import Record, Records, Table

_REQUIRED = ("user_id", "post_id", "timestamp", "text")
_LABELS = ("change", "severity", "user_severity")
_FACTS = ("region", "gender", "age")
_FIELDS = (
    *(*_REQUIRED, "type", "title", "url", "edited_at", "timeline_id"),
    *(*_LABELS, *_FACTS, "monitoring", "training"),
)
ALIASES = {
    "user_id": (
        *("author_id", "member_id", "participant_id", "uid", "author", "username", "user"),
        *("member", "participant", "screen_name"),
    ),
    "post_id": ("comment_id", "message_id", "entry_id", "text_id", "tweet_id", "id"),
    "timestamp": (
        *("created_utc", "created_at", "created", "posted_at", "published_at", "datetime"),
        *("date", "time"),
    ),
    "text": ("body", "content", "selftext", "message", "raw", "comment", "post", "entry"),
    "title": ("subject",),
    "url": ("permalink",),
    "gender": ("sex",),
}
_STATED_TIME = "stated_time"  # The column named timestamp, and no alias of it.
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?\s*([ap]m)?", re.I)
_ROUNDED_ID = re.compile(r"\d([.,]\d+)?E\+\d\d")
COLUMN_REMEDY = "Say which of its columns holds a field, as in --column text=Message."


@dataclass(frozen=True)
class FileOptions:
    """What a file can't say of itself."""

    columns: Mapping[str, str] = field(default_factory=dict)  # For a field, its column or "".
    day_first: bool | None = None
    encoding: str | None = None


class EventFile:
    """With ``labels`` or ``profiles``, those columns of a post's row are events too."""

    def __init__(
        self,
        path: Path,
        options: FileOptions | None = None,
        labels: bool = False,
        profiles: bool = False,
    ) -> None:
        self._path = path
        self._options = options or FileOptions()
        self._labels, self._profiles = labels, profiles
        self._dates = DateReader(self._options.day_first)
        self.name = "stdin" if str(path) == "-" else path.name
        if unknown := self._options.columns.keys() - _FIELDS:
            raise WatershedError(
                f"--column names {', '.join(sorted(unknown))}, and the fields are "
                f"{', '.join(_FIELDS)}."
            )

    @cached_property
    def count(self) -> int | None:
        """The number of records, if that can be known beforehand.

        Counting also finds a wrong header, or dates of unknown order, before any work starts.
        """
        if not self._path.is_dir() and self._table.is_stream:
            return None
        count = 0
        for place, record in self._records():
            count += 1
            if not isinstance(record, Rejection):
                for name in ("timestamp", "edited_at"):
                    self._dates.survey(record.get(name), f"{self.name} {place}")
        self._dates.settle()
        return count

    def __iter__(self) -> Iterator[list[Delivery]]:
        """For each record its event, and those in its other columns."""
        if self.count == 0:
            return
        for place, record in self._records():
            origin = f"{self.name} {place}"
            fields = record if isinstance(record, Rejection) else self._tidied(record, origin)
            events = [read_event(fields)]
            if isinstance(events[0], PostEvent) and not isinstance(fields, Rejection):
                events += self._beside_the_post(fields)
            now = datetime.now(UTC)
            yield [Delivery(event, origin, now) for event in events]

    @cached_property
    def _table(self) -> Table:
        chosen = self._options.columns
        aliases = {**ALIASES, _STATED_TIME: ("timestamp",)}
        optional = (*_FIELDS[len(_REQUIRED) :], "time", _STATED_TIME)
        columns = Columns(_REQUIRED, optional, aliases, chosen, "type", COLUMN_REMEDY)
        return Table(self._path, columns, self._options.encoding)

    def _records(self) -> Records:
        return clpsych.read(self._path, self._options.encoding) or iter(self._table)

    def _tidied(self, record: Mapping[str, Any], origin: str) -> Record:
        fields = dict(record)
        for name in ("type", *_LABELS):
            if isinstance(fields.get(name), str):
                fields[name] = fields[name].strip().lower()
        for name in ("user_id", "post_id"):
            if _ROUNDED_ID.fullmatch(str(fields.get(name))):
                return Rejection(f"{name}: a spreadsheet has rounded it. Export the ids as text")
        # A profile's created_at may date the account, and must not date a decision on consent.
        named = _STATED_TIME in fields or "timestamp" in self._options.columns
        if fields.get("type") == "profile" and not named:
            fields.pop("timestamp", None)
        date, clock = str(fields.get("timestamp", ":")), str(fields.get("time"))
        if ":" not in date and not date.isdigit() and _CLOCK.fullmatch(clock):
            fields["timestamp"] = f"{date} {clock}"
        for name in ("timestamp", "edited_at"):
            try:
                if fields.get(name) is not None:
                    fields[name] = self._dates(fields[name], origin)
            except ValueError as error:
                return Rejection(f"{name}: {error}")
        return fields

    def _beside_the_post(self, fields: Mapping[str, Any]) -> Iterator[Event | Rejection]:
        ids = {name: fields[name] for name in ("user_id", "post_id")}
        for wanted, kind, names in (
            (self._labels, "label", _LABELS),
            (self._profiles, "profile", _FACTS),
        ):
            given = {name: fields[name] for name in names if fields.get(name) not in (None, "")}
            if wanted and given:
                yield read_event(given | ids | {"type": kind})
