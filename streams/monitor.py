"""The monitor of one partition: plain synchronous Python, the same with Kafka and without."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice

from models.model import Model
from storage import snapshots
from storage.changes import Changes
from storage.errors import WatershedError
from storage.events import Delivery, Event
from storage.interval import Interval
from storage.publisher import Publisher
from storage.pulse import Pulse
from storage.rows import Ledger, Task
from storage.store import REOPEN_SECONDS, Store
from streams import retention
from streams.encoding import encode_texts
from streams.ingest import Ingest, commits
from streams.renewal import Renewal, Stale
from streams.scorer import Scorer
from streams.settings import Settings
from streams.triage import Tick, Triage
from streams.turns import Turn
from streams.waiting import Ready, Waiting

PUBLISH_SECONDS = 3.0
SCRUB_SECONDS = 60.0
_RETENTION_SECONDS = 600.0

# Makes changes known outside before they are stored, and returns the state topic's next offset.
Journal = Callable[[Changes], int]


@dataclass(frozen=True)
class Backlog:
    size: int
    oldest: datetime | None


class Monitor:
    """One thread may ingest while another scores and tends."""

    def __init__(
        self,
        store: Store,
        serving: Callable[[], Model],
        settings: Settings,
        journal: Journal,
        partition: int = 0,
        alone: bool = False,
    ) -> None:
        """``alone``, with no other partition to use the cores, it encodes while it commits."""
        self._alone = alone
        self._next: Tick | None = None
        self.ledger = store.ledger() or Ledger()
        self.published_backlog = Backlog(0, None)  # To count it again would cost a write.
        self._store = store
        self._serving = serving
        self._settings = settings
        self._journal = journal
        self._publisher = Publisher(store, settings.folder, partition, self.ledger)
        self._lock = Turn()
        self._adopt(serving())
        self._cancelled = False  # Whether an erasure or a withdrawal may have overtaken a tick.
        self._failed = False
        self._publishing = Interval(PUBLISH_SECONDS)
        self._scrubbing = Interval(SCRUB_SECONDS)
        self._reopening = Interval(REOPEN_SECONDS, at_once=False)
        self._expiring = Interval(min(_RETENTION_SECONDS, settings.retention_days * 86_400))

    def ingest(
        self, deliveries: Sequence[Delivery], belongs: Callable[[Event], bool] = lambda _: True
    ) -> None:
        """Store events. Those that don't belong to this partition are forwarded by the journal."""
        for batch in commits(deliveries) if deliveries else ():
            with self.transaction() as changes:
                own = []
                for delivery in batch:
                    if isinstance(delivery.event, Event) and not belongs(delivery.event):
                        changes.forwarded.append(delivery.event)
                    else:
                        own.append(delivery)
                Ingest(self._store, self._settings, changes, own).run()
                newest = self._newest_task()
                self._cancelled |= any(number <= newest for number in changes.rows.get(Task, ()))
                if batch[-1].offset is not None:
                    changes.ledger.input_offset = batch[-1].offset + 1

    def score(self) -> list[Task]:
        """Score the next part of the backlog, and return it."""
        if (model := self._serving()) is not self._model:
            with self._lock:
                self._adopt(model)
        while self._encode_next():
            if ready := self._waiting.take(self._ready_authors()):
                if self._alone:
                    self._next = self._start_tick(ready)
                with self.transaction() as changes:
                    tasks = sorted(self._standing(ready), key=lambda task: task.id)
                    encoded = {number: post for number, (_, post) in ready.items()}
                    self._scorer.score(tasks, encoded, changes)
                self._renewal.recheck(self._scorer.rearranged)
                if tasks:
                    return tasks
        self._cancelled = False  # Whatever is read from now on is read as it stands.
        return []

    def _standing(self, ready: Mapping[int, Ready]) -> list[Task]:
        if self._cancelled:
            return self._store.find(Task, "id", ready)
        return [task for task, _ in ready.values()]

    def _adopt(self, model: Model) -> None:
        self._model = model
        self._scorer = Scorer(self._store, model, self._settings)
        self._renewal = Renewal(self._store, model.encode, self._settings.window_posts)
        self._triage = Triage(self._store, self._lock, model, self._settings.tick_posts)
        self._waiting = Waiting()
        self._next = None

    def _encode_next(self) -> bool:
        """Whether anything is left to score."""
        tick, self._next = self._next, None
        if not (tick and tick.tasks):
            tick = self._start_tick()
        self._waiting.add(tick.tasks, tick.encoded.result())
        return bool(self._waiting.authors)

    def _start_tick(self, being_scored: Iterable[int] = ()) -> Tick:
        return self._triage.start_next({*being_scored, *self._waiting.ids()}, self._newest_task())

    def _newest_task(self) -> int:
        return self.ledger.next_ids.get(Task.table, 0) - 1

    def _ready_authors(self) -> set[int]:
        """Those with no post of another encoder, and those who can't wait to be rid of them."""
        authors = list(islice(self._waiting.authors, 2 * self._settings.tick_posts))
        with self._lock:
            stale = sorted(self._renewal.stale(authors), key=lambda s: self._waiting.turn(s.author))
        if not (urgent := self._waiting.urgent()):
            self._renew(stale[: self._triage.tick])
            stale = stale[self._triage.tick :]
        return urgent | (set(authors) - {post.author for post in stale})

    def _renew(self, posts: Sequence[Stale]) -> None:
        if not posts:
            return
        with self._lock:
            texts = self._renewal.texts(posts)
        encoded = encode_texts(self._model.encode, texts)
        with self.transaction() as changes:
            self._renewal.write(encoded, changes)
            for post in posts:
                self._scorer.drop(post.author)

    def tend(self, lag: int = 0) -> None:
        """Do whichever is due of retention, publishing, scrubbing erased bytes, and reopening."""
        if self._expiring.due():
            with self.transaction() as changes:
                retention.expire(self._store, changes, self._settings.retention_days)
            if not changes.rows:
                snapshots.prune(self._settings.folder, *self._settings.snapshot_limits)
                self._expiring.restart()
        if not self._publishing.due():
            return
        pulse = self._pulse(lag)
        with self._lock, self._lock.waiting():
            self._publisher.publish()
            self._publisher.beat(pulse)
            self._publishing.restart()
            if self._scrubbing.due() and self._store.scrub():
                self._scrubbing.restart()
            if self._reopening.due():
                self._store.reopen()
                self._reopening.restart()

    def _pulse(self, lag: int) -> Pulse:
        backlog = self.published_backlog = self.backlog()
        return Pulse(
            at=datetime.now(UTC),
            waiting=backlog.size + lag,
            oldest=backlog.oldest,
            model_version=self._model.version,
        )

    def backlog(self) -> Backlog:
        with self._lock:
            [(size, oldest)] = self._store.query(
                "SELECT count(*), epoch(min(arrived_at)) FROM backlog"
            )
        return Backlog(size, datetime.fromtimestamp(oldest, UTC) if size else None)

    @contextmanager
    def transaction(self) -> Iterator[Changes]:
        """Changes that are committed, if there are any, when the block ends."""
        with self._lock:
            # After a failure, memory and the store may each be ahead of or behind the journal.
            if self._failed:
                raise WatershedError("The monitor has stopped after an earlier failure.")
            self._failed = True
            changes = Changes(self.ledger)
            yield changes
            if changes.rows or changes.forwarded or changes.ledger != self.ledger:
                self._commit(changes)
            self._failed = False

    def _commit(self, changes: Changes) -> None:
        changes.ledger.commits += 1
        changes.ledger.written_at = datetime.now(UTC)
        changes.put(changes.ledger)
        # 1. The journal first. A crash after it repeats an alert or a restore, and loses nothing.
        with self._lock.waiting():
            state_offset = self._journal(changes)
        # 2. The store, with how much of the journal it now holds.
        self._store.apply(changes, state_offset)
        self.ledger = changes.ledger
        # 3. What is derived from the store.
        self._publisher.note(changes)
        self._scorer.note(changes)

    def close(self) -> None:
        with self._lock, self._lock.waiting():
            try:
                if not self._failed:
                    self._publisher.seal(self.ledger)
                    self._store.scrub()
            finally:
                self._failed = True
                self._store.close()
