"""Consent, erasure and retention, on the monitor itself."""

import copy
import time
from datetime import UTC, datetime, timedelta

import pytest

from storage import views
from storage.rows import AUTHORED, User
from tests.outside import files_holding
from tests.posts import CALM, SEVERE, START, diary, post

FORGET = {"type": "forget", "user_id": "a"}


def profile(day=None, **fields):
    timestamp = None if day is None else (START + timedelta(days=day)).isoformat()
    return {"type": "profile", "user_id": "a", "timestamp": timestamp, **fields}


@pytest.mark.parametrize(
    ("decisions", "monitored"),
    [
        ([(None, False)], False),
        ([(None, False), (None, True)], False),
        ([(1, False), (None, True)], False),
        ([(2, False), (1, True)], False),
        ([(1, True), (1, False), (1, True)], False),
        ([(1, False), (99_999, True)], False),
        ([(99_999, True), (1, False)], False),
        ([(2, True), (None, False), (2, True)], False),
        ([(1, False), (2, True)], True),
        ([(2, True), (1, False)], True),
    ],
)
def test_the_latest_decision_wins_and_doubt_favours_withdrawal(bench, decisions, monitored):
    bench.play(*(profile(day, monitoring=allowed) for day, allowed in decisions))
    assert bool(bench.play(post("a", 0, SEVERE))) == monitored
    assert len(bench.sql("FROM posts")) == monitored


def test_withdrawal_cancels_scoring_but_not_a_take_down(bench):
    delete = {"type": "delete", "user_id": "a", "post_id": "1"}
    assert bench.play(*diary("a", [SEVERE] * 2), profile(monitoring=False), delete) == []
    assert bench.sql("SELECT post_id, not_assessed FROM scores") == [("0", "consent_withdrawn")]
    assert bench.sql("SELECT monitoring FROM users") == [(False,)]


def test_opt_in_stores_nothing_of_those_who_have_not_said_yes(make_bench):
    bench = make_bench(consent="opt-in")
    stranger = "never-asked"
    bench.play(post(stranger, 0, SEVERE), profile(age=30) | {"user_id": stranger})
    assert bench.play(profile(monitoring=True), post("a", 0, SEVERE)) == [("0", "severe")]
    bench.restart()
    assert files_holding(bench.settings.data, stranger) == []


def test_a_refusal_of_training_is_published_and_outlives_erasure(bench):
    bench.play(profile(training=False), post("a", 0), post("b", 0), sent_at=START)
    query = "SELECT user_id, monitoring, training FROM users ORDER BY ALL"
    assert bench.sql(query) == [("a", True, False), ("b", True, True)]
    bench.play(FORGET, sent_at=START)
    bench.play(profile(1, monitoring=True))
    assert bench.sql(query)[0] == ("a", True, False)


def test_the_latest_profile_is_kept_and_is_published_only_for_training(bench):
    bench.play(profile(2, region="Northland", age=31), profile(1, region="Southland"))
    [user] = bench.store.rows(User)
    assert (user.region, user.age) == ("Northland", 31)
    assert not any("Northland" in str(bench.sql(f"FROM {view.name}")) for view in views.VIEWS)
    bench.play(profile(3, training=False))
    bench.restart()
    assert files_holding(bench.settings.folder.published, "Northland") == []


def test_erasure_reaches_every_file_and_survives_a_replay(bench):
    user, marker = "person-to-forget", "zebra-umbrella-42"
    events = [
        *diary(user, [f"{CALM} {marker}", f"{SEVERE} {marker}"]),
        {"type": "label", "user_id": user, "user_severity": "severe"},
        profile(0, monitoring=True, region=marker) | {"user_id": user},
        post("b", 0, SEVERE),
    ]
    bench.play(*events)
    bench.restart()
    assert {p.suffix for p in files_holding(bench.settings.data, marker)} == {".duckdb", ".parquet"}

    bench.play(post(user, "unscored", marker), {"type": "forget", "user_id": user})
    assert bench.play(*events) == []
    assert bench.sql("SELECT user_id FROM alerts") == [("b",)]
    assert files_holding(bench.settings.data, marker) == []
    assert files_holding(bench.settings.data, user) == []


def test_new_consent_after_erasure_admits_only_new_posts(bench):
    old = post("a", "old", SEVERE, day=1)
    bench.play(old, FORGET, sent_at=START + timedelta(days=2))
    new = post("a", "new", SEVERE, day=4)
    assert bench.play(profile(3, monitoring=True), old, new) == [("new", "severe")]


def test_erasure_during_encoding_cancels_the_score(make_bench, model):
    def encode(texts):
        bench.ingest(FORGET)
        return model.encode(texts)

    encode.version = model.encode.version
    interrupted = copy.copy(model)
    interrupted.encode = encode
    bench = make_bench(interrupted)
    assert bench.play(post("a", 0, SEVERE)) == []
    assert not any(bench.store.rows(kind) for kind in (User, *AUTHORED))


def test_retention_counts_from_arrival_and_spares_the_unscored(make_bench):
    bench = make_bench(retention_days=2 / 86_400)
    bench.play(post("gone-soon", 0, SEVERE, day=-3000), profile(monitoring=False), {"text": "?"})
    bench.monitor.tend()
    assert bench.sql("SELECT user_id FROM posts") == [("gone-soon",)]
    bench.ingest(post("waiting", 0) | {"timestamp": datetime.now(UTC).isoformat()})
    time.sleep(2.1)
    bench.monitor.tend()
    assert bench.sql("SELECT user_id FROM posts") == [("waiting",)]

    for _ in range(3):
        bench.drain()
        bench.monitor.tend()
    assert bench.sql("SELECT 1 FROM scores UNION SELECT 1 FROM dead_letters") == []
    assert files_holding(bench.settings.data, "gone-soon") == []
    assert bench.play(post("a", 0, SEVERE)) == []
