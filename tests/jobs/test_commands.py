import csv
import io
import json
import os
import pty
import subprocess
import sys

import pytest

from tests.outside import BIN, alert_ids, files_holding, free_port, json_lines, wait_for
from tests.posts import CALM, ROOT, SEVERE, community, post, write_jsonl


def run(site, *events):
    return site.command("run", write_jsonl(site.folder / "posts.jsonl", events))


def test_help_imports_nothing_heavy():
    script = "import sys, jobs.cli; print({'numpy', 'duckdb', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script]) == b"set()\n"


def test_the_demo_shows_both_kinds_every_time_and_leaves_the_data_folder_alone(site):
    site.env["XDG_CACHE_HOME"] = str(site.folder / "cache")
    first, second = site.command("demo"), site.command("demo")
    assert {alert["kind"] for alert in json_lines(first.stdout)} == {"change", "severity"}
    assert first.stdout == second.stdout
    assert "model-written" in first.stderr
    assert not site.data.exists()


def test_running_a_file_again_raises_no_new_alerts(site):
    events = list(community(300, users=10))
    assert len(json_lines(run(site, *events).stdout)) == site.count("alerts") > 10
    assert run(site, *events).stdout == ""
    assert site.count("posts") == site.count("scores") == 300


def test_data_files_are_for_their_owner_only(site):
    run(site, post("a", 0))
    assert [
        path for path in (site.data, *site.data.rglob("*")) if path.stat().st_mode & 0o077
    ] == []


def test_a_run_counts_what_it_rejected(site):
    done = run(site, post("a", 0), {"text": "private"}, post("a", 1, SEVERE))
    assert "Rejected posts.jsonl line 2: user_id: Field required" in done.stderr
    assert "Read 2 events, rejected 1" in done.stderr
    assert "private" not in done.stderr
    assert site.sql("SELECT origin FROM dead_letters") == [("posts.jsonl line 2",)]


@pytest.mark.parametrize("content", ["", "user_id,post_id,timestamp,text\na,1,soon,hi\n", None])
def test_a_run_that_reads_nothing_fails(site, content):
    if content is not None:
        (site.folder / "posts.csv").write_text(content)
    done = site.command("run", "posts.csv", check=False)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("Error: ")
    assert "posts.csv" in done.stderr.splitlines()[-1]


