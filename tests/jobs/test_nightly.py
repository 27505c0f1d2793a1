import random
import shutil
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime

import pytest

from jobs.nightly.runner import run_job
from models.bundle import ModelError
from models.gate import is_held_out
from models.hierarchy.model import HierarchicalModel
from models.registry import Registry
from storage import snapshots, views
from streams.loading import load_model, timeline_registry
from streams.settings import Settings
from tests.conftest import Bench
from tests.posts import HAPPY, SAD, START, community, diary, labelled, post, with_verdicts, written


@pytest.fixture(scope="module")
def judged_folder(tmp_path_factory, model):
    """A community whose responders count only a turn for the better as a switch."""
    with closing(Bench(tmp_path_factory.mktemp("judged"), model)) as bench:
        bench.play(*with_verdicts(labelled(users=80), "change"))
    return bench.settings.data


@pytest.fixture
def judged(judged_folder, tmp_path, monkeypatch):
    monkeypatch.setenv("WATERSHED_DATA", str(shutil.copytree(judged_folder, tmp_path / "data")))
    return Settings()


def statuses(watershed):
    return [found["status"] for found in watershed("models", "list", "--json")]


def test_a_better_model_is_promoted_and_a_rollback_pins(judged, watershed, model):
    assert run_job("retrain-timeline", judged).outcome == "promoted"
    new, registry = load_model(judged).version, timeline_registry(judged)
    record = registry.record(new)
    assert (record.base, record.seed) == (model.version, 0)
    assert record.snapshot == snapshots.listed(judged.folder)[-1].path.name
    assert record.metrics["people"] == sum(is_held_out(f"user-0-{n}") for n in range(80))
    assert "It passed." in (registry.folder(new) / "card.md").read_text()
    assert run_job("retrain-timeline", judged) == (
        "skipped",
        f"No verdict has changed since {new}.",
    )

    watershed("models", "rollback")
    assert load_model(judged).version == model.version
    held_back = run_job("retrain-timeline", judged.model_copy(update={"seed": 1}))
    assert f"passes, but {model.version} is pinned" in held_back.reason
    assert statuses(watershed) == ["pinned", "passed", "passed"]
    watershed("models", "promote", new)
    assert statuses(watershed) == ["earlier", "current", "passed"]


def test_verdicts_on_held_out_people_are_never_trained_on(judged, judged_folder, tmp_path, model):
    with closing(Bench(shutil.copytree(judged_folder, tmp_path / "other"), model)) as other:
        held_out = (row for row in labelled(users=80) if is_held_out(row["user_id"]))
        other.play(*with_verdicts((row | {"change": "escalation"} for row in held_out), "change"))
    outcomes = [run_job("retrain-timeline", site).outcome for site in (judged, other.settings)]
    assert outcomes == ["promoted", "refused"]
    one, two = (timeline_registry(site).records()[-1].version for site in (judged, other.settings))
    assert one == two


def test_shuffled_labels_are_refused_with_the_reason_in_the_history(judged, model, watershed):
    rows = list(labelled(users=80))
    shuffled = random.Random(0).sample([row["change"] for row in rows], len(rows))
    with closing(Bench(judged.data, model)) as bench:
        relabelled = (row | {"change": c} for row, c in zip(rows, shuffled, strict=True))
        bench.play(*with_verdicts(relabelled, "change"))
    run_job("retrain-timeline", judged)

    [run] = watershed("jobs", "history", "--json")
    assert run["outcome"] == "refused"
    assert "no better than chance" in run["reason"]
    with views.connect(judged.folder) as db:
        assert db.sql("SELECT reason FROM job_runs").fetchall() == [(run["reason"],)]
    assert load_model(judged).version == model.version
    refused = watershed("models", "list", "--json")[-1]
    assert refused["status"] == "refused"
    with pytest.raises(ModelError, match="To overrule it: --force"):
        watershed("models", "promote", refused["version"])


