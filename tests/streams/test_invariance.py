"""However a stream is batched, repeated or interrupted, it gives the same rows and alerts."""

import tempfile
from contextlib import closing
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from storage import views
from storage.cache import Cache
from storage.store import Store
from tests.conftest import Bench
from tests.outside import VIEWS
from tests.posts import CALM, HAPPY, MODERATE, SAD, SEVERE, post

users, post_ids = st.sampled_from("ab"), st.integers(0, 14).map(str)
posts = st.builds(
    post,
    users,
    post_ids,
    st.sampled_from([CALM, HAPPY, HAPPY, SAD, SAD, MODERATE, SEVERE, ""]),
    st.sampled_from([*range(12), 0.5, 90, 40_000]),
    edited_at=st.sampled_from([None, None, None, "2026-04-01", "2026-04-02"]),
)
deletes = st.fixed_dictionaries({"type": st.just("delete"), "user_id": users, "post_id": post_ids})
streams = st.lists(st.one_of(posts, posts, posts, posts, deletes), min_size=15, max_size=40)


def outcome(bench):
    bench.drain()
    bench.restart()
    with views.connect(bench.settings.folder) as db:
        rows = {view: db.sql(f"FROM {view} ORDER BY ALL").fetchall() for view in VIEWS}
    # Triage may put one person before another, and never changes one person's order.
    return rows, [alert.to_json() for alert in sorted(bench.alerts, key=lambda a: a.user_id)]


@settings(
    max_examples=25,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(events=streams, tick=st.integers(1, 9), rng=st.randoms(use_true_random=False))
def test_any_batching_duplication_and_restart_give_the_same_result(model, events, tick, rng):
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Bench(Path(folder, "whole"), model, window_posts=6)) as whole,
        closing(
            Bench(
                Path(folder, "pieces"),
                model,
                window_posts=6,
                tick_posts=tick,
                alone=rng.random() < 0.5,
                store=rng.choice([Store, Cache]),
            )
        ) as pieces,
    ):
        whole.ingest(*events)
        done = 0
        while done < len(events):
            batch = events[done : done + rng.randint(1, 8)]
            done += len(batch)
            pieces.ingest(*batch, *rng.choices(events[:done], k=rng.randint(0, 3)))
            for _ in range(rng.randint(0, 2)):
                pieces.monitor.score()
            if rng.random() < 0.25:
                pieces.restart()
            elif rng.random() < 0.25:
                pieces.store.reopen()
        rows, alerts = outcome(whole)
        assert outcome(pieces) == (rows, alerts)
        assert len({row[0] for row in rows["alerts"]}) == len(alerts)