def test_stdin_is_scored_as_it_arrives_and_can_be_queried_and_erased_meanwhile(site):
    monitor = site.spawn("watershed", "run", "-", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    monitor.stdin.write(json.dumps(post("forget-me", 0, SEVERE)).encode() + b"\n")
    monitor.stdin.flush()
    assert json.loads(monitor.stdout.readline())["label"] == "severe"
    site.wait_for_count("alerts", 1)
    assert "Another Watershed" in site.command("run", "-", input="", check=False).stderr

    site.command("forget", "forget-me", "--yes")
    wait_for(lambda: not files_holding(site.data, "forget-me"))
    monitor.stdin.close()
    assert monitor.wait() == 0


def test_an_alert_that_could_not_be_written_is_raised_again(site):
    write_jsonl(site.folder / "posts.jsonl", [post("a", 0, SEVERE)])
    closed = site.spawn("watershed", "run", "posts.jsonl", stdout=subprocess.PIPE)
    closed.stdout.close()
    assert closed.wait() != 0
    assert len(alert_ids(json_lines(site.command("run", "posts.jsonl").stdout))) == 1


def test_a_terminal_gets_a_table_in_which_ids_are_inert(site):
    write_jsonl(site.folder / "posts.jsonl", [post("[bold]a\x1b[2J", 0, SEVERE)])
    screen, terminal = pty.openpty()
    assert site.spawn("watershed", "run", "posts.jsonl", stdout=terminal).wait() == 0
    shown = os.read(screen, 10_000).decode()
    assert "[bold]a [2J" in shown
    assert "severe risk" in shown


def test_sql_formats_keep_text_as_text(site):
    text = "=HYPERLINK(1) [red]\x1b[2J"
    run(site, post("a", 0, text))
    query = "SELECT text, timestamp, -0.5::DOUBLE AS mood, NULL AS nothing FROM posts"
    as_json = json.loads(site.command("sql", query, "--format", "json").stdout)
    assert as_json == [
        {"text": text, "timestamp": "2026-03-01T00:00:00Z", "mood": -0.5, "nothing": None}
    ]
    _, row = csv.reader(io.StringIO(site.command("sql", query, "--format", "csv").stdout))
    assert row == [f"'{text}", "2026-03-01T00:00:00+00:00", "-0.5", ""]
    assert "=HYPERLINK(1) [red] [2J" in site.command("sql", query).stdout


def test_sql_errors_are_plain(site):
    assert "Nothing is published" in site.command("sql", "FROM posts", check=False).stderr
    run(site, post("a", 0))
    done = site.command("sql", "FROM postz", check=False)
    assert (done.returncode, "Traceback" in done.stderr, "postz" in done.stderr) == (1, False, True)


def test_the_stock_shell_reads_the_views_by_the_documented_line(site):
    assert "duckdb -readonly watershed-data/views.duckdb" in (ROOT / "docs/sql.md").read_text()
    run(site, post("a", 0))
    shell = [
        BIN / "duckdb",
        "-readonly",
        site.data / "views.duckdb",
        "-list",
        "SELECT text FROM posts",
    ]
    assert subprocess.check_output(shell, text=True).splitlines() == ["text", CALM]


def test_forget_asks_first_and_notices_a_mistyped_id(site):
    run(site, post("a", 0))
    assert site.command("forget", "a", input="n\n", check=False).returncode == 1
    assert "check its spelling" in site.command("forget", "A", "--yes").stderr
    assert site.count("posts") == 1
    assert site.command("forget", "a", input="y\n").stderr.endswith("Erased.\n")
    assert site.count("posts") == 0


def test_forget_with_no_data_in_reach_fails(site):
    assert "nothing was erased" in site.command("forget", "a", "--yes", check=False).stderr


def test_doctor_passes_a_sound_set_up_and_fails_an_exposed_one(site):
    run(site, post("a", 0))
    assert "1 post, 1 score" in site.command("doctor").stdout
    (site.data / "published").chmod(0o755)
    done = site.command("doctor", check=False)
    assert (done.returncode, "chmod -R go=" in done.stdout) == (1, True)


def test_kafka_without_java_says_what_to_install(site):
    site.env["PATH"] = str(BIN)
    done = site.command("kafka", check=False)
    assert (done.returncode, "apt install default-jre-headless maven" in done.stderr) == (1, True)


def test_a_broker_that_is_down_gets_one_line(site):
    site.set(broker=f"127.0.0.1:{free_port()}")
    write_jsonl(site.folder / "posts.jsonl", [post("a", 0)])
    worker = site.worker()
    commands = [
        site.spawn("watershed", *arguments, stderr=subprocess.PIPE, text=True)
        for arguments in (["send", "posts.jsonl"], ["alerts"])
    ]
    for command in commands:
        [line] = command.communicate()[1].splitlines()
        assert (command.returncode, "No Kafka broker answers" in line) == (1, True)
    assert worker.wait() == 1
    assert site.logs().splitlines()[-1] == line
    assert "Traceback" not in site.logs()


def test_at_most_one_happy_moment_in_a_hundred_raises_a_severity_alert(site, datasets):
    with (datasets / "happydb/labeled_10k.csv").open(encoding="utf-8") as file:
        moments = [row["moment"] for row in csv.DictReader(file)]
    run(site, *(post(f"u{n % 1000}", n, text, n / 1000) for n, text in enumerate(moments)))
    assert site.count("scores") == len(moments)
    assert site.count("alerts WHERE kind = 'severity'") <= len(moments) / 100
