"""The partitions that this worker owns, and whether they are making progress."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from faust.types import Message

from models.model import Model
from storage.errors import WatershedError
from streams import caches, metrics
from streams.kafka.records import Record
from streams.kafka.topics import ensure_topics
from streams.partition import Partition
from streams.settings import Settings

log = logging.getLogger(__name__)


class Ownership:
    def __init__(self, settings: Settings) -> None:
        """Check all that Faust would only warn of, or report in fifty lines."""
        self._settings = settings
        self._layout = ensure_topics(settings)
        settings.folder.claim(self._layout.owner)
        self._model = Model.load(settings.model, settings.device, settings.threads)
        self._partitions: dict[int, Partition] = {}
        self._assigned = asyncio.Event()
        self._unassigned_since = time.monotonic()
        log.info("Scoring with %s on %s", self._model.version, self._model.encode.device)

    def gain(self, numbers: Iterable[int]) -> None:
        for number in set(numbers) - self._partitions.keys():
            self._partitions[number] = Partition(number, self._settings, self._layout, self._model)
        self._assigned.set()

    async def release(self) -> None:
        """Let each partition finish its commit, publish, and close."""
        if self._assigned.is_set():
            self._assigned.clear()
            self._unassigned_since = time.monotonic()
        partitions, self._partitions = list(self._partitions.values()), {}
        for partition in partitions:
            partition.stop()
        for partition in partitions:
            await asyncio.to_thread(partition.join)

    async def store(self, messages: Sequence[Message]) -> None:
        await self._assigned.wait()
        batches = defaultdict(list)
        for m in messages:
            record = Record(
                m.offset, m.key, m.value, m.timestamp, list(dict(m.headers or ()).items())
            )
            batches[m.partition].append(record)
        # A straggler from a partition that has moved on is its new owner's to read.
        owned = [self._partitions[number] for number in batches.keys() & self._partitions.keys()]
        await asyncio.gather(*(asyncio.to_thread(p.receive, batches[p.number]) for p in owned))

    def problems(self) -> list[str]:
        if not self._assigned.is_set():
            return ["waiting for partitions"]
        now = time.monotonic()
        return [
            f"partition {number} has made no progress for {now - partition.progressed_at:.0f} s"
            for number, partition in self._partitions.items()
            if now - partition.progressed_at > self._settings.stall_seconds
        ]

    def update_metrics(self) -> None:
        partitions, now = self._partitions.values(), datetime.now(UTC)
        oldest = min((p.backlog.oldest or now for p in partitions), default=now)
        metrics.HEALTHY.set(not self.problems())
        metrics.PARTITIONS.set(len(partitions))
        metrics.LAG.set(sum(p.lag for p in partitions))
        metrics.BACKLOG.set(sum(p.backlog.size for p in partitions))
        metrics.OLDEST_UNSCORED.set((now - oldest).total_seconds())

    async def tend(self) -> None:
        if self._assigned.is_set():
            await asyncio.to_thread(caches.sweep, self._settings.folder.caches, self._partitions)
        elif time.monotonic() - self._unassigned_since > max(120, self._settings.stall_seconds):
            # After a fatal group error, Faust stays up and never joins again.
            raise WatershedError("This worker can't join its consumer group. Start it again.")
