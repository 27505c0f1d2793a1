import json
from datetime import UTC, datetime

import pytest

from storage.events import Rejection, read_event, read_json
from tests.posts import post

SECRET = "my private words"


def read(payload):
    return read_event(read_json(json.dumps(payload) if isinstance(payload, dict) else payload))


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        (b"", "empty"),
        (b'{"text": "my private words', "not valid JSON"),
        (b'{"text": "\xff my private words"}', "not UTF-8"),
        (b"[" * 100_000, "nesting"),
        (b'["my private words"]', "not an object"),
        ({"type": SECRET}, "type: should be one of"),
        ({"text": SECRET}, "user_id: Field required"),
        (post("a", 1) | {"timestamp": SECRET}, "timestamp:"),
        (post("a", 1) | {"timestamp": "20260301"}, "from 1980"),
        (post("a", 1) | {"timestamp": "9999-12-31T23:59:59-05:00"}, "to 9998"),
        (post("a", 1) | {"text": [SECRET]}, "text:"),
        (post(True, 1), "user_id:"),
        (post(" ", 1), "user_id:"),
        (post("a" * 257, 1), "at most 256"),
        (post("a", 1, "x" * 100_001), "limit is 100,000"),
        (post("a", 1, extra=SECRET * 70_000), "limit is 1,000,000"),
        ({"type": "label", "user_id": "a", "severity": "low"}, "needs post_id"),
        ({"type": "label", "user_id": "a", "user_severity": SECRET}, "user_severity:"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_rejection_names_the_cause_and_not_the_payload(payload, cause):
    rejection = read(payload)
    assert isinstance(rejection, Rejection)
    assert cause in rejection.cause
    assert "private" not in rejection.cause


@pytest.mark.parametrize(
    "timestamp",
    ["2026-03-01T00:00:00Z", "2026-03-01 01:00:00+01:00", "2026-03-01", 1772323200, 1772323200000],
)
def test_timestamps_end_up_in_utc(timestamp):
    assert read(post("a", 1) | {"timestamp": timestamp}).timestamp == datetime(
        2026, 3, 1, tzinfo=UTC
    )


def test_numbers_are_ids_and_unknown_fields_are_ignored():
    event = read(post(7, 1, likes=3) | {"post_id": 12.0})
    assert (event.user_id, event.post_id) == ("7", "12")


def test_a_long_post_or_half_an_emoji_is_kept():
    assert len(read(post("a", 1, "é" * 100_000)).text) == 100_000
    assert read(post("a", 1, "cut \ud83d")).text == "cut ?"


def test_an_impossible_age_does_not_void_a_withdrawal():
    event = read({"type": "profile", "user_id": "a", "age": 960, "monitoring": False})
    assert (event.age, event.monitoring) == (None, False)
