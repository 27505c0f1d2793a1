"""``faust -A streams worker``, against a real broker."""

import json
import signal
import subprocess
from collections import Counter
from contextlib import closing

import psutil
import pytest
from kafka import KafkaAdminClient, KafkaProducer, TopicPartition

from tests.outside import Site, alert_ids, files_holding, json_lines, metric, page, wait_for
from tests.posts import ROOT, SEVERE, community, post, write_jsonl


def admin(site):
    return closing(KafkaAdminClient(bootstrap_servers=site.broker))


def start(site, *options):
    worker = site.worker(*options)
    wait_for(lambda: metric(worker, "watershed_partitions") or worker.poll() is not None)
    assert worker.poll() is None, site.logs()
    return worker


def test_kafka_and_the_embedded_monitor_agree(cluster, site):
    file = write_jsonl(site.folder / "posts.jsonl", community(600, users=20))
    embedded = json_lines(site.command("run", file).stdout)
    cluster.command("send", file)
    worker = start(cluster)
    cluster.wait_for_count("scores", 600)
    wait_for(lambda: cluster.contents() == site.contents())

    by_id = {alert["alert_id"]: alert for alert in embedded}
    assert {alert["alert_id"]: alert for alert in cluster.alerts()} == by_id
    assert alert_ids(json_lines(cluster.command("alerts", "--no-follow").stdout)) == sorted(by_id)
    assert all(
        r.key.decode() == json.loads(r.value)["user_id"] for r in cluster.records("alerts.change")
    )

    subscriber = cluster.spawn(
        "python", ROOT / "docs/examples/subscriber.py", stdout=subprocess.PIPE
    )
    kinds = Counter(subscriber.stdout.readline().split()[0].decode() for _ in embedded)
    assert kinds == Counter(alert["kind"] for alert in embedded)
    assert set(kinds) == {"change", "severity"}

    assert page(worker, "/healthz")[0] == 200
    assert metric(worker, 'watershed_alerts_total{kind="severity"}') == kinds["severity"]
    assert metric(worker, "watershed_score_latency_seconds_count") == 600
    wait_for(lambda: metric(worker, "watershed_backlog_events") == 0)
    listening = [c for c in psutil.Process(worker.pid).net_connections() if c.status == "LISTEN"]
    assert [connection.laddr.ip for connection in listening] == ["127.0.0.1"]
    assert "1 worker running" in cluster.command("doctor").stdout
    assert "holds the data of the workers" in cluster.command("run", file, check=False).stderr
    worker.terminate()
    assert worker.wait() == 0
    assert "Traceback" not in cluster.logs()
    assert "Partition 3 is ready" in cluster.logs()


def test_bad_events_become_dead_letters_and_no_log_holds_text(cluster):
    start(cluster, "--loglevel", "debug")
    secret = "my private words"
    cluster.produce(
        [
            post("a", 0, secret),
            (b"a", f'{{"text": "{secret}'.encode()),
            (b"a", None),
            (b"\xff", b"\x00\xff\xfe"),
            post("a", 1, secret) | {"timestamp": secret},
            post("a", 2, secret * 200_000),
            post("a", 3, SEVERE + " and on" * 6000),
        ],
        max_request_size=8_000_000,
    )
    (cluster.folder / "rows.csv").write_text(f"user_id,post_id,timestamp,text\na,4,soon,{secret}\n")
    assert cluster.command("send", "rows.csv", check=False).returncode == 1
    cluster.wait_for_count("dead_letters", 6)
    cluster.wait_for_count("scores", 2)

    letters = [json.loads(record.value) for record in cluster.records("dead-letters")]
    assert len(letters) == 6
    assert sum(" offset " in letter["origin"] for letter in letters) == 5
    assert "rows.csv line 2" in [letter["origin"] for letter in letters]
    assert secret not in str(letters) + cluster.logs()
    assert ("3", "severe") in [(alert["post_id"], alert["label"]) for alert in cluster.alerts()]


def test_any_producer_is_read(cluster):
    start(cluster)
    topic = f"{cluster.prefix}.posts"
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        cluster.produce([post(codec, 0, "la " * 300)], compression_type=codec)
    with closing(KafkaProducer(bootstrap_servers=cluster.broker)) as keyless:
        for partition in range(4):
            for number in (partition, "repeated"):
                keyless.send(
                    topic, json.dumps(post("stray", number)).encode(), partition=partition
                ).get()
    with closing(KafkaProducer(bootstrap_servers=cluster.broker, transactional_id=topic)) as atomic:
        atomic.init_transactions()
        for user, finish in (
            ("aborted", atomic.abort_transaction),
            ("kept", atomic.commit_transaction),
        ):
            atomic.begin_transaction()
            atomic.send(topic, json.dumps(post(user, 0)).encode(), b"kept").get()
            finish()

    expected = dict.fromkeys(("gzip", "snappy", "lz4", "zstd", "kept"), 1) | {"stray": 5}
    wait_for(
        lambda: dict(cluster.sql("SELECT user_id, count(*) FROM scores GROUP BY 1")) == expected
    )
    assert cluster.count("users") == len(expected)


