"""What ``/metrics`` reports. No label ever holds an id or text."""

from collections.abc import Sequence
from datetime import UTC, datetime

from prometheus_client import Counter, Gauge, Histogram, Info

from storage.changes import Changes
from storage.rows import RaisedAlert, StoredDeadLetter, Task

HEALTHY = Gauge("watershed_healthy", "1 while /healthz answers 200.")
MODEL = Info("watershed_model", "The model that scores.")
MODEL_REFUSED = Gauge("watershed_model_refused", "1 while the promoted model can't be loaded.")
PARTITIONS = Gauge("watershed_partitions", "Partitions that this worker owns.")
LAG = Gauge("watershed_lag_events", "Events in Kafka that are not yet stored.")
BACKLOG = Gauge("watershed_backlog_events", "Stored events that are not yet scored.")
OLDEST_UNSCORED = Gauge("watershed_oldest_unscored_seconds", "Age of the oldest in the backlog.")
EXPIRED_EVENTS = Counter("watershed_expired_events", "Offsets that Kafka dropped unread.")
_ALERTS = Counter("watershed_alerts", "Alerts sent.", ["kind"])
_DEAD_LETTERS = Counter("watershed_dead_letters", "Events that could not be read or scored.")
_LATENCY = Histogram(
    "watershed_score_latency_seconds",
    "From storing an event to committing its score and alerts.",
    buckets=(0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800),
)
_ALERTS_BY_KIND = {kind: _ALERTS.labels(kind) for kind in ("change", "severity")}


def count_sent(changes: Changes) -> None:
    for alert in changes.written(RaisedAlert):
        _ALERTS_BY_KIND[alert.kind].inc()
    _DEAD_LETTERS.inc(len(changes.written(StoredDeadLetter)))


def time_scored(tasks: Sequence[Task]) -> None:
    now = datetime.now(UTC)
    for task in tasks:
        _LATENCY.observe((now - task.arrived_at).total_seconds())
