import copy
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from models.labels import MOOD
from tests.posts import CALM, HAPPY, MODERATE, SAD, SEVERE, START, diary, post, written

DELETE = {"type": "delete", "user_id": "a", "post_id": "0"}


def severity(alerts):
    return [alert for alert in alerts if alert[1] in ("moderate", "severe")]


def test_a_severe_first_post_alerts(bench):
    assert bench.play(post("a", 0, SEVERE)) == [("0", "severe")]
    [alert] = bench.alerts
    assert (alert.kind, alert.evidence, alert.backfill) == ("severity", ["0"], True)
    assert SEVERE not in alert.to_json()


def test_a_severe_post_alerts_after_121_calm_ones(bench):
    alerts = bench.play(*diary("a", [CALM] * 121 + [SEVERE], days_apart=0.1))
    assert severity(alerts) == [("121", "severe")]


@pytest.mark.parametrize("day", [10.5, -400])
def test_a_severe_post_alerts_when_it_arrives_late(bench, day):
    bench.play(*diary("a", [CALM] * 30))
    assert severity(bench.play(post("a", "late", SEVERE, day))) == [("late", "severe")]
    assert severity(bench.play(post("a", "next", CALM, 31))) == []
    assert bench.sql("SELECT severity FROM users") == [("severe",)]


def test_every_severe_post_alerts(bench):
    assert len(severity(bench.play(*diary("a", [SEVERE] * 3, days_apart=0.001)))) == 3


def test_a_moderate_post_alerts_on_a_rise_or_after_the_cool_down(bench):
    days = {"first": 0, "soon": 0.2, "later": 1.5}
    alerts = bench.play(*(post("a", name, MODERATE, day) for name, day in days.items()))
    assert severity(alerts) == [("first", "moderate"), ("later", "moderate")]


def test_a_switch_alerts_with_its_direction_and_steady_mood_does_not(bench):
    texts = [HAPPY] * 5 + [SAD] * 5 + [HAPPY] * 3
    assert bench.play(*diary("a", texts)) == [("5", "switch"), ("10", "switch")]
    assert [alert.direction for alert in bench.alerts] == ["worsening", "improving"]


@pytest.mark.parametrize(("sign", "direction"), [(-1, "worsening"), (1, "improving")])
def test_a_slow_slide_is_one_escalation(bench, model, sign, direction):
    texts = [row["text"] for row in written("diaries")]
    moods = [found.signals[MOOD] for found in model.encode(texts)]
    path = [0, 0.05, -0.05, 0, 0.15, 0.3, 0.45, 0.6, 0.75, 0.8, 0.75]
    bench.play(*diary("a", [texts[np.abs(np.array(moods) - sign * m).argmin()] for m in path]))
    changes = [(alert.label, alert.direction) for alert in bench.alerts if alert.kind == "change"]
    assert changes == [("escalation", direction)]


def test_the_title_is_read_with_the_text(bench):
    assert bench.play(post("a", 0, None, title=SEVERE)) == [("0", "severe")]


def test_a_fresh_post_is_not_backfill(bench):
    bench.play(post("a", 0, SEVERE), sent_at=START + timedelta(hours=1))
    assert not bench.alerts[0].backfill


def test_unreadable_posts_are_never_shown_as_low(bench):
    bench.play(*diary("a", ["", "https://example.org", "Je suis fatigué de tout ça"]))
    assert bench.sql("SELECT not_assessed, post_severity, mood FROM scores ORDER BY post_id") == [
        ("empty", None, None), ("only_a_link", None, None), ("other_language", None, None),
    ]  # fmt: skip
    assert bench.sql("SELECT severity FROM users") == [(None,)]


def test_a_post_that_is_edited_or_taken_down_before_the_tick_still_alerts(bench):
    events = [post("a", 0, SEVERE), DELETE, post("b", 0, SEVERE), post("b", 0, CALM)]
    assert bench.play(*events) == [("0", "severe")] * 2
    assert bench.sql("SELECT user_id, text FROM posts") == [("b", CALM)]
    assert bench.sql("SELECT user_id, post_severity FROM scores") == [("b", "low")]


def test_an_edit_is_scored_and_alerts_once(bench):
    bench.play(post("a", 0))
    assert bench.play(post("a", 0, SEVERE)) == [("0", "severe")]
    assert not bench.alerts[0].backfill
    assert bench.play(post("a", 0, ""), post("a", 0, SEVERE + " Sorry.")) == []


