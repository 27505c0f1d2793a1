"""Keeps the parts of ``watershed up`` running, and stops them in order."""

import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from types import TracebackType
from typing import Self

from jobs.terminal import err
from streams.failure import describe

Start = Callable[[], AbstractContextManager[subprocess.Popen[bytes]]]

_STOP_SECONDS = 60
_LONGEST_PAUSE = 30
_STEADY_SECONDS = 60  # A part that ran for this long is started again at once.


def stop_signal() -> threading.Event:
    """Set by Ctrl-C, by a service manager, or when the terminal closes."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stop.set())
    return stop


@contextmanager
def python(*arguments: str, env: Mapping[str, str]) -> Iterator[subprocess.Popen[bytes]]:
    # In a session of its own, or Ctrl-C would reach the broker before the worker has finished.
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", *arguments],
        env=env,
        stdin=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


class Part:
    """A process that runs for as long as its block. A failure to start it is raised only once."""

    def __init__(self, name: str, start: Start) -> None:
        self._name, self._start = name, start
        self._running = ExitStack()
        self._restart_at: float | None = None
        self._pause = 0.0

    def __enter__(self) -> Self:
        self._started_at = time.monotonic()
        self._process = self._running.enter_context(self._start())
        self._restart_at = None
        err.print(f"Started the {self._name} (process {self._process.pid}).")
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        self._running.close()

    def keep_running(self) -> None:
        if self._restart_at is None and (status := self._process.poll()) is not None:
            self._running.close()
            self._wait(f"exited with status {status}")
        if self._restart_at is not None and time.monotonic() >= self._restart_at:
            try:
                self.__enter__()
            except Exception as error:
                self._wait(f"did not start ({describe(error)})")

    def _wait(self, what: str) -> None:
        steady = time.monotonic() - self._started_at > _STEADY_SECONDS
        self._pause = 1 if steady else min(_LONGEST_PAUSE, max(1, 2 * self._pause))
        self._restart_at = time.monotonic() + self._pause
        err.print(f"The {self._name} {what}. Trying again in {self._pause:.0f} s.", style="yellow")
