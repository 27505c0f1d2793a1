"""The second step: from the backlog, in order, to scores and alerts.

A timeline changes only as the scorer works through the backlog. So each post is read on the events
up to its own, however ingest and scoring happen to be batched.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple, cast

import numpy as np
from cachetools import LRUCache

from models.heads import Features
from models.model import Model
from storage.alerts import alert_id
from storage.changes import Changes
from storage.rows import RaisedAlert, Score, Task, User, Vectors
from storage.store import Store
from streams.alerting import Finding
from streams.assessment import Assessment, Assessor, Place
from streams.encoding import Encoded, NotAssessed
from streams.ingest import dead_letter
from streams.loading import window_limits
from streams.renewal import vectors_row
from streams.settings import Settings
from streams.timelines import UNASSESSED, Person, load_people, moment_type

_CACHE_BYTES = 32 * 2**20


class Raised(NamedTuple):
    alert: RaisedAlert
    cause: Task  # For an alert in hindsight, a later post than its own.


class Scorer:
    def __init__(self, store: Store, model: Model, settings: Settings) -> None:
        self._store = store
        self._model = model
        self._assessor = Assessor(model, settings)
        self._limits = window_limits(settings)
        self.rearranged: set[int] = set()  # Those whose scored posts the last tick changed.
        self._people: LRUCache[int, Person] = LRUCache(
            _CACHE_BYTES, lambda person: min(person.size(), _CACHE_BYTES // 2)
        )

    def score(
        self, tasks: Sequence[Task], encoded: Mapping[int, Encoded | None], changes: Changes
    ) -> list[Raised]:
        authors = {task.author for task in tasks}
        people = {author: self._people[author] for author in authors if author in self._people}
        absent = self._store.find(User, "id", authors - people.keys())
        people |= load_people(self._store, absent, self._limits, self._model)

        tick = _Tick(self._model, self._assessor, changes)
        for task in tasks:
            tick.do(task, encoded.get(task.id), people[task.author])
            changes.remove(Task, task.id)
        tick.assess_placed()
        raised, self.rearranged = tick.finish(self._store, tasks), tick.rearranged
        for author, person in people.items():
            changes.put(self._summarised(person))
            self._people[author] = person
        return raised

    def _summarised(self, person: Person) -> User:
        timelines = person.assessed()
        latest = max((timeline.moments["time"][-1] for timeline in timelines), default=None)
        disturbed = (timeline.disturbed_until for timeline in timelines)
        summary = {
            "severity": self._assessor.user_severity(timelines),
            "last_post_at": None if latest is None else datetime.fromtimestamp(latest, UTC),
            "disturbed_until": max([person.user.disturbed_until, *disturbed]),
        }
        return person.user.model_copy(update=summary)

    def note(self, committed: Changes) -> None:
        """Keep the people in memory as they are stored."""
        for author, user in committed.rows.get(User, {}).items():
            if user is None:
                self.drop(author)
            elif person := self._people.get(author):
                person.user = cast(User, user)

    def drop(self, author: int) -> None:
        self._people.pop(author, None)


class _Placed(NamedTuple):
    task: Task
    encoded: Features
    user: User
    place: Place


class _Tick:
    """Turns one batch of tasks into rows.

    A post is put in its timeline at once, and assessed later with others. That must happen before
    anything but a newer post changes its author's timelines.
    """

    def __init__(self, model: Model, assessor: Assessor, changes: Changes) -> None:
        self._model = model
        self._assessor = assessor
        self._changes = changes
        self._revisions: dict[int, dict[str, object]] = defaultdict(dict)  # To earlier scores.
        self._findings: list[tuple[Finding, Task, User]] = []
        self._placed: list[_Placed] = []
        self._authors_placed: set[int] = set()
        self.rearranged: set[int] = set()

    def do(self, task: Task, encoded: Encoded | None, person: Person) -> None:
        user = person.user
        follows = person.is_followed_by(task.post, task.timestamp.timestamp())
        if user.id in self._authors_placed and not follows:
            self.assess_placed()
        if previous := person.take(task.post):
            self.rearranged.add(user.id)
        if task.action == "remove":
            self._changes.remove(Score, task.post)
            self._changes.remove(Vectors, task.post)
            return
        if task.action == "cancel" or encoded is None:
            encoded = NotAssessed("consent_withdrawn")
        if isinstance(encoded, NotAssessed) and encoded.failure:
            dead_letter(self._changes, encoded.failure, task.origin)

        moment = np.zeros(1, moment_type(self._model.encode.width))[0]
        moment["id"], moment["time"] = task.post, task.timestamp.timestamp()
        moment["alerted"] = previous[1]["alerted"] if previous else 0
        if task.action == "score_outdated" and previous:
            if isinstance(encoded, Features):
                previous[1]["alerted"] = self._try_out(task, encoded, person, moment)
            person.add(*previous)
        elif isinstance(encoded, Features):
            self._placed.append(_Placed(task, encoded, user, _place(task, encoded, person, moment)))
            self._authors_placed.add(user.id)
        else:
            person.add(UNASSESSED, moment)
            columns = {"not_assessed": encoded.reason, "alerted": int(moment["alerted"])}
            self._write_score(task, user, columns)
            self._changes.remove(Vectors, task.post)

    def _try_out(self, task: Task, encoded: Features, person: Person, moment: np.void) -> int:
        """Let an outdated text alert, take it out again, and return its marks."""
        self.assess_placed()
        place = _place(task, encoded, person, moment)
        [assessment] = self._assessor.assess([place])
        self._note(assessment, task, person.user)
        return int(place.timeline.take(place.at)["alerted"])

    def assess_placed(self) -> None:
        assessments = self._assessor.assess([placed.place for placed in self._placed])
        version = self._model.encode.version
        for (task, encoded, user, _), assessment in zip(self._placed, assessments, strict=True):
            self._note(assessment, task, user)
            self._write_score(
                task, user, assessment.scores | {"signals": encoded.signals.tobytes()}
            )
            self._changes.put(vectors_row(task.post, user.id, version, encoded))
        self._placed, self._authors_placed = [], set()

    def _note(self, assessment: Assessment, task: Task, user: User) -> None:
        for post, label in assessment.hindsight.items():
            self._revisions[post]["hindsight_change"] = label
        for finding in assessment.findings:
            self._revisions[int(finding.post["id"])]["alerted"] = int(finding.post["alerted"])
            self._findings.append((finding, task, user))

    def _write_score(self, task: Task, user: User, columns: dict[str, object]) -> None:
        self._revisions.pop(task.post, None)
        ids = {"id": task.post, "author": user.id, "user_id": user.user_id, "post_id": task.post_id}
        place = {"timestamp": task.timestamp, "timeline_id": task.timeline_id}
        version = {"model_version": self._model.version}
        self._changes.put(Score.model_validate(ids | place | version | columns))

    def finish(self, store: Store, tasks: Sequence[Task]) -> list[Raised]:
        """Write the revisions and the alerts, which both need earlier scores."""
        cited = {n for f, _, _ in self._findings for n in (int(f.post["id"]), *f.evidence)}
        earlier = (cited | self._revisions.keys()) - self._changes.rows.get(Score, {}).keys()
        scores = self._changes.written(Score) + store.find(Score, "id", earlier)
        for score in scores:
            if revision := self._revisions.get(score.id):
                self._changes.put(score.model_copy(update=revision))
        names = {score.id: score.post_id for score in scores}
        return self._write_alerts(names | {task.post: task.post_id for task in tasks})

    def _write_alerts(self, names: Mapping[int, str]) -> list[Raised]:
        raised = []
        for finding, task, user in self._findings:
            post_id = names[int(finding.post["id"])]
            alert = RaisedAlert(
                id=self._changes.new_id(RaisedAlert),
                author=user.id,
                raised_at=datetime.now(UTC),
                alert_id=alert_id(user.user_id, post_id, finding.kind, finding.label),
                kind=finding.kind,
                user_id=user.user_id,
                post_id=post_id,
                timestamp=datetime.fromtimestamp(finding.post["time"], UTC),
                label=finding.label,
                probability=round(finding.probability, 4),
                direction=finding.direction,
                hindsight=finding.hindsight,
                evidence=[names[post] for post in finding.evidence],
                backfill=task.backfill,
                model_version=self._model.version,
            )
            raised.append(Raised(self._changes.put(alert), task))
        return raised


def _place(task: Task, encoded: Features, person: Person, moment: np.void) -> Place:
    moment["signals"], moment["post_severity"] = encoded.signals, encoded.severity
    index, timeline = person.add(task.timeline_id, moment), person.timelines[task.timeline_id]
    return Place(timeline, index, len(timeline.moments) - 1, stays=task.action == "score")
