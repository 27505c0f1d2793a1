from dataclasses import replace

import numpy as np

from models.bundle import Bundle
from models.triage import fit_triage, suspicion
from tests.outside import files_holding
from tests.posts import CALM, SEVERE, community, diary, post, written


def everyday(count):
    texts = [row["text"] for row in written("errands")]
    return [post(f"user-{n % 50}", n, texts[n % len(texts)], n / 50) for n in range(count)]


def test_someone_in_crisis_goes_first_with_their_history_and_the_oldest_still_move(make_bench):
    bench = make_bench(tick_posts=64)
    bench.ingest(*everyday(1000), *diary("ana", [CALM] * 20 + [SEVERE]))
    scored = bench.monitor.score()
    assert [task.post_id for task in scored if task.id >= 1000] == [str(n) for n in range(21)]
    assert scored[0].id == 0
    assert ("ana", "severe") in {(alert.user_id, alert.label) for alert in bench.alerts}


def test_a_stream_of_crises_starves_nobody(make_bench):
    bench = make_bench(tick_posts=16)
    bench.ingest(*everyday(20))
    for tick in range(10):
        bench.ingest(*(post(f"crisis-{tick}-{n}", 0, SEVERE) for n in range(30)))
        bench.monitor.score()
    assert bench.sql("SELECT count(*) FROM scores WHERE user_id LIKE 'user-%'") == [(20,)]


def test_triage_changes_the_order_and_nothing_else(make_bench):
    events = list(community(600, users=30))
    ordered, triaged = make_bench(tick_posts=1000), make_bench(tick_posts=32)
    first, second = ordered.play(*events), triaged.play(*events)
    assert first != second
    for view in ("alerts", "scores", "users"):
        assert ordered.sql(f"FROM {view} ORDER BY ALL") == triaged.sql(f"FROM {view} ORDER BY ALL")


def test_it_learns_a_communitys_words_and_keeps_none(model, tmp_path):
    texts = [f"{row['text']} {'zorblat' * (n % 2)}" for n, row in enumerate(written("errands"))]
    weights = fit_triage(texts, [n % 2 for n in range(len(texts))], seed=0)
    buried = f"{CALM} " * 40 + "zorblat"
    assert (suspicion(weights, [buried, CALM, ""]) > 0).tolist() == [True, False, False]
    replace(model.bundle, triage=weights).save(tmp_path / "model")
    assert not files_holding(tmp_path / "model", "zorblat")
    assert np.array_equal(Bundle.load(tmp_path / "model").triage["hashes"], weights["hashes"])


def test_someone_erased_while_their_next_tick_is_encoded_stays_erased(make_bench):
    bench = make_bench(tick_posts=1, alone=True)
    bench.ingest(post("ana", 0, CALM))
    bench.ingest(post("ben", 0, CALM), post("ben", 1, CALM))
    bench.monitor.score()
    bench.play({"type": "forget", "user_id": "ben"})
    assert bench.sql("SELECT user_id FROM scores") == [("ana",)]


def test_a_withdrawal_during_encoding_cancels_the_alert(make_bench):
    bench = make_bench(tick_posts=1, alone=True)
    bench.ingest(post("ana", 0, SEVERE), post("ana", 1, f"{SEVERE} Again."))
    bench.monitor.score()
    assert bench.play({"type": "profile", "user_id": "ana", "monitoring": False}) == []
    assert bench.sql("SELECT post_id, not_assessed FROM scores ORDER BY 1") == [
        ("0", None),
        ("1", "consent_withdrawn"),
    ]


def test_a_posts_suspicion_owes_nothing_to_its_neighbours(model):
    texts = ["", SEVERE, "?!", f"{CALM} " * 30, "one", f"{SEVERE} {CALM * 9}", ""]
    alone = [suspicion(model.bundle.triage, [text])[0] for text in texts]
    assert np.allclose(suspicion(model.bundle.triage, texts), alone, atol=1e-5)
