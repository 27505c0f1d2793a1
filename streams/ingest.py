"""The first step: from a batch of events to rows, and to a backlog for the scorer."""

import hashlib
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

from storage.changes import Changes
from storage.events import (
    DeleteEvent,
    Delivery,
    Event,
    ForgetEvent,
    LabelEvent,
    PostEvent,
    ProfileEvent,
    Rejection,
)
from storage.rows import AUTHORED, Label, Post, StoredDeadLetter, Task, User
from storage.store import Store
from streams.consent import Consents, date_of
from streams.settings import Settings

_NEVER = datetime.min.replace(tzinfo=UTC)
_COMMIT_CHARACTERS = 4_000_000


def commits(deliveries: Sequence[Delivery]) -> Iterator[Sequence[Delivery]]:
    """Cut a batch where it grows large, and so that an erasure finds all before it stored."""
    start = characters = 0
    writers: set[str] = set()
    for index, delivery in enumerate(deliveries):
        event = delivery.event
        if isinstance(event, Rejection):
            continue
        withdraws = isinstance(event, ProfileEvent) and event.monitoring is False
        cancels = (withdraws or isinstance(event, ForgetEvent)) and event.user_id in writers
        if cancels or characters > _COMMIT_CHARACTERS:
            yield deliveries[start:index]
            start, characters, writers = index, 0, set()
        writers.add(event.user_id)
        characters += len(event.text or "") if isinstance(event, PostEvent) else 0
    yield deliveries[start:]


def dead_letter(changes: Changes, cause: str, origin: str) -> None:
    number = changes.new_id(StoredDeadLetter)
    now = datetime.now(UTC)
    changes.put(StoredDeadLetter(id=number, cause=cause, origin=origin, rejected_at=now))


