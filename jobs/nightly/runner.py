"""Runs one job, never twice at once, and records how it went."""

from datetime import UTC, datetime
from importlib import import_module

from cronsim import CronSim
from filelock import FileLock, Timeout

from jobs.nightly.result import Result, Skipped
from storage import job_runs
from storage.errors import WatershedError
from storage.folder import DataFolder
from storage.job_runs import JobRun
from streams.failure import describe
from streams.settings import NEVER, Settings

JOBS = ("snapshot", "retrain-timeline", "retrain-hierarchy", "drift")  # In the order to catch up.


class AlreadyRunningError(WatershedError):
    pass


def schedule_of(job: str, settings: Settings) -> str | None:
    expression: str = getattr(settings, f"{job.replace('-', '_')}_cron")
    return None if expression == NEVER else expression


def run_job(job: str, settings: Settings, only_if_due: bool = False) -> Result | None:
    folder = settings.folder
    try:
        # A second's grace, since whoever reads the history tries the lock too.
        held = _lock(folder, job).acquire(timeout=1)
    except Timeout:
        raise AlreadyRunningError(f"{job} is already running.") from None
    with held:
        _close_interrupted(folder, job)
        if only_if_due and not is_due(job, settings):
            return None
        run = job_runs.begin(folder, job)
        try:
            result: Result = import_module(f"jobs.nightly.{job.replace('-', '_')}").run(settings)
        except Skipped as why:
            result = Result("skipped", str(why))
        except Exception as error:
            result = Result("failed", describe(error))
        job_runs.finish(folder, run, *result)
    return result


def is_due(job: str, settings: Settings) -> bool:
    """Whether its last scheduled time has passed with no run since, or only failed ones."""
    if not (expression := schedule_of(job, settings)):
        return False
    due = next(CronSim(expression, datetime.now(UTC), reverse=True))
    return not any(
        run.job == job and run.started_at >= due and run.outcome not in ("failed", "running")
        for run in job_runs.history(settings.folder)
    )


def history(folder: DataFolder) -> list[JobRun]:
    for job in {run.job for run in job_runs.history(folder) if run.outcome == "running"}:
        try:
            with _lock(folder, job).acquire(timeout=0):
                _close_interrupted(folder, job)
        except Timeout:
            continue
    return job_runs.history(folder)


def _lock(folder: DataFolder, job: str) -> FileLock:
    folder.create()
    return FileLock(folder.locks / job)


def _close_interrupted(folder: DataFolder, job: str) -> None:
    """Hold the job's lock first: then a run that is still open has lost its process."""
    for run in job_runs.history(folder):
        if run.job == job and run.outcome == "running":
            job_runs.finish(folder, run.run, "failed", "It was stopped before it finished.")
