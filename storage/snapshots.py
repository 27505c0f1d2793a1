"""Immutable copies of the published Parquet, holding only those who may be trained on."""

import glob
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import uuid4

import duckdb
from filelock import FileLock
from pydantic import BaseModel

from storage import views
from storage.errors import WatershedError
from storage.folder import DataFolder, sync
from storage.pins import Pins
from storage.store import quoted

FORMAT = 1
TABLES = ("users", "profiles", "posts", "scores", "features", "labels")

_WILLING = "SELECT user_id FROM users WHERE monitoring AND training"
_ATTEMPTS = 3
_PUBLICATION_SECONDS = 30
_TAKE_ANOTHER = "Take another: watershed jobs run snapshot"


class Manifest(BaseModel):
    format: int = FORMAT
    name: str
    taken_at: datetime
    commits: dict[int, int]  # How far each partition had come.
    rows: dict[str, int]
    bytes: dict[str, int]


@dataclass(frozen=True)
class Snapshot:
    path: Path

    def connect(self) -> duckdb.DuckDBPyConnection:
        """A view of each table."""
        try:
            manifest = Manifest.model_validate_json((self.path / "manifest.json").read_bytes())
            sizes = {table: self.file(table).stat().st_size for table in manifest.bytes}
        except (OSError, ValueError):
            raise WatershedError(f"{self.path} is not whole. {_TAKE_ANOTHER}") from None
        if manifest.format != FORMAT:
            raise WatershedError(f"{self.path} has format {manifest.format}. Upgrade Watershed.")
        if sizes != manifest.bytes:
            raise WatershedError(f"{self.path} differs from its manifest. {_TAKE_ANOTHER}")
        db = views.open_memory()
        for table in TABLES:
            views.create_view(db, table, [glob.escape(str(self.file(table)))])
        return db

    def file(self, table: str) -> Path:
        return self.path / f"{table}.parquet"


def listed(folder: DataFolder) -> list[Snapshot]:
    """Oldest first."""
    return [Snapshot(path) for path in sorted(folder.snapshots.glob("[0-9]*Z"))]


def take(folder: DataFolder) -> Manifest:
    folder.snapshots.mkdir(exist_ok=True)
    with FileLock(folder.snapshots / ".lock"):
        for _ in range(_ATTEMPTS):
            _discard_drafts(folder)
            (draft := folder.snapshots / f".snapshot-{uuid4().hex}").mkdir()
            try:
                return _write(folder, draft)
            except (OSError, duckdb.Error):
                if draft.exists():
                    raise
            finally:
                _discard_drafts(folder)
    raise WatershedError(
        f"{_ATTEMPTS} times, an erasure or a worker's start cancelled the snapshot. Run it again."
    )


def _write(folder: DataFolder, draft: Path) -> Manifest:
    now, partitions, rows = datetime.now(UTC), folder.partitions(), {}
    if not partitions or partitions[-1] >= len(partitions):
        raise WatershedError(
            f"{folder.published} lacks a partition. Workers on several hosts must share it."
        )
    with Pins() as pins, views.open_memory() as db:
        held = {partition: _pin(folder, partition, pins) for partition in partitions}
        db.execute("SET threads = 1")  # The other cores belong to the workers.
        for table in TABLES:
            views.create_view(db, table, (name for _, own in held.values() for name in own[table]))
            willing = f"FROM {table} WHERE user_id IN ({_WILLING})"
            path = Snapshot(draft).file(table)
            copy = f"COPY ({willing}) TO {quoted(path)} (ROW_GROUP_SIZE 16384)"
            [(rows[table],)] = db.execute(copy).fetchall()
    commits = {partition: commit for partition, (commit, _) in held.items()}
    sizes = {table: Snapshot(draft).file(table).stat().st_size for table in TABLES}
    name = f"{now:%Y%m%dT%H%M%S.%fZ}"
    manifest = Manifest(name=name, taken_at=now, commits=commits, rows=rows, bytes=sizes)
    (draft / "manifest.json").write_text(manifest.model_dump_json(indent=2) + "\n")
    for path in draft.iterdir():
        sync(path)
        path.chmod(0o400)
    draft.rename(folder.snapshots / name)
    return manifest


def _pin(folder: DataFolder, partition: int, pins: Pins) -> tuple[int, dict[str, list[str]]]:
    """The commit and the files of one publication. The partition's worker is never held up."""
    deadline = time.monotonic() + _PUBLICATION_SECONDS
    while time.monotonic() < deadline:
        with Pins() as attempt:
            before = folder.publication(partition)
            files = {table: attempt.hold(folder.files(table, partition)) for table in TABLES}
            if before and folder.publication(partition) == before:
                pins.enter_context(attempt.pop_all())
                return int(before.split()[0]), files
        time.sleep(0.05)
    raise WatershedError(
        f"Partition {partition} is only partly published. Start its monitor, and run this again."
    )


def prune(folder: DataFolder, kept: int, days: float) -> None:
    oldest = f"{datetime.now(UTC) - timedelta(days=days):%Y%m%dT%H%M%S}"
    for age, snapshot in enumerate(reversed(listed(folder))):
        if age >= kept or snapshot.path.name < oldest:
            _discard(snapshot.path)


def withdraw(folder: DataFolder) -> None:
    """Delete each snapshot that holds someone who is no longer published as willing."""
    _discard_drafts(folder)  # First, so that none becomes a snapshot behind the loop.
    for snapshot in listed(folder):
        with suppress(duckdb.Error), Pins() as pins, views.open_memory() as db:
            for table in ("users", "profiles"):
                views.create_view(db, table, pins.hold(folder.files(table)))
            views.create_view(db, "held", pins.hold([snapshot.file("profiles")]))
            # Someone who is erased and consents again has the same id, and a new number.
            willing = f"FROM profiles WHERE user_id IN ({_WILLING})"
            if not db.sql(f"FROM held ANTI JOIN ({willing}) USING (number, user_id)").fetchall():
                continue
        _discard(snapshot.path)  # Also when nobody can tell whom it holds.


def _discard_drafts(folder: DataFolder) -> None:
    for path in folder.snapshots.glob(".snapshot-*"):
        _discard(path)


def _discard(path: Path) -> None:
    """By a rename first, so that a reader or a writer finds all of it or none."""
    gone = path.with_name(f".snapshot-{uuid4().hex}")
    with suppress(FileNotFoundError):
        path.rename(gone)
        shutil.rmtree(gone, ignore_errors=True)  # Another partition may be at it too.