class Ingest:
    """Works out what one batch changes. An event that is already stored changes nothing."""

    def __init__(
        self, store: Store, settings: Settings, changes: Changes, batch: Sequence[Delivery]
    ) -> None:
        self._store = store
        self._changes = changes
        self._batch = batch
        self._now = datetime.now(UTC)
        self._backfill_age = timedelta(hours=settings.backfill_hours)

        events = [d.event for d in batch if not isinstance(d.event, Rejection)]
        user_ids = {event.user_id for event in events}
        self._consents = Consents(store, changes, user_ids, settings.consent == "opt-in")
        self._authors = store.authors(user_ids)
        self._users = {u.id: u for u in store.find(User, "id", self._known(events, ProfileEvent))}
        self._posts = {(post.author, post.post_id): post for post in self._stored_posts(events)}
        labels = store.find(Label, "author", self._known(events, LabelEvent))
        self._labels = {(label.author, label.post_id): label for label in labels}

    def _known(self, events: Sequence[Event], kind: type[Event]) -> set[int]:
        user_ids = {event.user_id for event in events if isinstance(event, kind)}
        return {self._authors[user_id] for user_id in user_ids if user_id in self._authors}

    def _stored_posts(self, events: Sequence[Event]) -> list[Post]:
        wanted = [
            (self._authors[event.user_id], event.post_id)
            for event in events
            if isinstance(event, (PostEvent, DeleteEvent)) and event.user_id in self._authors
        ]
        return self._store.find(Post, "id", self._store.post_ids(wanted))

    def run(self) -> None:
        for delivery in self._batch:
            match event := delivery.event:
                case PostEvent():
                    self._post(event, delivery)
                case DeleteEvent():
                    self._delete(event)
                case LabelEvent():
                    self._label(event)
                case ProfileEvent():
                    self._profile(event, delivery.sent_at)
                case ForgetEvent():
                    self._forget(event.user_id, delivery.sent_at)
                case Rejection():
                    dead_letter(self._changes, event.cause, delivery.origin)

    def _author(self, user_id: str) -> int:
        if user_id not in self._authors:
            training = self._consents.may_train(user_id)
            user = User(id=self._changes.new_id(User), user_id=user_id, training=training)
            self._users[user.id], self._authors[user_id] = self._changes.put(user), user.id
        return self._authors[user_id]

    def _post_row(self, event: PostEvent | DeleteEvent) -> Post:
        key = (self._author(event.user_id), event.post_id)
        if key not in self._posts:
            self._posts[key] = Post(
                id=self._changes.new_id(Post),
                author=key[0],
                user_id=event.user_id,
                post_id=event.post_id,
                arrived_at=self._now,
            )
        return self._posts[key]

    def _post(self, event: PostEvent, delivery: Delivery) -> None:
        if not self._consents.may_monitor(event.user_id):
            return
        if self._consents.was_erased(event.user_id, event.edited_at or event.timestamp):
            return
        post = self._post_row(event)
        text = event.full_text
        digest = hashlib.sha256(text.encode()).hexdigest()[:16]
        edited, stored = event.edited_at or _NEVER, post.edited_at or _NEVER
        if post.deleted or (digest in post.digests and edited <= stored):
            return

        self._changes.put(post)
        unchanged = post.digests[-1:] == [digest]
        # An edit without a date was written now, however old its post is.
        written_at = event.edited_at or (delivery.sent_at if post.digests else event.timestamp)
        post.arrived_at = self._now
        if edited < stored:
            post.digests.insert(0, digest)
        elif unchanged:
            post.edited_at = event.edited_at
            return
        else:
            post.digests.append(digest)
            for field in ("timestamp", "title", "text", "url", "edited_at", "timeline_id"):
                setattr(post, field, getattr(event, field))
        self._changes.put(
            Task(
                id=self._changes.new_id(Task),
                action="score_outdated" if edited < stored else "score",
                author=post.author,
                post=post.id,
                post_id=post.post_id,
                arrived_at=self._now,
                timestamp=event.timestamp,
                origin=delivery.origin,
                text=text,
                timeline_id=event.timeline_id,
                backfill=delivery.sent_at - written_at > self._backfill_age,
            )
        )

    def _delete(self, event: DeleteEvent) -> None:
        if event.user_id not in self._authors and not self._consents.may_monitor(event.user_id):
            return
        post = self._post_row(event)
        if not post.deleted:
            post.title = post.text = post.url = post.timestamp = post.edited_at = None
            post.deleted, post.digests = True, []
            self._changes.put(post)
            queue_removal(self._changes, post)

    def _label(self, event: LabelEvent) -> None:
        if not self._consents.may_monitor(event.user_id):
            return
        author = self._author(event.user_id)
        for field in ("change", "severity", "user_severity"):
            if (verdict := getattr(event, field)) is None:
                continue
            post_id = None if field == "user_severity" else event.post_id
            if (author, post_id) not in self._labels:
                self._labels[author, post_id] = Label(
                    id=self._changes.new_id(Label),
                    author=author,
                    user_id=event.user_id,
                    post_id=post_id,
                    arrived_at=self._now,
                )
            label = self._changes.put(self._labels[author, post_id])
            label.arrived_at = self._now
            setattr(label, field, verdict)

    def _profile(self, event: ProfileEvent, sent_at: datetime) -> None:
        was_monitored = self._consents.may_monitor(event.user_id)
        self._consents.record(event, sent_at)
        monitored = self._consents.may_monitor(event.user_id)
        if not monitored and event.user_id not in self._authors:
            return
        user = self._changes.put(self._users[self._author(event.user_id)])
        was_willing = user.monitoring and user.training
        user.monitoring, user.training = monitored, self._consents.may_train(event.user_id)
        self._changes.withdraws |= was_willing and not (user.monitoring and user.training)
        dated = date_of(event, sent_at) or sent_at
        if monitored and not self._consents.was_erased(event.user_id, dated):
            facts = event.model_dump(include={"region", "gender", "age"}, exclude_none=True)
            if facts and dated >= (user.profiled_at or _NEVER):
                for field, value in (facts | {"profiled_at": dated}).items():
                    setattr(user, field, value)
        if was_monitored and not monitored:
            for task in self._store.find(Task, "author", [user.id]):
                if task.action in ("score", "score_outdated"):
                    self._changes.put(task.model_copy(update={"action": "cancel", "text": ""}))

    def _forget(self, user_id: str, sent_at: datetime) -> None:
        self._consents.forget(user_id, sent_at)
        if (author := self._authors.pop(user_id, None)) is not None:
            self._changes.withdraws = True
            self._changes.remove(User, author)
            for kind in AUTHORED:
                self._changes.remove(kind, *self._store.ids(kind, "WHERE author = ?", [author]))


def queue_removal(changes: Changes, post: Post) -> None:
    """The post leaves its timeline in its turn, after the events that came before."""
    now = datetime.now(UTC)
    changes.put(
        Task(
            id=changes.new_id(Task),
            action="remove",
            author=post.author,
            post=post.id,
            post_id=post.post_id,
            arrived_at=now,
            timestamp=now,
        )
    )