def test_the_groups_offsets_follow_what_is_stored(cluster):
    """Kafka's own tools show lag by them. Faust's count would stall after a lone offset 0."""
    start(cluster)
    for numbers in (range(1), range(1, 50)):
        cluster.produce((post("ana", n) for n in numbers), linger_ms=100)
        with admin(cluster) as client:

            def committed():
                offsets = client.list_group_offsets(cluster.prefix)[cluster.prefix]
                return sum(max(0, at.offset) for at in offsets.values())

            wait_for(lambda end=numbers.stop: committed() == end)
    cluster.wait_for_count("scores", 50)


def test_a_fault_between_any_two_steps_loses_nothing(cluster, site):
    faults = [
        f"{step}:{moment}"
        for step in ("ingest", "score")
        for moment in ("before_journal", "before_commit", "before_store", "after_store")
    ]
    events = list(community(100 * len(faults), users=20))
    site.command("run", write_jsonl(site.folder / "posts.jsonl", events))
    cluster.env["PYTHONPATH"] = str(ROOT)
    for turn, fault in enumerate(faults):
        cluster.env["FAULT"] = fault
        cluster.command("send", write_jsonl(cluster.folder / "part", events[turn * 100 :][:100]))
        assert cluster.worker(app="tests.streams.faulty").wait(90) == 77, cluster.logs()
    worker = start(cluster)
    wait_for(lambda: cluster.contents() == site.contents())
    assert alert_ids(cluster.alerts()) == sorted(
        i for (i,) in site.sql("SELECT alert_id FROM alerts")
    )

    worker.kill()
    worker.wait()
    subprocess.run(["rm", "-r", cluster.data], check=True)
    start(cluster)
    cluster.wait_for_count("scores", len(events))
    wait_for(lambda: cluster.contents() == site.contents())
    assert len(cluster.alerts()) == site.count("alerts")


def test_erasure_reaches_every_worker_and_outlasts_a_replay(cluster):
    user, marker = "person-to-forget", "zebra-umbrella-42"
    events = [post(user, 0, f"{SEVERE} {marker}"), *community(80, users=8)]
    first = start(cluster)
    cluster.produce(events)
    cluster.wait_for_count("scores", 81)
    second = start(cluster)
    wait_for(lambda: [metric(w, "watershed_partitions") for w in (first, second)] == [2, 2])
    assert {".duckdb", ".parquet"} <= {path.suffix for path in files_holding(cluster.data, marker)}

    cluster.command("forget", user, "--yes")
    cluster.produce([*events, *(post(f"user-{n}", "last") for n in range(8))])
    cluster.wait_for_count("scores", 88)
    wait_for(lambda: not files_holding(cluster.data, marker) + files_holding(cluster.data, user))
    assert len(list(cluster.data.glob("cache/*"))) == 4
    assert not any(user.encode() in record.key for record in cluster.records("state"))


def test_input_that_expired_unread_is_a_loud_error(cluster):
    cluster.set(partitions=1)
    cluster.command("send", write_jsonl(cluster.folder / "posts", community(10, users=2)))
    with admin(cluster) as client:
        client.delete_records({TopicPartition(f"{cluster.prefix}.posts", 0): 7})
    worker = start(cluster)
    cluster.wait_for_count("scores", 3)
    assert "up to 7 events expired" in cluster.sql("SELECT cause FROM dead_letters")[0][0]
    assert "INPUT LOST" in cluster.logs()
    assert metric(worker, "watershed_expired_events_total") == 7


def test_a_posts_topic_that_is_made_again_is_read_from_its_start(cluster):
    cluster.set(partitions=1)
    worker = start(cluster)
    cluster.produce(community(20, users=2))
    cluster.wait_for_count("scores", 20)
    worker.send_signal(signal.SIGSTOP)
    with admin(cluster) as client:
        client.delete_topics([f"{cluster.prefix}.posts"])
    later = write_jsonl(cluster.folder / "posts", community(30, users=2, first=20))
    wait_for(lambda: cluster.command("send", later, check=False).returncode == 0)
    worker.send_signal(signal.SIGCONT)
    assert worker.wait(60) == 1
    start(cluster)
    cluster.wait_for_count("scores", 50)


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"num_partitions": 3, "configs": {"cleanup.policy": "compact"}}, "has 2 partitions and"),
        ({"num_partitions": 2}, "cleanup.policy=delete"),
    ],
)
def test_unfit_topics_are_refused(cluster, state, message):
    with admin(cluster) as client:
        wanted = {
            f"{cluster.prefix}.posts": {"num_partitions": 2},
            f"{cluster.prefix}.state": state,
        }
        client.create_topics(wanted, wait_for_metadata=True)
    assert cluster.worker().wait(60) == 1
    assert message in cluster.logs()


def test_a_full_disk_stops_the_worker_and_loses_nothing(tmp_path, broker):
    with Site(tmp_path / "site", broker, partitions=1) as site:
        site.data.mkdir()
        if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=3m", "none", site.data]).returncode:
            pytest.skip("a small disk can only be mounted by root")
        site.callback(subprocess.run, ["umount", "--lazy", site.data])
        worker = start(site)
        site.produce(community(3000, users=50))
        assert worker.wait(90) == 1
        assert "The disk is full" in site.logs().splitlines()[-1]

        subprocess.run(["mount", "-o", "remount,size=200m", site.data], check=True)
        start(site)
        site.wait_for_count("scores", 3000)
        site.wait_for_count("alerts", len(site.alerts()))
