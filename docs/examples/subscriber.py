"""Prints each alert once, and carries on where it stopped when it is started again."""

import json
import os

from kafka import KafkaConsumer

prefix = os.environ.get("WATERSHED_PREFIX", "watershed")
consumer = KafkaConsumer(
    f"{prefix}.alerts.change",
    f"{prefix}.alerts.severity",
    bootstrap_servers=os.environ.get("WATERSHED_BROKER", "127.0.0.1:9092"),
    group_id=f"{prefix}-responders",
    isolation_level="read_committed",  # Or a worker's crash may repeat an alert.
    auto_offset_reset="earliest",  # Or the alerts from before the first start are skipped.
    enable_auto_commit=False,
)
for record in consumer:
    alert = json.loads(record.value)
    print(alert["kind"], alert["label"], alert["user_id"], alert["post_id"], flush=True)
    consumer.commit()  # Only once the alert is in someone's hands.
