"""The history of the scheduled jobs."""

import sqlite3
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import pyarrow as pa
from pyarrow import parquet
from pydantic import BaseModel

from storage import operations
from storage.columns import to_arrow
from storage.folder import DataFolder, write_atomically

Outcome = Literal["running", "done", "promoted", "refused", "skipped", "warning", "failed"]


class JobRun(BaseModel):
    run: int
    job: str
    started_at: datetime
    finished_at: datetime | None
    outcome: Outcome
    reason: str


def begin(folder: DataFolder, job: str) -> int:
    with operations.transaction(folder) as db:
        sql = "INSERT INTO job_runs VALUES (NULL, ?, ?, NULL, 'running', '') RETURNING run"
        [(run,)] = db.execute(sql, [job, datetime.now(UTC).isoformat()]).fetchall()
        _publish(folder, db)
    return int(run)


def finish(folder: DataFolder, run: int, outcome: Outcome, reason: str) -> None:
    with operations.transaction(folder) as db:
        sql = "UPDATE job_runs SET finished_at = ?, outcome = ?, reason = ? WHERE run = ?"
        db.execute(sql, [datetime.now(UTC).isoformat(), outcome, reason, run])
        _publish(folder, db)


def history(folder: DataFolder) -> list[JobRun]:
    """Oldest first."""
    if not folder.operations.exists():
        return []
    with operations.transaction(folder) as db:
        return _runs(db)


def ensure_published(folder: DataFolder) -> None:
    """A view needs a file to read, even before the first run."""
    if not (path := folder.published / "job_runs" / "none.parquet").exists():
        _write(path, [])


def _runs(db: sqlite3.Connection) -> list[JobRun]:
    return [JobRun(**row) for row in db.execute("SELECT * FROM job_runs ORDER BY run")]


def _publish(folder: DataFolder, db: sqlite3.Connection) -> None:
    _write(folder.published / "job_runs" / "runs.parquet", _runs(db))


def _write(path: Path, runs: Sequence[JobRun]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(to_arrow(JobRun, runs), content := pa.BufferOutputStream())
    write_atomically(path, content.getvalue().to_pybytes())
