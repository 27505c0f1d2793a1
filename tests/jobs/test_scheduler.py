import json
import os
import re
import signal
import time
from datetime import UTC, datetime

import psutil
from filelock import FileLock

from jobs.nightly.runner import is_due
from storage import job_runs, operations
from streams.settings import Settings
from tests.outside import Site, free_port, wait_for
from tests.posts import SEVERE, labelled, post, with_verdicts, write_jsonl

OFF = {f"{job}_cron": "off" for job in ("retrain_timeline", "retrain_hierarchy", "drift")}


def runs(site, job):
    found = json.loads(site.command("jobs", "history", "--json").stdout)
    return [run["outcome"] for run in found if run["job"] == job]


def test_two_schedulers_catch_up_missed_nights_once(site):
    site.set(**OFF, snapshot_cron="0 0 1 1 *")
    site.command("run", write_jsonl(site.folder / "posts.jsonl", [post("ana", 0)]))
    site.command("jobs", "run", "snapshot")
    with operations.transaction(Settings(data=site.data).folder) as db:
        db.execute("UPDATE job_runs SET started_at = '2020-01-01T00:00:00+00:00'")
    schedulers = [site.spawn("watershed", "jobs", "serve") for _ in range(2)]
    wait_for(lambda: runs(site, "snapshot") == ["done", "done"])
    wait_for(lambda: not any(psutil.Process(s.pid).children() for s in schedulers))
    for scheduler in schedulers:
        scheduler.terminate()
        assert scheduler.wait() == 0
    site.command("jobs", "run", "snapshot", "--if-due")
    assert runs(site, "snapshot") == ["done", "done"]


def test_exit_codes_are_fit_for_cron(site):
    def code():
        return site.command("jobs", "run", "snapshot", check=False).returncode

    assert code() == 0
    with FileLock(site.data / "locks" / "snapshot"):
        assert code() == 75
    site.command("run", write_jsonl(site.folder / "posts.jsonl", [post("ana", 0)]))
    (site.data / "snapshots").write_text("in the way")
    assert code() == 1
    assert runs(site, "snapshot") == ["skipped", "failed"]


def test_day_0_is_sunday_as_in_cron(tmp_path):
    today = datetime.now(UTC).isoweekday() % 7
    settings = Settings(data=tmp_path, drift_cron=f"0 0 * * {today}")
    job_runs.finish(settings.folder, job_runs.begin(settings.folder, "drift"), "done", "")
    assert not is_due("drift", settings)
    with operations.transaction(settings.folder) as db:
        db.execute("UPDATE job_runs SET started_at = datetime(started_at, '-1 day') || 'Z'")
    assert is_due("drift", settings)


def test_the_whole_loop_under_up(java, tmp_path, model):
    port, log = free_port(), tmp_path / "up.log"
    with Site(tmp_path / "site", partitions=2) as site, log.open("wb") as output:
        site.set(
            **OFF | {"snapshot_cron": "*/5 * * * * *", "retrain_timeline_cron": "*/5 * * * * *"}
        )
        up = site.spawn(
            "watershed",
            "up",
            "--kafka-port",
            port,
            "--port",
            free_port(),
            stdout=output,
            stderr=output,
        )
        site.callback(lambda: (up.terminate(), up.wait()))
        site.broker = f"127.0.0.1:{port}"
        wait_for(lambda: "Watershed is up" in log.read_text())
        events = list(with_verdicts(labelled(users=80), "change"))
        site.produce(sorted(events, key=lambda event: "type" in event))
        sent = len(events) // 2

        def alert_of(version):
            """Severe posts go in until one is answered by that model."""
            nonlocal sent
            deadline = time.monotonic() + 30
            answered = f"FROM alerts WHERE model_version = '{version}' AND post_id > 'a{sent:06}'"
            while not site.sql(answered):
                assert time.monotonic() < deadline, log.read_text()
                sent += 1
                site.produce([post("newcomer", f"a{sent:06}", SEVERE)])
                time.sleep(1)

        def current():
            path = site.data / "registry/timeline/current.json"
            return path.exists() and json.loads(path.read_bytes())["served"][-1]

        def started(part):
            return [int(pid) for pid in re.findall(rf"the {part} \(process (\d+)", log.read_text())]

        new = wait_for(current, 180)
        alert_of(new)
        assert new in {alert["model_version"] for alert in site.alerts()}
        assert site.sql("FROM job_runs WHERE job = 'snapshot' AND outcome = 'done'")
        site.command("models", "rollback")
        alert_of(model.version)
        assert len(started("worker")) == 1

        os.kill(started("worker")[0], signal.SIGKILL)
        site.produce([post("newcomer", "last", SEVERE)])
        site.wait_for_count("scores", sent + 1)
        assert len(started("worker")) == 2

        parts = psutil.Process(up.pid).children(recursive=True)
        up.send_signal(signal.SIGINT)
        assert up.wait(90) == 0
        assert not [part for part in parts if part.is_running()]
        assert "Traceback" not in log.read_text()
