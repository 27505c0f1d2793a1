"""How soon an alert comes through Kafka: at the start, at half load, and behind a backlog.

python -m tests.benchmarks.urgency
"""

import json
import random
import threading
import time
from contextlib import closing, contextmanager

import duckdb
import numpy as np
from kafka import KafkaConsumer, KafkaProducer, TopicPartition

from tests.benchmarks.probes import scored, started_worker
from tests.benchmarks.scale import installation
from tests.benchmarks.starter import rows, unseen
from tests.outside import wait_for
from tests.posts import SEVERE, post, write_jsonl

BACKLOG, IN_CRISIS, EARLIER = 20_000, 30, 20


def everyday(count):
    """Happy moments, joined into posts of about 100 tokens."""
    rng, moments = random.Random(0), [row["moment"] for row in rows("happydb/labeled_10k.csv")]
    return [" ".join(rng.sample(moments, 6)) for _ in range(count)]


@contextmanager
def listening(site, partitions=4):
    """When a subscriber first got a severity alert, by post."""
    consumer = KafkaConsumer(
        bootstrap_servers=site.broker,
        isolation_level="read_committed",
        auto_offset_reset="earliest",
    )
    consumer.assign(
        [TopicPartition(f"{site.prefix}.alerts.severity", n) for n in range(partitions)]
    )
    heard, stop = {}, threading.Event()

    def listen():
        while not stop.is_set():
            for batch in consumer.poll(timeout_ms=500).values():
                for record in batch:
                    heard.setdefault(json.loads(record.value)["post_id"], time.time())

    (thread := threading.Thread(target=listen)).start()
    with closing(consumer):
        try:
            yield heard
        finally:
            stop.set()
            thread.join()


def start():
    with installation() as site:
        file = write_jsonl(site.folder / "one.jsonl", [post("ana", "first", SEVERE)])
        site.command("send", file)
        with listening(site) as heard:
            started = time.time()
            site.worker()
            seconds = wait_for(lambda: heard.get("first")) - started
    print(f"From a worker's start to its first alert: {seconds:.1f} s")


def arrivals(site, worker):
    """Stops the worker, and reads when it stored each post."""
    worker.terminate()
    worker.wait()
    arrived = {}
    for file in site.data.glob("cache/*/timelines.duckdb"):
        with duckdb.connect(file, read_only=True) as db:
            arrived |= db.sql("SELECT post_id, epoch(arrived_at) FROM posts").fetchall()
    return arrived


def ingest(count=50_000):
    """From a topic that is already full, while the scorer works."""
    with installation() as site:
        events = (post(f"user-{n % 1000}", n, text) for n, text in enumerate(everyday(count)))
        site.command("send", write_jsonl(site.folder / "full.jsonl", events))
        worker = site.worker()
        wait_for(lambda: time.sleep(2) or site.count("posts") == count)
        times = np.array(list(arrivals(site, worker).values()))
    # A post's time is the start of its commit, so the last commits' posts are left out.
    timed = times < np.unique(times)[-4]
    print(f"Ingest: {timed.sum() / (times[~timed].min() - times.min()):,.0f} posts/s")


def burst():
    """Returns the worker's rate."""
    rng, texts = random.Random(0), everyday(BACKLOG)
    severe = [row["text"] for row in unseen("cssrs_posts.csv") if row["severity"] == "severe"]
    people = BACKLOG // EARLIER
    events = [post(f"user-{n % people}", n, text, n / people) for n, text in enumerate(texts)]
    crises = [
        post(f"user-{n}", f"crisis-{n}", text, 30)
        for n, text in enumerate(rng.sample(severe, IN_CRISIS))
    ]
    latecomers = [post(f"user-{people - 1 - n}", f"late-{n}", SEVERE, 30) for n in range(20)]
    with installation() as site:
        worker = started_worker(site)
        with listening(site) as heard:
            started = time.time()
            site.command("send", write_jsonl(site.folder / "burst.jsonl", events + crises))
            wait_for(lambda: scored(worker) > BACKLOG // 2, 3600)
            site.produce(time.sleep(0.5) or event for event in latecomers)
            wait_for(lambda: scored(worker) == len(events + crises + latecomers), 3600)
            rate = len(events) / (time.time() - started)
            time.sleep(2)
        arrived = arrivals(site, worker)
    ids = [event["post_id"] for event in crises]
    delays = sorted(heard[n] - arrived[n] for n in ids if n in heard)
    print(
        f"Behind {BACKLOG:,} posts, {sum(delay < 10 for delay in delays)} of {IN_CRISIS} severe "
        f"posts alerted within 10 s. Seconds: {' '.join(f'{delay:.1f}' for delay in delays)}"
    )
    waits = [heard[event["post_id"]] - arrived[event["post_id"]] for event in latecomers]
    print(f"Halfway through it, one alerts in {np.median(waits):.1f} s, at most {max(waits):.1f} s")
    return rate


def half_load(rate, partitions, seconds=40):
    texts, sent = everyday(int(rate * seconds)), {}
    with (
        installation(partitions=partitions) as site,
        closing(KafkaProducer(bootstrap_servers=site.broker, linger_ms=20)) as producer,
    ):
        started_worker(site)
        with listening(site, partitions) as heard:
            started = time.time()
            for n, text in enumerate(texts):
                time.sleep(max(0, started + n / rate - time.time()))
                event = post(f"user-{n % 1000}", n, text if n % 10 else SEVERE, n / 1000)
                producer.send(
                    f"{site.prefix}.posts", json.dumps(event).encode(), event["user_id"].encode()
                )
                sent |= {} if n % 10 else {str(n): time.time()}
            wait_for(lambda: sent.keys() <= heard.keys())
    middle, tail = np.percentile([heard[n] - at for n, at in sent.items()], [50, 99])
    print(f"{rate:.0f} posts/s, {partitions} partitions: median {middle:.2f} s, 99th {tail:.2f} s")


if __name__ == "__main__":
    start()
    ingest()
    rate = burst()
    for partitions in (4, 1):
        half_load(rate / 2, partitions)
