"""The topics: their names, their creation, and the checks that they are fit for use."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from kafka import KafkaAdminClient
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.errors import CoordinatorNotAvailableError, TopicAlreadyExistsError

from storage.errors import WatershedError
from streams.kafka.clients import MAX_MESSAGE_BYTES, admin_client
from streams.settings import Settings

_HOUR_MS = 3_600_000
_TOMBSTONE_MS = 48 * _HOUR_MS


@dataclass(frozen=True)
class Topics:
    prefix: str

    @property
    def posts(self) -> str:
        return f"{self.prefix}.posts"

    @property
    def state(self) -> str:
        return f"{self.prefix}.state"

    @property
    def dead_letters(self) -> str:
        return f"{self.prefix}.dead-letters"

    def alerts(self, kind: str) -> str:
        return f"{self.prefix}.alerts.{kind}"

    @property
    def expiring(self) -> list[str]:
        return [self.posts, self.alerts("change"), self.alerts("severity"), self.dead_letters]


@dataclass(frozen=True)
class Layout:
    """The topics as they exist. A topic that is deleted and made again has a new id."""

    topics: Topics
    partitions: int
    posts_id: str
    state_id: str
    configs: dict[str, dict[str, str]] = field(compare=False)

    @property
    def tombstone_life(self) -> timedelta:
        return timedelta(milliseconds=int(self.configs[self.topics.state]["delete.retention.ms"]))

    @property
    def owner(self) -> str:
        """Who a data folder belongs to, once a worker has used it."""
        return f"the workers of {self.topics.state} (topic id {self.state_id})"


def ensure_topics(settings: Settings) -> Layout:
    """Create the topics that are missing, and refuse those that would lose data."""
    topics = Topics(settings.prefix)
    with admin_client(settings) as admin:
        _create_missing(admin, topics, settings)
        described = {t["name"]: t for t in admin.describe_topics([topics.posts, topics.state])}
        configs = _configs(admin, [*topics.expiring, topics.state])
    posts, state = described[topics.posts], described[topics.state]
    if len(posts["partitions"]) != len(state["partitions"]):
        raise WatershedError(
            f"{topics.posts} has {len(posts['partitions'])} partitions and {topics.state} has "
            f"{len(state['partitions'])}, so people's posts would miss their timelines. Make "
            f"{topics.posts} again with {len(state['partitions'])}, or use a new WATERSHED_PREFIX."
        )
    for name, needed in ((topics.state, "compact"), (topics.posts, "delete")):
        if (policy := configs[name]["cleanup.policy"]) != needed:
            raise WatershedError(
                f"{name} has cleanup.policy={policy}, which loses posts. Set it to {needed}."
            )
    if int(configs[topics.state]["max.message.bytes"]) < MAX_MESSAGE_BYTES:
        raise WatershedError(
            f"{topics.state} would refuse the longest posts. Set its max.message.bytes to "
            f"{MAX_MESSAGE_BYTES}."
        )
    return Layout(
        topics, len(posts["partitions"]), str(posts["topic_id"]), str(state["topic_id"]), configs
    )


def _create_missing(admin: KafkaAdminClient, topics: Topics, settings: Settings) -> None:
    retention_ms = int(settings.topic_retention_days * 24 * _HOUR_MS)
    # Kafka drops whole segments, so they must be short beside the retention.
    expiring = {"retention.ms": retention_ms, "segment.ms": max(1000, retention_ms // 7)}
    wanted: dict[str, dict[str, Any]] = dict.fromkeys(topics.expiring, expiring)
    wanted |= {
        # The broker's clock: a producer that stamps an old post with its date would see it expire.
        topics.posts: expiring | {"message.timestamp.type": "LogAppendTime"},
        topics.state: {
            "cleanup.policy": "compact",
            "max.compaction.lag.ms": int(settings.compaction_hours * _HOUR_MS),
            "delete.retention.ms": _TOMBSTONE_MS,
        },
    }
    existing = set(admin.list_topics())
    if wanted.keys() <= existing:
        return
    partitions = settings.partitions
    for name in {topics.posts, topics.state} & existing:
        partitions = len(admin.describe_topics([name])[0]["partitions"])
    replicas = min(3, len(admin.describe_cluster()["brokers"]))
    common = {
        "cleanup.policy": "delete",
        "max.message.bytes": MAX_MESSAGE_BYTES,
        "min.insync.replicas": max(1, replicas - 1),
    }
    for name in sorted(wanted.keys() - existing):
        configs = {key: str(value) for key, value in (common | wanted[name]).items()}
        topic = {"num_partitions": partitions, "replication_factor": replicas, "configs": configs}
        with suppress(TopicAlreadyExistsError):  # Another worker got there first.
            admin.create_topics({name: topic})
    admin.wait_for_topics(list(wanted))
    # A new cluster has no group coordinator until asked for one, which Faust logs as an error.
    with suppress(CoordinatorNotAvailableError):
        admin.describe_groups([settings.prefix])


def _configs(admin: KafkaAdminClient, names: list[str]) -> dict[str, dict[str, str]]:
    resources = [ConfigResource(ConfigResourceType.TOPIC, name) for name in names]
    described = admin.describe_configs(resources, config_filter="all")["topic"]
    return {name: {key: c["value"] for key, c in described[name].items()} for name in names}
