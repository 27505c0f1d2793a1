"""What version 1 stored must open in every later release. Never write these samples again."""

import gzip
import json
from pathlib import Path

import pytest

from storage.rows import TABLES
from streams.kafka.records import Record, changes_of
from tests.posts import CALM, SEVERE, post

SAMPLES = Path(__file__).with_name("version_1")


def from_duckdb(bench):
    bench.close()
    content = gzip.decompress((SAMPLES / "timelines.duckdb.gz").read_bytes())
    (bench.settings.folder.store / "timelines.duckdb").write_bytes(content)
    bench.open()


def from_state_topic(bench):
    rows = json.loads((SAMPLES / "state.json").read_text())
    records = [
        Record(0, key.encode(), json.dumps(row).encode(), 0, [("format", b"1")])
        for key, row in rows.items()
    ]
    bench.store.apply(changes_of(records))
    bench.restart()


@pytest.mark.parametrize("restore", [from_duckdb, from_state_topic])
def test_version_1_opens_whole_and_carries_on(bench, restore):
    restore(bench)
    assert all(bench.store.rows(kind) for kind in TABLES.values())
    assert bench.sql("SELECT post_id, text FROM posts ORDER BY 1") == [("0", SEVERE), ("1", CALM)]
    assert bench.sql("SELECT post_id, label FROM alerts") == [("0", "severe")]

    alerts = bench.play(post("a", 0, SEVERE), post("erased", 0, SEVERE), post("a", 2, SEVERE, 2))
    assert [alert for alert in alerts if alert[1] == "severe"] == [("2", "severe")]
    assert bench.sql("SELECT post_id, severity FROM scores ORDER BY 1") == [
        (post_id, "severe") for post_id in "012"
    ]
