"""Watershed as its users meet it: commands, topics and SQL. Imports nothing of ours."""

import json
import os
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import ExitStack, closing
from pathlib import Path
from uuid import uuid4

import duckdb
import pyarrow as pa
from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from pyarrow import parquet

BIN = Path(sys.executable).parent
VIEWS = ("posts", "scores", "alerts", "users")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s in vain"
        time.sleep(0.2)
    return result


def end(process):
    process.kill()
    process.wait()


class Site(ExitStack):
    """One installation, with its own data folder and topics. It ends what it started."""

    def __init__(self, folder, broker=None, programs=BIN, **settings):
        super().__init__()
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.data, self.broker, self.programs = (
            folder,
            folder / "data",
            broker,
            programs,
        )
        self.prefix = f"test-{uuid4().hex[:8]}"
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("WATERSHED_")}
        self.set(data=self.data, prefix=self.prefix, session_timeout_seconds=6, **settings)
        if broker:
            self.set(broker=broker)

    def set(self, **settings):
        self.env |= {f"WATERSHED_{name.upper()}": str(value) for name, value in settings.items()}

    def command(self, *arguments, check=True, **options):
        done = subprocess.run(
            [self.programs / "watershed", *map(str, arguments)],
            env=self.env, cwd=self.folder, capture_output=True, text=True, **options,
        )  # fmt: skip
        assert not (check and done.returncode), done.stderr
        return done

    def spawn(self, program, *arguments, **options):
        process = subprocess.Popen(
            [self.programs / program, *map(str, arguments)],
            env=self.env,
            cwd=self.folder,
            **options,
        )
        self.callback(end, process)
        return process

    def worker(self, *options, app="streams"):
        port = free_port()
        log = self.folder / f"worker-{port}.log"
        with log.open("wb") as file:
            arguments = ["-A", app, *options, "worker", "--web-port", port]
            process = self.spawn("faust", *arguments, stdout=file, stderr=file)
        process.port, process.log = port, log
        return process

    def logs(self):
        return "".join(path.read_text() for path in self.folder.glob("worker-*.log"))

    def sql(self, query):
        if not (self.data / "views.duckdb").exists():
            return []
        with duckdb.connect(self.data / "views.duckdb", read_only=True) as db:
            try:
                return db.sql(query).fetchall()
            except duckdb.Error:  # As docs/sql.md says, a publication can catch it halfway.
                return db.sql(query).fetchall()

    def count(self, view):
        return sum(count for (count,) in self.sql(f"SELECT count(*) FROM {view}"))

    def wait_for_count(self, view, count, seconds=90):
        try:
            wait_for(lambda: self.count(view) == count, seconds)
        except AssertionError as error:
            error.add_note(f"{view} has {self.count(view)} rows, not {count}\n{self.logs()}")
            raise

    def contents(self):
        return {view: self.sql(f"FROM {view} ORDER BY ALL") for view in VIEWS}

    def produce(self, events, **options):
        """Dicts go out as JSON keyed by user, and pairs as the key and value that they are."""
        with closing(KafkaProducer(bootstrap_servers=self.broker, **options)) as producer:
            records = (
                (e["user_id"].encode(), json.dumps(e).encode()) if isinstance(e, dict) else e
                for e in events
            )
            for sent in [producer.send(f"{self.prefix}.posts", v, k) for k, v in records]:
                sent.get()

    def records(self, *topics, isolation="read_committed"):
        """All that a subscriber gets."""
        consumer = KafkaConsumer(
            bootstrap_servers=self.broker,
            isolation_level=isolation,
            auto_offset_reset="earliest",
        )
        with closing(consumer):
            names = [f"{self.prefix}.{topic}" for topic in topics]
            places = [TopicPartition(n, p) for n in names for p in consumer.partitions_for_topic(n)]
            consumer.assign(places)
            ends, records = consumer.end_offsets(places), []
            while any(consumer.position(place) < ends[place] for place in places):
                records += [r for batch in consumer.poll(timeout_ms=200).values() for r in batch]
            return records

    def alerts(self):
        return [json.loads(r.value) for r in self.records("alerts.change", "alerts.severity")]


def alert_ids(alerts):
    return sorted(alert["alert_id"] for alert in alerts)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def page(worker, path):
    """Status and body, or (None, "") while the worker is not listening."""
    try:
        with urllib.request.urlopen(f"http://127.0.0.1:{worker.port}{path}", timeout=5) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except OSError:
        return None, ""


def metric(worker, name):
    lines = page(worker, "/metrics")[1].splitlines()
    return next((float(line.split()[-1]) for line in lines if line.startswith(f"{name} ")), None)


def files_holding(folder, marker):
    """The files in which ``marker`` is found, as bytes or by decoding them."""
    return sorted(p for p in folder.rglob("*") if p.is_file() and _holds(p, marker))


def _holds(path, marker):
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        return False
    if marker.encode() in content:
        return True
    if path.suffix == ".parquet":
        return marker in str(parquet.read_table(pa.BufferReader(content)).to_pylist())
    if path.name == "timelines.duckdb":
        copy = Path(os.environ.get("TMPDIR", "/tmp")) / f"{uuid4().hex}.duckdb"
        copy.write_bytes(content)  # The worker has the original locked.
        try:
            with duckdb.connect(copy) as db:
                tables = [name for (name,) in db.sql("SHOW TABLES").fetchall()]
                return any(marker in str(db.table(name).fetchall()) for name in tables)
        finally:
            copy.unlink()
    return False


class Broker:
    """``watershed kafka``, which can be stopped and started again."""

    def __init__(self, site):
        self._site, self._port = site, free_port()
        self.address = f"127.0.0.1:{self._port}"
        self.start()

    def start(self):
        self.process = self._site.spawn(
            "watershed", "kafka", "--port", self._port, stderr=subprocess.PIPE, text=True
        )
        self._site.callback(self.stop)
        said = self.process.stderr.readline() + self.process.stderr.readline()
        assert "Kafka is ready" in said, said

    def stop(self):
        self.process.terminate()
        self.process.wait()
