"""Starts each job at its times, in a process of its own, one after another."""

import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger
from cronsim import CronSim

from jobs.nightly.runner import JOBS, history, is_due, schedule_of
from jobs.terminal import err
from streams.settings import Settings


class _Cron(BaseTrigger):  # type: ignore[misc]
    """In UTC, where no hour comes twice. It also fires at ``first``, to catch up."""

    def __init__(self, expression: str, first: datetime) -> None:
        self._expression, self._first = expression, first

    def get_next_fire_time(self, previous: datetime | None, now: datetime) -> datetime:
        return next(CronSim(self._expression, max(previous, now))) if previous else self._first


class _Processes:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._turn = threading.Lock()
        self._running: subprocess.Popen[bytes] | None = None
        self._stopping = False

    def run(self, job: str) -> None:
        with self._turn:
            if self._stopping or not is_due(job, self._settings):
                return
            command = [sys.executable, "-P", "-m", "jobs", "jobs", "run", job, "--if-due"]
            self._running = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        self._running.wait()
        history(self._settings.folder)  # Which records it, if it was killed.

    def stop(self) -> None:
        with self._turn:
            self._stopping = True
            if self._running:
                self._running.terminate()


@contextmanager
def scheduling(settings: Settings) -> Iterator[None]:
    processes, now = _Processes(settings), datetime.now(UTC)
    scheduler = BackgroundScheduler(
        timezone=UTC,
        executors={"default": ThreadPoolExecutor(1)},
        # By default a job that is a second late is dropped. A second instance waits its turn.
        job_defaults={"misfire_grace_time": None, "coalesce": True, "max_instances": 2},
    )
    for place, job in enumerate(JOBS):
        if expression := schedule_of(job, settings):
            trigger = _Cron(expression, now + timedelta(microseconds=place))
            scheduler.add_job(processes.run, trigger, [job], id=f"{place} {job}", name=job)
            err.print(f"{job}: next at {next(CronSim(expression, now)):%Y-%m-%d %H:%M} UTC")
    scheduler.start()
    try:
        yield
    finally:
        processes.stop()
        scheduler.shutdown()
