import random

import pytest
from sklearn.metrics import f1_score

from storage.errors import WatershedError
from tests.posts import (
    CALM,
    HAPPY,
    SAD,
    SEVERE,
    community,
    diary,
    labelled,
    post,
    write_csv,
    write_jsonl,
)


def test_the_figures_are_those_of_the_live_run(watershed, tmp_path, bench):
    rows = list(labelled(12))
    bench.play(*rows)
    random.Random(0).shuffle(rows)
    figures = watershed("evaluate", write_csv(tmp_path / "posts.csv", rows), "--json")
    gold = {(row["user_id"], row["post_id"]): row["change"] for row in rows}
    for reading, column in (("live", "change"), ("hindsight", "hindsight_change")):
        scored = bench.sql(f"SELECT user_id, post_id, {column} FROM scores")
        pairs = [gold[user, post_id] for user, post_id, _ in scored], [s[2] for s in scored]
        expected = f1_score(*pairs, labels=["none", "switch"], average="macro")
        low, high = figures["change"][reading]["intervals"]["macro_f1"]
        assert low < figures["change"][reading]["macro_f1"] == pytest.approx(expected)
        assert expected < high
    assert figures["change"]["baselines"]["majority"]["labels"]["switch"]["recall"] == 0
    assert not (tmp_path / "watershed-data").exists()


def test_post_labels_rate_their_users_and_an_unread_post_is_a_miss(watershed, tmp_path):
    texts = {"low": [CALM, HAPPY], "severe": [SEVERE, "Ich kann nicht mehr"]}
    rows = [post(text, 1, text, severity=label) for label in texts for text in texts[label]]
    file = write_csv(tmp_path / "posts.csv", rows)
    figures = watershed("evaluate", file, "--json")
    assert figures["change"] is None
    assert figures["severity"]["macro_f1"] == pytest.approx((0.8 + 2 / 3) / 2)
    assert figures["post_severity"]["severe_alerted"] == 0.5
    result = watershed("evaluate", file)
    assert "50.0% of the severe posts raise an alert" in result.stdout
    assert "1 post could not be assessed" in result.stderr


def test_folds_test_each_user_on_a_model_that_never_saw_them(watershed, tmp_path):
    rows = list(labelled(45))
    rng = random.Random(0)
    by_chance = {row["user_id"]: rng.choice(["low", "severe"]) for row in rows}
    rows = [row | {"user_severity": by_chance[row["user_id"]]} for row in rows]
    figures = watershed("evaluate", write_csv(tmp_path / "posts.csv", rows), "--folds", 3, "--json")
    assert (figures["change"]["posts"], figures["severity"]["users"]) == (45 * 12, 45)
    assert figures["change"]["hindsight"]["macro_f1"] > 0.85
    assert figures["severity"]["macro_f1"] < 0.7
    assert figures["severity"]["baselines"]["tfidf"]["macro_f1"] < 0.7


def test_recall_is_broken_down_by_groups_of_twenty_or_more(watershed, tmp_path):
    people = [("F", 25, SEVERE)] * 20 + [("m", 960, CALM)] * 20 + [("other", 31, CALM)] * 19
    rows = [
        post(n, n, text, severity="severe", sex=sex, age=age)
        for n, (sex, age, text) in enumerate(people)
    ]
    file = write_csv(tmp_path / "posts.csv", rows)
    groups = watershed("evaluate", file, "--json")["post_severity"]["groups"]
    recalls = {name: own["recall"] for shown in groups.values() for name, own in shown.items()}
    assert recalls == {"f": 1, "m": 0, "30 or under": 1}
    assert "30 or under" in watershed("evaluate", file).stdout


def test_nothing_to_evaluate_says_why(watershed, tmp_path):
    with pytest.raises(WatershedError, match="use watershed backtest"):
        watershed("evaluate", write_csv(tmp_path / "posts.csv", diary("a", [CALM])))
    with pytest.raises(WatershedError, match="4 people have labels, too few for 5 folds"):
        watershed("evaluate", write_csv(tmp_path / "posts.csv", labelled(4)), "--folds", 5)


def rows_of(page, kind):
    rows = [row.split("\t") for row in page.locator(f"#{kind} tr").all_inner_texts()]
    return {row[0]: dict(zip(rows[0], row, strict=True)) for row in rows[1:]}


def test_a_backtest_equals_the_live_run_at_each_threshold(watershed, tmp_path, site, open_report):
    events = [*community(300, 10), post("z", 1, SEVERE), post("z", 1, CALM), post("y", 1, SEVERE)]
    events.append({"type": "delete", "user_id": "y", "post_id": 1})
    file = write_jsonl(tmp_path / "<b>posts.jsonl", events)
    watershed("backtest", file)
    page = open_report(tmp_path / "backtest.html")
    assert page.inner_text("h1") == "Backtest of <b>posts.jsonl"
    assert not any(word in page.content() for word in ("user-1", "post-1", "tonight"))

    site.set(change_threshold=0.2, severity_threshold=0.8)
    site.command("run", file)
    for kind, threshold in (("change", "0.2"), ("severity", "0.8")):
        [(live,)] = site.sql(f"SELECT count(*) FROM alerts WHERE kind = '{kind}'")
        rows = {key.split()[0]: row for key, row in rows_of(page, kind).items()}
        assert int(rows[threshold]["Alerts"]) == live > 0
        assert "Precision" not in rows[threshold]
    assert int(rows_of(page, "change")["0.8"]["Alerts"]) < int(
        rows_of(page, "change")["0.1"]["Alerts"]
    )


def test_a_backtest_with_labels_gives_precision_recall_and_delay(watershed, tmp_path, open_report):
    people = {
        "caught late": [(CALM, "low"), (SAD, "moderate"), (HAPPY, "moderate"), (SEVERE, "severe")],
        "missed": [(CALM, "severe")],
        "false alarms": [(SEVERE, "low")] * 3,
        "unjudged": [(SEVERE, "")],
    }
    rows = [
        post(user, day, text, day, severity=label)
        for user, posts in people.items()
        for day, (text, label) in enumerate(posts)
    ]
    watershed("backtest", write_csv(tmp_path / "posts.csv", rows[::-1]), "--out", "report.html")
    page = open_report(tmp_path / "report.html")
    [present] = [row for name, row in rows_of(page, "severity").items() if "present" in name]
    names = ("Alerts", "A day", "Precision", "Recall", "Delay, hours", "Delay, posts")
    assert [present[name] for name in names] == ["5", "1.25", "25%", "50%", "48.0", "2.0"]
    assert page.locator("img").count() == 5
