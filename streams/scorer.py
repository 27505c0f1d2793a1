"""The second step: from the backlog, in order, to scores and alerts.

A timeline changes only as the scorer works through the backlog. So each post is read on the events
up to its own, however ingest and scoring happen to be batched.
"""

import gc
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime

from cachetools import LRUCache

from models.encoder import Features
from models.labels import CHANGES, ESCALATION, NO_CHANGE, SEVERITIES, SWITCH
from models.model import Model
from models.timeline import Reading, WindowLimits
from storage.alerts import alert_id
from storage.changes import Changes
from storage.rows import RaisedAlert, Score, Task, User, Vectors
from storage.store import Store
from streams.alerting import Finding, change_alerts, severity_alert
from streams.encoding import Encoded, NotAssessed
from streams.ingest import dead_letter
from streams.settings import Settings
from streams.timelines import Moment, Person, Timeline, Window, load_people

_HINDSIGHT_REACH = 8  # The posts after which a post's hindsight label is settled.
_CACHED_POSTS = 50_000

# At Python's default, the collector walks all the cached timelines again after every few ticks.
gc.set_threshold(50_000)


class Scorer:
    def __init__(self, store: Store, model: Model, settings: Settings) -> None:
        self._store = store
        self._model = model
        self._settings = settings
        self._limits = WindowLimits(settings.window_posts, settings.window_days)
        self._people: LRUCache[int, Person] = LRUCache(
            _CACHED_POSTS, lambda person: min(len(person.moments) + 2, _CACHED_POSTS // 2)
        )

    def score(self, tasks: Sequence[Task], encoded: dict[int, Encoded], changes: Changes) -> None:
        authors = {task.author for task in tasks}
        users = {user.id: user for user in self._store.find(User, "id", authors)}
        people = {author: self._people[author] for author in authors if author in self._people}
        people |= load_people(self._store, authors - people.keys(), self._limits)

        tick = _Tick(self._model, self._settings, changes)
        for task in tasks:
            tick.do(task, encoded.get(task.id), users[task.author], people[task.author])
            changes.remove(Task, task.id)
        tick.write_revisions(self._store)
        for author, person in people.items():
            tick.summarise(users[author], person)
            self._people[author] = person

    def drop(self, author: int) -> None:
        self._people.pop(author, None)


class _Tick:
    def __init__(self, model: Model, settings: Settings, changes: Changes) -> None:
        self._model = model
        self._settings = settings
        self._changes = changes
        self._revised: dict[int, Moment] = {}  # Whose hindsight label or alerts have changed.

    def do(self, task: Task, encoded: Encoded | None, user: User, person: Person) -> None:
        if task.action == "remove":
            person.remove(task.post)
            self._changes.remove(Score, task.post)
            self._changes.remove(Vectors, task.post)
            return
        if task.action == "cancel" or encoded is None:
            encoded = NotAssessed("consent_withdrawn")
        if isinstance(encoded, NotAssessed) and encoded.failure:
            dead_letter(self._changes, encoded.failure, task.origin)

        current = person.moments.get(task.post)
        moment = Moment(
            task.post,
            task.post_id,
            task.timeline_id,
            task.timestamp.timestamp(),
            encoded.signals.tobytes() if isinstance(encoded, Features) else None,
            alerted=current.alerted if current else [],
        )
        person.put(moment)
        if isinstance(encoded, Features):
            results = self._assess(task, encoded, moment, user, person.timelines[task.timeline_id])
        else:
            results = {"not_assessed": encoded.reason}
        if task.action == "score_outdated" and current:
            person.put(current)
            self._revised[current.id] = current
        else:
            self._store_score(task, encoded, moment, user, results)

    def _assess(
        self, task: Task, features: Features, moment: Moment, user: User, timeline: Timeline
    ) -> dict[str, object]:
        index = timeline.index(moment)
        window = timeline.window(index)
        moment.post_severity = features.severity
        reading, labels = self._read(window)
        moment.change = moment.hindsight = labels[-1]
        moment.severity = self._severity_at(timeline, index)

        cooldown = self._settings.cooldown_hours * 3600
        findings = [*severity_alert(window, reading, cooldown)]
        findings += change_alerts(window, reading, labels)
        for finding in findings:
            self._raise(finding, task, user)

        if task.action == "score":
            self._update_hindsight(window, labels)
            if (end := min(index + _HINDSIGHT_REACH, len(timeline.moments) - 1)) > index:
                later = timeline.window(end)  # A late post or an edit already has a future.
                self._update_hindsight(later, self._read(later)[1])
        return {
            "change": CHANGES[moment.change],
            "p_switch": round(float(reading.change[-1, SWITCH]), 4),
            "p_escalation": round(float(reading.change[-1, ESCALATION]), 4),
            "mood": round(moment.mood, 4),
            "post_severity": SEVERITIES[moment.post_severity],
            "severity": SEVERITIES[moment.severity],
            "hindsight_change": CHANGES[moment.hindsight],
        }

    def _read(self, window: Window) -> tuple[Reading, list[int]]:
        """Run the Bi-LSTM. A window is never rated below its worst post."""
        reading = self._model.read(*window.inputs())
        thresholds = self._model.thresholds
        worst_post = max([moment.post_severity for moment in window])
        window[-1].window_severity = max(thresholds.severity_of(reading.severity), worst_post)
        # The first post has nothing to have changed from.
        return reading, [NO_CHANGE, *thresholds.changes_of(reading.change[1:])]

    def _severity_at(self, timeline: Timeline, end: int) -> int:
        while (severity := timeline.moments[end].window_severity) is None:
            self._read(timeline.window(end))
        return severity

    def _update_hindsight(self, window: Window, labels: list[int]) -> None:
        for index in range(max(1, len(window) - 1 - _HINDSIGHT_REACH), len(window)):
            if window[index].hindsight != labels[index]:
                window[index].hindsight = labels[index]
                self._revised[window[index].id] = window[index]

    def _raise(self, finding: Finding, task: Task, user: User) -> None:
        post = self._revised[finding.moment.id] = finding.moment
        self._changes.put(
            RaisedAlert(
                id=self._changes.new_id(RaisedAlert),
                author=user.id,
                raised_at=datetime.now(UTC),
                alert_id=alert_id(user.user_id, post.post_id, finding.kind, finding.label),
                kind=finding.kind,
                user_id=user.user_id,
                post_id=post.post_id,
                timestamp=datetime.fromtimestamp(post.time, UTC),
                label=finding.label,
                probability=round(finding.probability, 4),
                direction=finding.direction,
                hindsight=finding.hindsight,
                evidence=[moment.post_id for moment in finding.evidence],
                backfill=task.backfill,
                model_version=self._model.version,
            )
        )

    def _store_score(
        self, task: Task, encoded: Encoded, moment: Moment, user: User, results: dict[str, object]
    ) -> None:
        self._revised.pop(moment.id, None)
        ids = {"id": task.post, "author": user.id, "user_id": user.user_id, "post_id": task.post_id}
        place = {"timestamp": task.timestamp, "timeline_id": task.timeline_id}
        state = {"signals": moment.signals, "alerted": moment.alerted}
        version = {"model_version": self._model.version}
        self._changes.put(Score.model_validate(ids | place | state | version | results))
        if isinstance(encoded, Features):
            self._changes.put(
                Vectors(
                    id=task.post,
                    author=user.id,
                    encoder_version=self._model.encode.version,
                    vectors=encoded.vectors.tobytes(),
                )
            )
        else:
            self._changes.remove(Vectors, task.post)

    def write_revisions(self, store: Store) -> None:
        scores = [score for score in self._changes.written(Score) if score.id in self._revised]
        untouched = self._revised.keys() - self._changes.rows.get(Score, {}).keys()
        scores += store.find(Score, "id", untouched)
        for score in scores:
            moment = self._revised[score.id]
            hindsight = CHANGES[moment.hindsight] if moment.signals else None
            update = {"alerted": moment.alerted, "hindsight_change": hindsight}
            self._changes.put(score.model_copy(update=update))

    def summarise(self, user: User, person: Person) -> None:
        timelines = [timeline for timeline in person.timelines.values() if timeline.moments]
        votes = Counter(self._severity_at(t, end) for t in timelines for end in t.window_ends())
        summary: dict[str, object] = {"severity": None, "last_post_at": None}
        if votes:
            by_vote = self._settings.user_severity == "vote"
            level = max(votes, key=lambda level: (votes[level] if by_vote else 0, level))
            latest = max(timeline.moments[-1].time for timeline in timelines)
            summary["severity"] = SEVERITIES[level]
            summary["last_post_at"] = datetime.fromtimestamp(latest, UTC)
        self._changes.put(user.model_copy(update=summary))