def test_verdicts_on_alerts_alone_do_not_undo_the_starter(bench, model):
    """Nearly every verdict confirms an alert. Alone, they would teach it to always alert."""
    bench.play(*community(4000, users=100))
    rng = random.Random(0)
    for alert in bench.alerts[:]:
        dismissed = {"change": "none", "severity": "low"}[alert.kind]
        verdict = {alert.kind: dismissed if rng.random() < 0.1 else alert.label}
        bench.ingest(
            {"type": "label", "user_id": alert.user_id, "post_id": alert.post_id} | verdict
        )
    bench.restart()
    run_job("retrain-timeline", bench.settings)
    record = timeline_registry(bench.settings).records()[-1]
    for rate in record.metrics["alert_rates"].values():
        # Every alert here is judged, so all of the candidate's on unlabelled posts are new ones.
        assert rate["candidate"] < rate["current_on_all"] / 4
    assert record.metrics["tasks"]["change"]["gain"]["value"] > -0.1
    assert not any("must-alert" in objection for objection in record.objections)


@pytest.mark.parametrize("job", ["retrain-timeline", "retrain-hierarchy", "drift"])
def test_too_little_is_skipped_and_says_what_is_needed(bench, job):
    bench.play(*with_verdicts(labelled(users=3), "change"))
    bench.restart()
    outcome, reason = run_job(job, bench.settings)
    assert (outcome, reason[:9]) == ("skipped", "It needs ")


def test_the_hierarchy_is_retrained_into_its_own_registry(bench, checkpoints, model):
    rng = random.Random(0)
    texts = {"severe": written("risk"), "low": written("errands")}
    texts["severe"] = [row for row in texts["severe"] if row["severity"] == "severe"]
    for user in map(str, range(100)):
        labels = rng.choices(list(texts), k=3)
        rows = diary(user, [texts[label].pop()["text"] for label in labels])
        rated = (row | {"severity": label} for row, label in zip(rows, labels, strict=True))
        facts = {"gender": rng.choice("fm"), "age": rng.choice([22, 25, 50]), "region": "north"}
        bench.ingest(
            *with_verdicts(rated, "severity"), {"type": "profile", "user_id": user} | facts
        )
    bench.drain()
    bench.restart()
    settings = bench.settings.model_copy(update={"hierarchy_encoder": str(checkpoints / "bert")})

    result = run_job("retrain-hierarchy", settings)
    assert result.outcome == "promoted", result
    registry = Registry(settings.folder.registry, "hierarchy")
    [record] = registry.records()
    assert sorted(record.settings["order"]) == ["age", "gender", "severity"]
    saved = HierarchicalModel.load(registry.folder(registry.state().current), "cpu")
    assert saved.predict([texts["severe"][0]["text"], texts["low"][0]["text"]]) == ["severe", "low"]
    assert load_model(settings).version == model.version


@pytest.mark.parametrize(("today", "outcome"), [(HAPPY, "done"), (SAD, "warning")])
def test_drift_warns_when_the_day_is_unlike_the_weeks_before(bench, today, outcome):
    now = (datetime.now(UTC) - START).total_seconds() / 86_400
    for day in range(5):
        text = HAPPY if day else today
        bench.play(*(post(f"user-{n}", day, text, now - day - n / 101) for n in range(1, 100)))
    bench.restart()
    result = run_job("drift", bench.settings)
    assert result.outcome == outcome, result
    assert ("The mood moved" in result.reason) == (outcome == "warning")


_DIE_AT = """
import os, sys
from jobs.nightly.runner import run_job
from streams.settings import Settings

def die_once(event, arguments):
    if event in ("os.rename", "os.chmod") and sys.argv[2] in str(arguments):
        os._exit(9)

sys.addaudithook(die_once)
run_job(sys.argv[1], Settings())
"""


def test_a_job_that_is_killed_leaves_everything_usable(judged, watershed, model):
    steps = [
        ("snapshot", ".snapshot-"),
        ("snapshot", "snapshots/2"),
        ("retrain-timeline", "timeline/nightly-"),
        ("retrain-timeline", "current.json"),
    ]
    for job, step in steps:
        assert subprocess.run([sys.executable, "-c", _DIE_AT, job, step]).returncode == 9
        assert load_model(judged).version == model.version
        assert "current" not in statuses(watershed)
    assert [run["outcome"] for run in watershed("jobs", "history", "--json")] == ["failed"] * 4
    assert run_job("retrain-timeline", judged).outcome == "promoted"
    assert not [*judged.data.rglob(".snapshot-*"), *judged.data.rglob(".draft")]
