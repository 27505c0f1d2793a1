"""One real Apache Kafka node on loopback, in KRaft mode."""

import base64
import hashlib
import re
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from filelock import FileLock
from platformdirs import user_cache_path

from storage.errors import WatershedError

POM = Path(__file__).parent.parent / "deploy" / "kafka" / "pom.xml"
_JAVA = 17
_START_SECONDS = 120
_INSTALL = (
    f"Install Java {_JAVA} or later and Maven: `sudo apt install default-jre-headless maven` on "
    "Debian and Ubuntu, `brew install maven` on macOS."
)


def jars() -> Path:
    """The folder of Kafka's jars, which Maven fetches the first time."""
    _check_java()
    folder = (
        user_cache_path("watershed") / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:8]}"
    )
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "jars").exists():
            if not shutil.which("mvn"):
                raise WatershedError(f"The local Kafka needs Maven. {_INSTALL}")
            shutil.copy(POM, folder)  # Maven writes beside its pom.
            goal = ["dependency:copy-dependencies", "-DoutputDirectory=fetched"]
            _run(["mvn", "--batch-mode", "--quiet", *goal], folder, "Maven could not fetch Kafka")
            (folder / "fetched").rename(folder / "jars")
    return folder / "jars"


def _check_java() -> None:
    if not shutil.which("java"):
        raise WatershedError(f"The local Kafka needs Java. {_INSTALL}")
    said = subprocess.run(["java", "-version"], capture_output=True, text=True, check=False).stderr
    version = re.search(r'version "(\d+)', said)
    if not version or int(version[1]) < _JAVA:
        raise WatershedError(f"The `java` on the PATH can't run Kafka 4. {_INSTALL}")


@contextmanager
def running(
    folder: Path, port: int, overrides: Mapping[str, object] | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """A broker that is ready for clients. Its data and its log stay in ``folder``."""
    # On a small machine, the optimising compiler takes more from the worker than it gives back.
    java = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", f"{jars()}/*"]
    _check_free(port)
    folder.mkdir(parents=True, exist_ok=True)
    properties = _properties(port) | dict(overrides or {})
    (folder / "server.properties").write_text("".join(f"{k}={v}\n" for k, v in properties.items()))
    if not (folder / "data" / "meta.properties").exists():
        cluster = base64.urlsafe_b64encode(uuid4().bytes).decode().rstrip("=")
        arguments = ["format", f"--cluster-id={cluster}", "--config=server.properties"]
        _run([*java, "kafka.tools.StorageTool", *arguments], folder, "Kafka could not be set up")

    log = folder / "broker.log"
    with log.open("wb") as output:
        options = ["-Dorg.slf4j.simpleLogger.showDateTime=true"]
        broker = subprocess.Popen(
            [*java, *options, "kafka.Kafka", "server.properties"],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,  # Its owner stops it, once its clients have finished.
        )
    try:
        deadline = time.monotonic() + _START_SECONDS
        while b"Kafka Server started" not in log.read_bytes():
            if broker.poll() is not None or time.monotonic() > deadline:
                raise WatershedError(f"Kafka did not start. Its log is {log}.")
            time.sleep(0.1)
        yield broker
    finally:
        broker.terminate()
        broker.wait()


def _properties(port: int) -> dict[str, object]:
    controller = f"127.0.0.1:{free_port()}"
    return {
        "process.roles": "broker,controller",
        "node.id": 1,
        "controller.quorum.voters": f"1@{controller}",
        "controller.listener.names": "CONTROLLER",
        "listeners": f"CLIENTS://127.0.0.1:{port},CONTROLLER://{controller}",
        "inter.broker.listener.name": "CLIENTS",
        "listener.security.protocol.map": "CLIENTS:PLAINTEXT,CONTROLLER:PLAINTEXT",
        "log.dirs": "data",
        # With no replica, only the disk can make an acknowledged post survive a power cut.
        "log.flush.interval.messages": 1,
        "log.cleaner.dedupe.buffer.size": 64 * 2**20,
        "num.partitions": 4,
        "group.initial.rebalance.delay.ms": 0,
        "offsets.topic.num.partitions": 1,
        "offsets.topic.replication.factor": 1,
        "transaction.state.log.num.partitions": 1,
        "transaction.state.log.replication.factor": 1,
        "transaction.state.log.min.isr": 1,
        "share.coordinator.state.topic.replication.factor": 1,
        "share.coordinator.state.topic.min.isr": 1,
    }


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def _check_free(port: int) -> None:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        raise WatershedError(
            f"Port {port} is in use. Choose another with --port, or `up --kafka-port`."
        ) from None


def _run(command: list[str], folder: Path, failure: str) -> None:
    done = subprocess.run(
        command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
    if done.returncode:
        first_line = (done.stdout + done.stderr).strip().partition("\n")[0]
        raise WatershedError(f"{failure}: {first_line}")
