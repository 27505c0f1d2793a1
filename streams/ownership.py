"""The partitions that this worker owns, and whether they are making progress."""

import asyncio
import logging
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime

from faust.types import TP

from storage.errors import WatershedError
from storage.publisher import ABANDONED_SECONDS, unpublish_if_abandoned
from streams import caches, metrics
from streams.burst import Burst
from streams.faust_consumer import Fetch
from streams.kafka.clients import BrokerError
from streams.kafka.topics import ensure_topics
from streams.loading import Serving
from streams.partition import Partition
from streams.settings import Settings

log = logging.getLogger(__name__)

_JOIN_SECONDS = 120


class Ownership:
    def __init__(self, settings: Settings) -> None:
        """Check all that Faust would only warn of, or report in fifty lines."""
        self._settings = settings
        self._layout = ensure_topics(settings)
        settings.folder.claim(self._layout.owner)
        self._serving = Serving(settings)
        self._partitions: dict[int, Partition] = {}
        self._burst = Burst()
        self._assigned = asyncio.Event()
        self._rebalanced_at = time.monotonic()
        model = self._serving.model
        log.info("Scoring with %s on %s", model.version, model.encode.device)

    def gain(self, numbers: Iterable[int]) -> None:
        for number in set(numbers) - self._partitions.keys():
            self._partitions[number] = Partition(
                number, self._settings, self._layout, self._serving, self._burst
            )
        self._assigned.set()
        self._rebalanced_at = time.monotonic()

    async def release(self) -> None:
        """Let each partition finish its commit, publish, and close."""
        if self._assigned.is_set():
            self._assigned.clear()
            self._rebalanced_at = time.monotonic()
        partitions, self._partitions = list(self._partitions.values()), {}
        for partition in partitions:
            partition.stop()
        for partition in partitions:
            await asyncio.to_thread(partition.join)

    async def store(self, fetch: Fetch, ends: Mapping[TP, int]) -> None:
        """``ends`` are the partitions' end offsets, as far as they are known."""
        await self._assigned.wait()
        unread = sum(max(0, (ends.get(tp) or 0) - fetch[tp][-1].offset - 1) for tp in fetch)
        # A straggler from a partition that has moved on is its new owner's to read.
        storing = (
            asyncio.to_thread(partition.receive, records)
            for place, records in fetch.items()
            if (partition := self._partitions.get(place.partition))
        )
        with self._burst.storing(sum(map(len, fetch.values())), unread):
            await asyncio.gather(*storing)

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
        metrics.MODEL.info({"version": self._serving().version})
        metrics.MODEL_REFUSED.set(self._serving.refused)
        metrics.PARTITIONS.set(len(partitions))
        metrics.LAG.set(sum(p.lag for p in partitions))
        metrics.BACKLOG.set(sum(p.backlog.size for p in partitions))
        metrics.OLDEST_UNSCORED.set((now - oldest).total_seconds())

    async def tend(self) -> None:
        settled_for = time.monotonic() - self._rebalanced_at
        if self._assigned.is_set():
            await asyncio.to_thread(self._drop_unowned, set(self._partitions), settled_for)
            await asyncio.to_thread(self._check_topics)
        elif settled_for > max(_JOIN_SECONDS, self._settings.stall_seconds):
            # After a fatal group error, Faust stays up and never joins again.
            raise WatershedError("This worker can't join its consumer group. Start it again.")

    def _drop_unowned(self, owned: set[int], settled_for: float) -> None:
        """An erasure reaches only the files of a partition's owner."""
        caches.sweep(self._settings.folder.caches, owned)
        if settled_for > ABANDONED_SECONDS:
            for number in set(range(self._layout.partitions)) - owned:
                unpublish_if_abandoned(self._settings.folder, number)

    def _check_topics(self) -> None:
        """A posts topic that is made again starts at offset 0, which would pass for stored."""
        with suppress(BrokerError):
            if ensure_topics(self._settings) != self._layout:
                raise WatershedError("A topic was deleted and made again. Start this worker again.")
