"""What ``watershed up`` runs."""

import os
from contextlib import ExitStack
from functools import partial

from jobs import local_kafka
from jobs.supervisor import Part, python, stop_signal
from jobs.terminal import err
from storage.store import lock
from streams.kafka.topics import ensure_topics
from streams.settings import Settings


def run_site(settings: Settings, kafka_port: int) -> None:
    stop, folder, env = stop_signal(), settings.folder, dict(os.environ)
    folder.create()
    with ExitStack() as stack:
        parts = []
        if "broker" not in settings.model_fields_set:
            env["WATERSHED_BROKER"] = f"127.0.0.1:{kafka_port}"
            settings = Settings.load(broker=env["WATERSHED_BROKER"])
            stack.callback(lock(folder.kafka).release)
            err.print("Starting Kafka. The first time, Maven fetches it (43 MB).")
            start = partial(local_kafka.running, folder.kafka, kafka_port)
            parts.append(stack.enter_context(Part("broker", start)))
        folder.claim(ensure_topics(settings).owner)  # No restart would cure a failure here.
        for name, arguments in {
            "worker": ("faust", "-A", "streams", "--quiet", "worker"),
            "scheduler": ("jobs", "jobs", "serve"),
        }.items():
            parts.append(stack.enter_context(Part(name, partial(python, *arguments, env=env))))
        err.print(f"Watershed is up, on {settings.broker}. Ctrl-C stops it.")
        while not stop.wait(0.2):
            for part in parts:
                part.keep_running()
        err.print("Stopping.")
