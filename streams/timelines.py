"""A person's scored posts in event time, as the scorer holds them in memory.

They are rows of an array and not objects, so that loading a long history costs next to nothing.
"""

import math
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from models.labels import CHANGES, SEVERITIES, SIGNALS
from models.timeline import WindowLimits
from storage.rows import User
from storage.store import Store

# The part of a post's score that bears on the posts after it.
MOMENT = np.dtype(
    [
        ("id", "i8"),
        ("time", "f8"),
        ("signals", "f4", SIGNALS),
        ("post_severity", "i1"),
        ("severity", "i1"),
        ("change", "i1"),
        ("hindsight", "i1"),
        ("alerted", "u1"),
        ("window_severity", "i1"),  # Of the window that ends here, as the timeline stands now.
    ],
    align=True,
)
UNREAD = -1
UNASSESSED = ""  # In place of a timeline_id, which is never empty: these posts are in no window.

Moments = NDArray[np.void]


class Timeline:
    """Posts by time, and by arrival where times are equal."""

    def __init__(self, limits: WindowLimits, moments: Moments | None = None) -> None:
        self._limits = limits
        self._buffer = np.zeros(0, MOMENT) if moments is None else moments
        self.moments = self._buffer
        self.disturbed_until = -math.inf

    def add(self, moment: np.void) -> int:
        size, times = len(self.moments), self.moments["time"]
        ties = bisect_left(times, moment["time"]), bisect_right(times, moment["time"])
        index = bisect_left(self.moments["id"], moment["id"], *ties)
        self._disturb(index)
        if size == len(self._buffer):
            self._buffer = np.zeros(size + size // 4 + 4, MOMENT)
            self._buffer[:size] = self.moments
        self._buffer[index + 1 : size + 1] = self.moments[index:]
        self._buffer[index] = moment
        self.moments = self._buffer[: size + 1]
        self.moments["window_severity"][index] = UNREAD
        return index

    def take(self, index: int) -> np.void:
        moment: np.void = self.moments[index].copy()
        self.moments[index:-1] = self.moments[index + 1 :]
        self.moments = self.moments[:-1]
        self._disturb(index)
        return moment

    def _disturb(self, index: int) -> None:
        """The windows that end at the posts from here on are no longer those that were scored."""
        later = self.moments[index : index + self._limits.posts]
        if len(later):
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
    def __init__(self, limits: WindowLimits) -> None:
        self.timelines: dict[str | None, Timeline] = defaultdict(lambda: Timeline(limits))

    def take(self, post: int) -> tuple[str | None, np.void] | None:
        """Remove a post, and return it with its timeline_id."""
        for timeline_id, timeline in self.timelines.items():
            for index in np.flatnonzero(timeline.moments["id"] == post):
                return timeline_id, timeline.take(int(index))
        return None

    def assessed(self) -> list[Timeline]:
        return [t for key, t in self.timelines.items() if key != UNASSESSED and len(t.moments)]

    def size(self) -> int:
        """Roughly, in bytes."""
        return 800 + sum(600 + timeline.moments.nbytes for timeline in self.timelines.values())


def load_people(store: Store, users: Sequence[User], limits: WindowLimits) -> dict[int, Person]:
    people = {user.id: Person(limits) for user in users}
    if not people:
        return people
    table = store.table(
        f"""
        SELECT author, if(signals IS NULL, '{UNASSESSED}', timeline_id) AS timeline,
            id, epoch_us(timestamp) / 1e6 AS time, signals, alerted,
            {_code("post_severity", SEVERITIES)} AS post_severity,
            {_code("severity", SEVERITIES)} AS severity,
            {_code("change", CHANGES)} AS change,
            {_code("hindsight_change", CHANGES)} AS hindsight
        FROM scores WHERE author IN (FROM keys) ORDER BY author, timeline, timestamp, id
        """,
        keys=people,
    )
    moments = np.zeros(len(table), MOMENT)
    for name in ("id", "time", "alerted", "post_severity", "severity", "change", "hindsight"):
        moments[name] = table[name].to_numpy()
    signals = table["signals"].fill_null(bytes(MOMENT["signals"].itemsize)).to_pylist()
    moments["signals"] = np.frombuffer(b"".join(signals), np.float32).reshape(-1, SIGNALS)
    moments["window_severity"] = moments["severity"]

    disturbed_until = {user.id: user.disturbed_until for user in users}
    runs = Counter(zip(table["author"].to_pylist(), table["timeline"].to_pylist(), strict=True))
    for (author, timeline_id), count in runs.items():
        own, moments = moments[:count].copy(), moments[count:]
        own["window_severity"][own["time"] <= disturbed_until[author]] = UNREAD
        people[author].timelines[timeline_id] = Timeline(limits, own)
    return people


def _code(column: str, labels: tuple[str, ...]) -> str:
    cases = " ".join(f"WHEN '{label}' THEN {index}" for index, label in enumerate(labels))
    return f"CASE {column} {cases} ELSE 0 END"
