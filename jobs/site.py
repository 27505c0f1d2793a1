"""What ``watershed up`` and ``watershed console`` run."""

import os
import socket
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from filelock import FileLock, Timeout

from jobs import local_kafka
from jobs.supervisor import Part, python, stop_signal
from jobs.terminal import err
from storage import logins
from storage.errors import WatershedError
from storage.folder import EMBEDDED
from storage.store import lock
from streams.kafka.topics import ensure_topics
from streams.settings import Settings

_PARTS = {"scheduler": ("jobs", "jobs", "serve"), "console": ("jobs", "console")}
_WORKER = {"worker": ("faust", "-A", "streams", "--quiet", "worker")}
_MONITOR = {"monitor": ("jobs", "monitor")}


def run_site(settings: Settings, embedded: bool, kafka_port: int) -> None:
    stop, folder = stop_signal(), settings.folder
    env = os.environ | {"WATERSHED_CONSOLE_PORT": str(settings.console_port)}
    _check_port(settings)
    folder.create()
    with ExitStack() as stack:
        parts = []
        if not embedded and "broker" not in settings.model_fields_set:
            if folder.owner() == EMBEDDED:
                raise WatershedError(f"{folder.root} holds the data of {EMBEDDED}. Add --embedded.")
            env["WATERSHED_BROKER"] = f"127.0.0.1:{kafka_port}"
            settings = settings.model_copy(update={"broker": env["WATERSHED_BROKER"]})
            stack.callback(lock(folder.kafka).release)
            err.print("Starting Kafka. The first time, Maven fetches it (43 MB).")
            start = partial(local_kafka.running, folder.kafka, kafka_port)
            parts.append(stack.enter_context(Part("broker", start)))
        # No restart would cure a failure here.
        folder.claim(EMBEDDED if embedded else ensure_topics(settings).owner)
        for name, arguments in ((_MONITOR if embedded else _WORKER) | _PARTS).items():
            parts.append(stack.enter_context(Part(name, partial(python, *arguments, env=env))))
        err.print(f"Watershed is up{f', on {settings.broker}' * (not embedded)}. Ctrl-C stops it.")
        while not stop.wait(0.2):
            for part in parts:
                part.keep_running()
        err.print("Stopping.")


def _check_port(settings: Settings) -> None:
    try:
        family, *_ = socket.getaddrinfo(settings.console_host, None)[0]
        socket.create_server((settings.console_host, settings.console_port), family=family).close()
    except OSError as error:
        raise WatershedError(
            f"The console can't listen on {settings.console_host}:{settings.console_port} "
            f"({error.strerror}). Choose another port with --port."
        ) from None


def run_console(settings: Settings, until: Callable[[], object]) -> None:
    from streams.console.server import address, serving

    _check_port(settings)
    settings.folder.create()
    try:
        # A second one, with other settings, could take alerts and send no notice of them.
        alone = FileLock(settings.folder.locks / "console").acquire(timeout=0)
    except Timeout:
        raise WatershedError(f"A console is already running on {settings.folder.root}.") from None
    with alone, serving(settings):
        err.print(f"The console is at {address(settings)}")
        if not logins.names(settings.folder):
            err.print("Nobody can sign in yet. Run: watershed logins add NAME", style="yellow")
        exposed = settings.console_host not in ("127.0.0.1", "::1", "localhost")
        if exposed and not address(settings).startswith("https:"):
            err.print("Passwords and posts cross the network unencrypted.", style="yellow")
        until()
