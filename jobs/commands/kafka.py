import signal
import sys
from typing import Annotated

import typer


def kafka(
    port: Annotated[int, typer.Option(min=1, max=65535, help="On 127.0.0.1.")] = 9092,
) -> None:
    """Run a single Apache Kafka node on loopback, until Ctrl-C. Needs Java and Maven."""
    from jobs import local_kafka
    from jobs.terminal import err
    from storage.errors import WatershedError
    from storage.store import lock
    from streams.settings import Settings

    folder = Settings.load().folder
    folder.create()
    held = lock(folder.kafka)
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, lambda *_: sys.exit(0))
    err.print("Starting Kafka. The first time, Maven fetches it (43 MB).")
    with held, local_kafka.running(folder.kafka, port) as broker:
        err.print(f"Kafka is ready at 127.0.0.1:{port}. Its log is {folder.kafka / 'broker.log'}.")
        broker.wait()
    raise WatershedError(f"Kafka has stopped. Its log is {folder.kafka / 'broker.log'}.")
