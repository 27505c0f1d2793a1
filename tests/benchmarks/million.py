"""A data folder of a million posts by 10,000 people, each of whom has an urgent case.

The monitor scores 10,000 posts. Those rows are then copied, so that no file holds one twice and
each person's posts are spread over all the files.
"""

import random
from contextlib import closing

import numpy as np

from models.model import Model
from storage.changes import Changes
from storage.rows import Label, Post, RaisedAlert, Score, User, Vectors
from tests.conftest import Bench
from tests.posts import SEVERE, labelled, with_verdicts, written

USERS = POSTS = 100


def build(folder, copies=100, labelled_copies=5):
    rng, padding = random.Random(0), [row["text"] for row in written("everyday")]
    noise = np.random.default_rng(0).normal
    rows = sorted(labelled(USERS, POSTS), key=lambda row: int(row["post_id"]))
    for row in rows:
        row["severity"] = "severe" if row["post_id"] == "50" else "low"
        row["text"] = SEVERE if row["post_id"] == "50" else row["text"]
    with closing(Bench(folder, Model.load(device="cpu"))) as bench:
        bench.play(*with_verdicts(rows, "change", "severity"))
        with bench.monitor.transaction() as changes:
            for post in bench.store.rows(Post):  # As long as a forum's.
                post.text = " ".join([post.text, *rng.sample(padding, 3)])
                changes.put(post)
            for row in bench.store.rows(Vectors):  # Texts repeat here, and would compress too well.
                vectors = np.frombuffer(row.vectors, np.float16)
                row.vectors = (vectors + noise(0, 0.01, vectors.shape)).astype(np.float16).tobytes()
                changes.put(row)
        _copy(bench, copies, labelled_copies)


def _copy(bench, copies, labelled_copies):
    store, people = bench.store, USERS * copies
    turn = f"((id // {USERS} + copy) % {POSTS})"
    number = f"{turn} * {people} + copy * {USERS} + id % {USERS} AS id"
    author, name = f"author + copy * {USERS} AS author", "user_id || '-' || copy AS user_id"
    time = f"TIMESTAMPTZ '2026-03-01' + to_days({turn}::INT) AS timestamp"
    counted = f"id * {copies} + copy AS id, {author}, {name}"
    ledger = Changes(bench.monitor.ledger)
    for kind, columns in {
        User: f"id + copy * {USERS} AS id, {name}",
        Post: f"{number}, {author}, {name}, {time}",
        Score: f"{number}, {author}, {name}, {time}",
        Vectors: f"{number}, {author}",
        RaisedAlert: counted,
        Label: counted,
    }.items():
        times = labelled_copies if kind is Label else copies
        store.query(f"""
            CREATE OR REPLACE TABLE {kind.table} AS SELECT * EXCLUDE (copy) REPLACE ({columns})
            FROM {kind.table}, range({times}) copies (copy) ORDER BY id
        """)
        [(ledger.ledger.next_ids[kind.table],)] = store.query(
            f"SELECT max(id) + 1 FROM {kind.table}"
        )
    ledger.ledger.commits += 1
    ledger.put(ledger.ledger)
    store.apply(ledger)
    store.close()
    bench.open()