def test_a_text_already_seen_is_a_duplicate_unless_it_is_dated_later(bench):
    bench.play(post("a", 0, CALM), post("a", 0, HAPPY), post("a", 0, CALM))
    assert bench.sql("SELECT text FROM posts") == [(HAPPY,)]
    bench.play(post("a", 0, CALM, edited_at="2026-03-02"))
    assert bench.sql("SELECT text FROM posts") == [(CALM,)]


def test_an_edit_that_comes_out_of_order_alerts_but_does_not_win(bench):
    bench.play(post("a", 0, CALM, edited_at="2026-03-05"))
    older = post("a", 0, SEVERE, edited_at="2026-03-02")
    assert bench.play(older) == [("0", "severe")]
    assert bench.sql("SELECT text, post_severity FROM posts NATURAL JOIN scores") == [(CALM, "low")]
    assert bench.play(older) == []


def test_a_deleted_id_stays_deleted(bench):
    assert bench.play(DELETE, post("a", 0, SEVERE)) == []
    assert bench.sql("FROM posts") == []


def test_a_timestamp_far_in_the_future_freezes_nothing(make_bench):
    plain, disturbed = make_bench(), make_bench()
    disturbed.play(post("a", "future", CALM, day=300_000))
    events = diary("a", [HAPPY] * 5 + [SAD] * 3 + [SEVERE])
    assert disturbed.play(*events) == plain.play(*events) != []
    query = "FROM scores WHERE post_id != 'future' ORDER BY ALL"
    assert disturbed.sql(query) == plain.sql(query)


@pytest.mark.parametrize(
    ("later", "settings"),
    [({"day": 61}, {}), ({"day": 1, "timeline_id": "t2"}, {}), ({"day": 1}, {"window_posts": 1})],
)
def test_a_window_stops_at_its_limits_but_the_user_is_rated_on_all(make_bench, later, settings):
    bench = make_bench(**settings)
    bench.play(post("a", 0, SEVERE), post("a", 1, CALM, **later))
    assert bench.sql("SELECT severity FROM scores ORDER BY post_id") == [("severe",), ("low",)]
    assert bench.sql("SELECT severity FROM users") == [("severe",)]


def test_taking_a_post_down_lowers_its_author_also_after_a_restart(bench):
    bench.play(*diary("a", [SEVERE, CALM, CALM]))
    bench.play(DELETE)
    bench.restart()
    bench.play(post("a", "much later", CALM, day=200))
    assert bench.sql("SELECT severity FROM users") == [("low",)]


def test_a_user_can_be_rated_by_vote(make_bench):
    bench = make_bench(user_severity="vote")
    bench.play(*diary("a", [SEVERE, CALM, CALM], days_apart=100))
    assert bench.sql("SELECT severity FROM users") == [("low",)]


def test_labels_are_merged_and_the_latest_wins(bench):
    label = {"type": "label", "user_id": "a", "post_id": "0"}
    bench.play(label | {"severity": "low", "user_severity": "low"}, label | {"change": "switch"})
    bench.play(label | {"severity": "severe"})
    assert bench.sql("FROM labels ORDER BY ALL") == [
        ("a", "0", "switch", "severe", None), ("a", None, None, None, "low"),
    ]  # fmt: skip


def failing(model, when):
    def encode(texts):
        if any(map(when, texts)):
            raise ValueError(f"cannot encode {texts}")
        return model.encode(texts)

    vars(encode).update(vars(model.encode))
    broken = copy.copy(model)
    broken.encode = encode
    return broken


def test_a_post_that_fails_the_scorer_is_dead_lettered_alone(make_bench, model, caplog):
    bench = make_bench(failing(model, lambda text: "poison" in text))
    assert bench.play(post("a", 0, "poison pill"), post("b", 0, SEVERE)) == [("0", "severe")]
    assert bench.sql("SELECT cause FROM dead_letters") == [("the scorer failed with ValueError",)]
    assert bench.sql("SELECT not_assessed FROM scores WHERE user_id = 'a'") == [("scorer_failed",)]
    assert "poison" not in caplog.text


def test_a_broken_encoder_stops_the_monitor_and_keeps_the_backlog(make_bench, model):
    bench = make_bench(failing(model, lambda _: True))
    with pytest.raises(ValueError, match="cannot encode"):
        bench.play(post("a", 0, SEVERE))
    backlog = bench.monitor.backlog()
    assert backlog.size == 1
    assert backlog.oldest <= datetime.now(UTC)
    bench.model = model
    bench.restart()
    assert bench.play() == [("0", "severe")]
