import json
import threading
from datetime import UTC, datetime, timedelta

import pytest

from storage import snapshots
from storage.errors import WatershedError
from tests.outside import files_holding
from tests.posts import CALM, SAD, community, diary, post


def taken(bench):
    bench.restart()
    snapshots.take(bench.settings.folder)
    return snapshots.listed(bench.settings.folder)[-1]


def profile(user, **fields):
    return {"type": "profile", "user_id": user, **fields}


def test_a_snapshot_holds_only_the_willing_and_says_what_it_holds(bench):
    bench.play(*diary("ana", [CALM, SAD]), profile("ana", gender="female", age=31))
    bench.play({"type": "label", "user_id": "ana", "post_id": "1", "change": "switch"})
    bench.play(post("no-training", 0), profile("no-training", training=False, region="north"))
    bench.play(post("no-monitoring", 0), profile("no-monitoring", monitoring=False))
    snapshot = taken(bench)

    manifest = json.loads((snapshot.path / "manifest.json").read_bytes())
    once, twice = ("users", "profiles", "labels"), ("posts", "scores", "features")
    assert manifest["rows"] == dict.fromkeys(once, 1) | dict.fromkeys(twice, 2)
    assert not files_holding(snapshot.path, "no-")
    assert not any(path.stat().st_mode & 0o277 for path in snapshot.path.iterdir())
    with snapshot.connect() as db:
        assert db.sql("SELECT gender, age FROM profiles").fetchall() == [("female", 31)]


@pytest.mark.parametrize(
    "events",
    [
        [{"type": "forget", "user_id": "ben"}],
        [profile("ben", training=False)],
        [profile("ben", monitoring=False)],
    ],
)
def test_a_withdrawal_deletes_the_snapshots_that_hold_the_person(bench, events):
    bench.play(post("ana", 0))
    without = taken(bench)
    bench.play(post("ben", 0, "Ben's own words about the allotment."))
    taken(bench)
    bench.play(*events)
    bench.restart()
    assert snapshots.listed(bench.settings.folder) == [without]
    assert not files_holding(bench.settings.folder.snapshots, "allotment")


def test_consenting_again_at_once_does_not_save_a_snapshot(bench):
    bench.play(post("ben", 0))
    taken(bench)
    soon = (datetime.now(UTC) + timedelta(minutes=1)).isoformat()
    bench.play(
        {"type": "forget", "user_id": "ben"}, profile("ben", monitoring=True, timestamp=soon)
    )
    assert bench.sql("SELECT user_id, monitoring FROM users") == [("ben", True)]
    assert snapshots.listed(bench.settings.folder) == []


def test_an_erasure_during_a_snapshot_makes_it_start_again(bench, monkeypatch):
    bench.play(post("ana", 0), post("ben", 0, "Ben's own words about the allotment."))
    bench.restart()
    pin, pins = snapshots._pin, []

    def pin_and_forget(*arguments):
        pins.append(pin(*arguments))
        if len(pins) == 1:
            bench.play({"type": "forget", "user_id": "ben"})
            bench.restart()
        return pins[-1]

    monkeypatch.setattr(snapshots, "_pin", pin_and_forget)
    assert snapshots.take(bench.settings.folder).rows["posts"] == 1
    assert not files_holding(bench.settings.folder.root, "allotment")


def test_snapshots_beside_a_running_monitor_are_consistent(bench):
    stop = threading.Event()

    def monitor():
        for first in range(0, 100_000, 3):
            if stop.is_set():
                break
            bench.play(*community(3, users=500, seed=first, first=first))
            bench.monitor._publisher.publish()

    (thread := threading.Thread(target=monitor)).start()
    try:
        counts = [snapshots.take(bench.settings.folder).rows for _ in range(25)]
    finally:
        stop.set()
        thread.join()
    assert all(rows["posts"] == rows["scores"] == rows["features"] for rows in counts)
    assert len({rows["posts"] for rows in counts}) > 5


def test_old_snapshots_are_pruned(bench):
    bench.play(post("ana", 0))
    made, folder = [taken(bench) for _ in range(3)], bench.settings.folder
    snapshots.prune(folder, kept=2, days=7)
    assert snapshots.listed(folder) == made[1:]
    made[1].path.rename(folder.snapshots / "20200101T000000.000000Z")
    bench.restart()
    bench.monitor.tend()
    assert snapshots.listed(folder) == made[2:]


def test_a_snapshot_that_was_cut_short_is_refused(bench):
    bench.play(post("ana", 0))
    file = (snapshot := taken(bench)).file("labels")
    file.unlink()
    file.write_bytes(b"PAR1")
    with pytest.raises(WatershedError, match="differs from its manifest"):
        snapshot.connect()
