"""A person's scored posts in event time, as the scorer holds them in memory.

They are rows of an array and not objects, so that loading a long history costs next to nothing.
"""

import math
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from models.labels import CHANGES, SEVERITIES, SIGNALS
from models.model import Model
from models.timeline import WindowLimits
from storage.rows import User
from storage.store import Store, listed, quoted

UNREAD = -1
UNASSESSED = ""  # In place of a timeline_id, which is never empty: these posts are in no window.

Moments = NDArray[np.void]


@cache
def moment_type(width: int) -> np.dtype[np.void]:
    """The part of a post's score that bears on the posts after it."""
    fields = [
        ("id", "i8"),
        ("time", "f8"),
        ("signals", "f4", width),
        ("post_severity", "i1"),
        ("severity", "i1"),
        ("change", "i1"),
        ("hindsight", "i1"),
        ("alerted", "u1"),
        ("inherited", "?"),  # Scored by another model.
        ("window_severity", "i1"),  # Of the window that ends here, as the timeline stands now.
    ]
    return np.dtype(fields, align=True)


class Timeline:
    """Posts by time, and by arrival where times are equal."""

    def __init__(self, limits: WindowLimits, moments: Moments) -> None:
        self._limits = limits
        self.moments = self._buffer = moments
        self.disturbed_until = -math.inf

    def add(self, moment: np.void) -> int:
        size = len(self.moments)
        index = self._place_of(moment)
        self._disturb(index)
        if size == len(self._buffer):
            self._buffer = np.zeros(size + size // 4 + 4, self.moments.dtype)
            self._buffer[:size] = self.moments
        if index < size:
            self._buffer[index + 1 : size + 1] = self.moments[index:]
        self._buffer[index] = moment
        self.moments = self._buffer[: size + 1]
        self.moments["window_severity"][index] = UNREAD
        return index

    def _place_of(self, moment: np.void) -> int:
        times, time = self.moments["time"], moment["time"]
        if not len(times) or time > times[-1]:
            return len(times)
        ties = bisect_left(times, time), bisect_right(times, time)
        return bisect_left(self.moments["id"], moment["id"], *ties)

    def take(self, index: int) -> np.void:
        moment: np.void = self.moments[index].copy()
        self.moments[index:-1] = self.moments[index + 1 :]
        self.moments = self.moments[:-1]
        self._disturb(index)
        return moment

    def _disturb(self, index: int) -> None:
        """The windows that end at the posts from here on are no longer those that were scored."""
        if index < len(self.moments):
            later = self.moments[index : index + self._limits.posts]
            later["window_severity"] = UNREAD
            self.disturbed_until = max(self.disturbed_until, float(later["time"][-1]))

    def window(self, end: int) -> Moments:
        """A view: writing to it changes the timeline."""
        return self.moments[self._limits.start(self.moments["time"], end) : end + 1]

    def window_ends(self) -> Iterator[int]:
        """Where the windows end that cover the timeline without overlap, from the latest back."""
        end = len(self.moments) - 1
        while end >= 0:
            yield end
            end -= len(self.window(end))


class Person:
    def __init__(self, user: User, limits: WindowLimits, width: int) -> None:
        self.user = user
        empty = np.zeros(0, moment_type(width))
        self.timelines: dict[str | None, Timeline] = defaultdict(lambda: Timeline(limits, empty))
        self._highest_id, self._latest = -1, -math.inf  # No post of theirs is above or after these.

    def adopt(self, timeline_id: str | None, timeline: Timeline) -> None:
        self.timelines[timeline_id] = timeline
        self._note(int(timeline.moments["id"].max()), float(timeline.moments["time"][-1]))

    def add(self, timeline_id: str | None, moment: np.void) -> int:
        self._note(int(moment["id"]), float(moment["time"]))
        return self.timelines[timeline_id].add(moment)

    def _note(self, post: int, time: float) -> None:
        self._highest_id, self._latest = max(self._highest_id, post), max(self._latest, time)

    def is_followed_by(self, post: int, time: float) -> bool:
        """Whether the post is sure to be new, and to come last."""
        return post > self._highest_id and time >= self._latest

    def take(self, post: int) -> tuple[str | None, np.void] | None:
        """Remove a post, and return it with its timeline_id."""
        if post > self._highest_id:
            return None
        for timeline_id, timeline in self.timelines.items():
            for index in np.flatnonzero(timeline.moments["id"] == post):
                return timeline_id, timeline.take(int(index))
        return None

    def assessed(self) -> list[Timeline]:
        return [t for key, t in self.timelines.items() if key != UNASSESSED and len(t.moments)]

    def size(self) -> int:
        """Roughly, in bytes."""
        return 2000 + sum(600 + timeline.moments.nbytes for timeline in self.timelines.values())


def load_people(
    store: Store, users: Sequence[User], limits: WindowLimits, model: Model
) -> dict[int, Person]:
    encoder = model.encode
    people = {user.id: Person(user, limits, encoder.width) for user in users}
    if not people:
        return people
    theirs = f"author IN {listed(people)}"
    # The heads' signals mean the same in every model. The paper's features are their encoder's own.
    signals = f"signals[:{4 * SIGNALS}]"
    if encoder.paper:
        same = f"{theirs} AND encoder_version = '{encoder.version}'"
        signals = f"if(id IN (SELECT id FROM features WHERE {same}), signals, {signals})"
    table = store.scores_of(
        people,
        f"""
        SELECT author, if(signals IS NULL, '{UNASSESSED}', timeline_id) AS timeline,
            id, epoch_us(timestamp) / 1e6 AS time, {signals} AS signals, alerted,
            model_version != {quoted(model.version)} AS inherited,
            {_code("post_severity", SEVERITIES)} AS post_severity,
            {_code("severity", SEVERITIES)} AS severity,
            {_code("change", CHANGES)} AS change,
            {_code("hindsight_change", CHANGES)} AS hindsight
        FROM scores WHERE {theirs} ORDER BY author, timeline, timestamp, id
        """,
    )
    moments = np.zeros(len(table), moment_type(encoder.width))
    for name in set(table.column_names) - {"author", "timeline", "signals"}:
        moments[name] = table[name].to_numpy()
    stored = table["signals"].fill_null(b"").to_pylist()
    padded = b"".join(row.ljust(4 * encoder.width, b"\0") for row in stored)
    moments["signals"] = np.frombuffer(padded, np.float32).reshape(-1, encoder.width)
    moments["window_severity"] = moments["severity"]

    runs = Counter(zip(table["author"].to_pylist(), table["timeline"].to_pylist(), strict=True))
    for (author, timeline_id), count in runs.items():
        own, moments = moments[:count].copy(), moments[count:]
        own["window_severity"][own["time"] <= people[author].user.disturbed_until] = UNREAD
        people[author].adopt(timeline_id, Timeline(limits, own))
    return people


def _code(column: str, labels: tuple[str, ...]) -> str:
    cases = " ".join(f"WHEN '{label}' THEN {index}" for index, label in enumerate(labels))
    return f"CASE {column} {cases} ELSE 0 END"
