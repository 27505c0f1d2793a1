"""A person's scored posts in event time, as the scorer holds them in memory."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from operator import attrgetter

import numpy as np

from models.labels import CHANGES, LOW, MOOD, NO_CHANGE, SEVERITIES, SIGNALS, Floats
from models.timeline import WindowLimits
from storage.store import Store


@dataclass(slots=True, eq=False)
class Moment:
    """The part of a post's score that bears on the posts after it."""

    id: int
    post_id: str
    timeline_id: str | None
    time: float
    signals: bytes | None  # None if the post was not assessed.
    alerted: list[str]
    post_severity: int = LOW
    severity: int = LOW
    change: int = NO_CHANGE
    hindsight: int = NO_CHANGE
    # Of the window that ends here as the timeline stands now. None until that has been read.
    window_severity: int | None = None

    @property
    def mood(self) -> float:
        return float(np.frombuffer(self.signals or b"", np.float32)[MOOD])


class Window(list[Moment]):
    def inputs(self) -> tuple[Floats, list[float]]:
        signals = np.frombuffer(b"".join([m.signals or b"" for m in self]), np.float32)
        return signals.reshape(-1, SIGNALS), [moment.time for moment in self]


class Timeline:
    """Assessed posts by time, and by arrival where times are equal."""

    def __init__(self, limits: WindowLimits) -> None:
        self._limits = limits
        self.moments: list[Moment] = []
        self._times: list[float] = []

    def index(self, moment: Moment) -> int:
        return bisect_left(self.moments, (moment.time, moment.id), key=attrgetter("time", "id"))

    def extend(self, later: list[Moment]) -> None:
        self.moments += later
        self._times += [moment.time for moment in later]

    def add(self, moment: Moment) -> None:
        index = self.index(moment)
        self.moments.insert(index, moment)
        self._times.insert(index, moment.time)
        self._windows_changed(index)

    def remove(self, moment: Moment) -> None:
        index = self.index(moment)
        del self.moments[index], self._times[index]
        self._windows_changed(index)

    def _windows_changed(self, index: int) -> None:
        for moment in self.moments[index : index + self._limits.posts]:
            moment.window_severity = None

    def window(self, end: int) -> Window:
        return Window(self.moments[self._limits.start(self._times, end) : end + 1])

    def window_ends(self) -> Iterator[int]:
        """Where the windows end that cover the timeline without overlap, from the latest back."""
        end = len(self.moments) - 1
        while end >= 0:
            yield end
            end = self._limits.start(self._times, end) - 1


class Person:
    def __init__(self, limits: WindowLimits, in_order: Sequence[Moment] = ()) -> None:
        self.moments = {moment.id: moment for moment in in_order}
        self.timelines: dict[str | None, Timeline] = defaultdict(lambda: Timeline(limits))
        assessed = filter(attrgetter("signals"), in_order)
        for timeline_id, run in groupby(assessed, attrgetter("timeline_id")):
            self.timelines[timeline_id].extend(list(run))

    def put(self, moment: Moment) -> None:
        """Add a post, in place of any earlier version of it."""
        self.remove(moment.id)
        self.moments[moment.id] = moment
        if moment.signals:
            self.timelines[moment.timeline_id].add(moment)

    def remove(self, post: int) -> None:
        moment = self.moments.pop(post, None)
        if moment and moment.signals:
            self.timelines[moment.timeline_id].remove(moment)


def load_people(store: Store, authors: Collection[int], limits: WindowLimits) -> dict[int, Person]:
    people = {author: Person(limits) for author in authors}
    if not people:
        return people
    owners, *fields = store.columns(
        f"""
        SELECT author, id, post_id, timeline_id, epoch_us(timestamp) / 1e6, signals, alerted,
            {_place("post_severity", SEVERITIES)}, {_place("severity", SEVERITIES)},
            {_place("change", CHANGES)}, {_place("hindsight_change", CHANGES)}
        FROM scores WHERE author IN (FROM keys) ORDER BY author, timestamp, id
        """,
        keys=authors,
    )
    moments = map(Moment, *fields)
    for author, count in Counter(owners).items():
        people[author] = Person(limits, list(islice(moments, count)))
    return people


def _place(column: str, labels: tuple[str, ...]) -> str:
    cases = " ".join(f"WHEN '{label}' THEN {index}" for index, label in enumerate(labels))
    return f"CASE {column} {cases} ELSE 0 END"
