import itertools
import os
import threading
from datetime import UTC, datetime

import duckdb
import pyarrow as pa
import pytest
from pyarrow import parquet

from storage import views
from storage.changes import Changes
from storage.errors import WatershedError
from storage.folder import EMBEDDED, DataFolder
from storage.publisher import Publisher, unpublish_if_abandoned
from storage.rows import Ledger, Post
from storage.store import Store
from tests.posts import post


def posts(ids, text="hello"):
    changes, now = Changes(), datetime.now(UTC)
    for n in ids:
        changes.put(Post(id=n, author=0, user_id="a", post_id=str(n), arrived_at=now, text=text))
    return changes


@pytest.fixture
def folder(tmp_path):
    folder = DataFolder(tmp_path / "it's [odd] *=1")
    folder.claim(EMBEDDED)
    return folder


def test_rows_come_back_as_they_went_in(folder):
    changes = posts([1], "nul \x00 and '; DROP TABLE posts; --")
    changes.put(Ledger(next_ids={"posts": 2}))
    store = Store(folder.store)
    store.apply(changes, state_offset=9)
    store.apply(changes, state_offset=9)
    store.close()
    store = Store(folder.store)
    assert store.rows(Post) == changes.written(Post)
    assert ([store.ledger()], store.state_offset()) == (changes.written(Ledger), 9)


@pytest.mark.parametrize("deleted", [False, True])
def test_a_store_keeps_its_rows_when_it_is_reopened(folder, deleted):
    store = Store(folder.store)
    store.apply(posts([1, 2]))
    if deleted:
        for file in folder.store.glob("timelines.*"):
            file.unlink()
    store.reopen()
    store.apply(posts([2], "edited"))
    assert [row.text for row in store.rows(Post, "ORDER BY id")] == ["hello", "edited"]


def test_a_newer_schema_is_refused(folder):
    Store(folder.store).close()
    with duckdb.connect(folder.store / "timelines.duckdb") as db:
        db.execute("UPDATE meta SET schema_version = 2")
    with pytest.raises(WatershedError, match="schema version 2"):
        Store(folder.store)


def test_a_store_has_one_writer_and_a_folder_one_owner(folder):
    first = Store(folder.store)
    with pytest.raises(WatershedError, match="Another Watershed"):
        Store(folder.store)
    first.close()
    with pytest.raises(WatershedError, match="holds the data of `watershed run`"):
        folder.claim("a worker")


def test_scrubbing_removes_erased_bytes(folder):
    store = Store(folder.store)
    store.apply(posts(range(1, 500)))
    store.apply(posts([0], "ERASE-THIS"))
    store.query("CHECKPOINT")
    removal = Changes()
    removal.remove(Post, 0)
    store.apply(removal)
    store.close()
    assert b"ERASE-THIS" in (folder.store / "timelines.duckdb").read_bytes()

    store = Store(folder.store)  # The need to scrub outlives the process that erased.
    assert (store.scrub(), store.scrub()) == (True, False)
    assert len(store.rows(Post)) == 499
    assert not any(b"ERASE-THIS" in path.read_bytes() for path in folder.store.iterdir())


def test_readers_see_each_row_once_while_it_is_republished(folder):
    store = Store(folder.store)
    publisher = Publisher(store, folder, 0, Ledger())
    ids = range(views.SEGMENT_ROWS - 500, views.SEGMENT_ROWS + 500)

    def write(text):
        changes = posts(ids, text)
        store.apply(changes)
        publisher.note(changes)
        publisher.publish()

    write("first")
    writer = threading.Thread(target=lambda: [write(f"edit {n}" * n) for n in range(1, 40)])
    writer.start()
    counts = set()
    while writer.is_alive():
        with views.connect(folder) as db:
            counts.update(
                db.sql("SELECT count(text), count(DISTINCT post_id) FROM posts").fetchall()
            )
    assert counts == {(1000, 1000)}


def test_a_former_owner_cannot_publish(folder):
    stale_store = Store(folder.caches / "0-old")
    stale = Publisher(stale_store, folder, 0, Ledger())
    Publisher(Store(folder.caches / "0-new"), folder, 0, Ledger())
    changes = posts([0])
    stale_store.apply(changes)
    stale.note(changes)
    with pytest.raises(WatershedError, match="taken over"):
        stale.publish()
    with views.connect(folder) as db:
        assert db.sql("FROM posts").fetchall() == []


def test_files_that_nobody_keeps_current_are_unpublished(folder):
    for partition in range(3):
        Publisher(Store(folder.caches / f"{partition}-x"), folder, partition, Ledger())
    os.utime(next(folder.published.glob(".drafts-1-*")), (0, 0))
    for partition in (1, 2):
        unpublish_if_abandoned(folder, partition)
    assert {file.name[0] for file in folder.published.glob("*/*-*.parquet")} == {"0", "2"}


def test_thousands_of_the_longest_posts_can_be_stored_published_and_scrubbed(folder):
    store = Store(folder.store)
    for first in range(0, 2400, 400):
        changes = posts(range(first, first + 400))
        for row in changes.written(Post):
            row.text = os.urandom(50_000).hex()
        store.apply(changes)
    Publisher(store, folder, 0, Ledger())
    removal = Changes()
    removal.remove(Post, 0)
    store.apply(removal)
    assert store.scrub()
    assert store.query("SELECT sum(length(text)) FROM posts") == [(2399 * 100_000,)]


def test_a_query_is_whole_while_its_files_are_replaced(bench):
    bench.play(post("a", 0))
    bench.restart()
    folder, stop = bench.settings.folder, threading.Event()

    def publish():
        for rows in itertools.cycle((1000, 2500, 4000)):
            table = pa.table({"rows": [rows] * rows, "text": list(map(str, range(rows)))})
            parquet.write_table(table, draft := folder.published / "draft")
            draft.replace(folder.published / "posts" / "0-0.parquet")
            ready.set()
            if stop.is_set():
                break

    ready = threading.Event()
    (thread := threading.Thread(target=publish)).start()
    try:
        ready.wait()
        for _ in range(20):
            with views.connect(folder) as db:
                answers = {
                    db.sql("SELECT count(text), max(rows) FROM posts").fetchall()[0]
                    for _ in range(10)
                }
            [(count, rows)] = answers
            assert count == rows
    finally:
        stop.set()
        thread.join()
