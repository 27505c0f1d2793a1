"""An export, taken in by the monitor's own rules and held in memory, to train on or to replay."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import islice
from typing import NamedTuple

from models.encoder import Encoder
from models.heads import Features, Heads
from models.labels import CHANGES, SEVERITIES, UNLABELLED
from models.model import Model
from models.training.people import Given, Person, Timeline
from storage.changes import Changes
from storage.events import Delivery
from storage.rows import Label, Ledger, Score, Task, User
from storage.store import MemoryStore
from streams.encoding import Encoded, encode
from streams.ingest import Ingest, commits
from streams.scorer import Raised, Scorer
from streams.settings import Settings

_INGEST_BATCH = 20_000
_GROUP_POSTS = 2000


class Post(NamedTuple):
    """A post as it stands at the end of the export."""

    task: Task
    change: int
    severity: int


@dataclass(frozen=True)
class Author:
    user: User
    severity: int
    tasks: Sequence[Task]  # In order of time, as they would have come live.
    timelines: Sequence[Sequence[Post]]
    encoded: Mapping[int, Encoded]  # By task. Empty until ``History.encoded`` fills it.

    @property
    def posts(self) -> list[Post]:
        return [post for timeline in self.timelines for post in timeline]

    @property
    def labels(self) -> Given:
        changes = [post.change for timeline in self.timelines for post in timeline[1:]]
        kinds = changes, [post.severity for post in self.posts], [self.severity]
        return [set(given) - {UNLABELLED} for given in kinds]

    def as_person(self) -> Person:
        """The posts that the model could read, with their labels."""
        timelines = []
        for posts in self.timelines:
            rows = [
                (features, post.task.timestamp.timestamp(), post.change, post.severity)
                for post in posts
                if isinstance(features := self.encoded[post.task.id], Features)
            ]
            timelines += [Timeline(*zip(*rows, strict=True))] if rows else []
        return Person(timelines, self.severity if timelines else UNLABELLED)

    def reread(self, heads: Heads) -> "Author":
        read = {seq: post for seq, post in self.encoded.items() if isinstance(post, Features)}
        again = dict(zip(read, heads.reread(list(read.values())), strict=True))
        return replace(self, encoded={**self.encoded, **again})


@dataclass(frozen=True)
class Outcome:
    """What the monitor would have made of one author."""

    scores: Mapping[int, Score]  # By post.
    alerts: Sequence[Raised]
    severity: str | None


class History:
    def __init__(self, records: Iterable[list[Delivery]], settings: Settings) -> None:
        self._settings = settings
        self._store, ledger = MemoryStore(), Ledger()
        deliveries = (delivery for record in records for delivery in record)
        while batch := list(islice(deliveries, _INGEST_BATCH)):
            for commit in commits(batch):
                changes = Changes(ledger)
                Ingest(self._store, settings, changes, commit).run()
                self._store.apply(changes)
                ledger = changes.ledger

        tasks, labels = defaultdict(list), defaultdict(list)
        for task in self._store.rows(Task, "WHERE action != 'cancel' ORDER BY id"):
            tasks[task.author].append(task)
        for label in self._store.rows(Label):
            labels[label.author].append(label)
        users = self._store.rows(User, "ORDER BY user_id")
        self.authors = [
            _author(user, tasks[user.id], labels[user.id])
            for user in users
            if any(task.action == "score" for task in tasks[user.id])
        ]

    def encoded(self, encoder: Encoder) -> Iterator[list[Author]]:
        """The authors, a group at a time, with their posts encoded."""
        for group in _groups(self.authors, 8 if encoder.paper else _GROUP_POSTS):
            encoded = encode(encoder, [task for author in group for task in author.tasks])
            yield [
                replace(a, encoded={t.id: encoded[t.id] for t in a.tasks if t.id in encoded})
                for a in group
            ]

    def replay(self, authors: Sequence[Author], model: Model) -> Iterator[Outcome]:
        """Each author's outcome from the real scorer, whose changes are never stored."""
        for group in _groups(authors, _GROUP_POSTS):
            changes = Changes()
            encoded: dict[int, Encoded] = {}
            for author in group:
                encoded.update(author.reread(model.encode.heads).encoded)
            tasks = [task for author in group for task in author.tasks]
            alerts = defaultdict(list)
            for raised in Scorer(self._store, model, self._settings).score(tasks, encoded, changes):
                alerts[raised.alert.author].append(raised)
            scores = {score.id: score for score in changes.written(Score)}
            severities = {user.id: user.severity for user in changes.written(User)}
            for author in group:
                own = {post.task.post: scores[post.task.post] for post in author.posts}
                yield Outcome(own, alerts[author.user.id], severities[author.user.id])


def _author(user: User, tasks: list[Task], labels: list[Label]) -> Author:
    standing = {task.post: task for task in tasks if task.action != "score_outdated"}
    verdicts = {label.post_id: label for label in labels}
    timelines = defaultdict(list)
    for task in sorted(standing.values(), key=lambda task: (task.timestamp, task.post)):
        if task.action == "score":
            label = verdicts.get(task.post_id)
            change, severity = (label.change, label.severity) if label else (None, None)
            post = Post(task, code(change, CHANGES), code(severity, SEVERITIES))
            timelines[task.timeline_id].append(post)
    overall = verdicts[None].user_severity if None in verdicts else None
    return Author(user, code(overall, SEVERITIES), _as_live(tasks), list(timelines.values()), {})


def _as_live(tasks: list[Task]) -> list[Task]:
    """In order of time. An edit or a removal follows the latest post before it in the file."""
    turns: dict[int, datetime] = {}
    seen, latest = set(), datetime.min.replace(tzinfo=UTC)
    for task in tasks:
        if task.post not in seen:
            latest = max(latest, task.timestamp)
        turns[task.id] = latest if task.post in seen else task.timestamp
        seen.add(task.post)
    return sorted(tasks, key=lambda task: turns[task.id])


def code(label: str | None, names: Sequence[str], missing: int = UNLABELLED) -> int:
    return missing if label is None else names.index(label)


def _groups(authors: Sequence[Author], posts: int) -> Iterator[Sequence[Author]]:
    start = size = 0
    for end, author in enumerate(authors, start=1):
        size += len(author.tasks)
        if size >= posts or end == len(authors):
            yield authors[start:end]
            start, size = end, 0
