"""Immutable copies of the published Parquet, holding only those who may be trained on."""

import glob
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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
            views.create_view(db, table, glob.escape(str(self.file(table))))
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
            with _drafts(folder) as (pinned, draft):
                try:
                    return _write(folder, pinned, draft)
                except (OSError, duckdb.Error):
                    if pinned.exists() and draft.exists():
                        raise
    raise WatershedError(
        f"{_ATTEMPTS} times, an erasure or a worker's start cancelled the snapshot. Run it again."
    )


@contextmanager
def _drafts(folder: DataFolder) -> Iterator[tuple[Path, Path]]:
    # Hard links can't leave their file system, and the two folders may be on different ones.
    paths = [root / f".snapshot-{uuid4().hex}" for root in (folder.published, folder.snapshots)]
    try:
        for path in paths:
            path.mkdir()
        yield paths[0], paths[1]
    finally:
        _discard_drafts(folder)


def _write(folder: DataFolder, pinned: Path, draft: Path) -> Manifest:
    now = datetime.now(UTC)
    commits = {partition: _pin(folder, partition, pinned) for partition in folder.partitions()}
    if not commits or commits.keys() != set(range(max(commits) + 1)):
        raise WatershedError(
            f"{folder.published} lacks a partition. Workers on several hosts must share it."
        )
    rows = {}
    with views.open_memory() as db:
        db.execute("SET threads = 1")  # The other cores belong to the workers.
        for table in TABLES:
            views.create_view(db, table, f"{glob.escape(str(pinned))}/{table}-*.parquet")
            allowed = f"user_id IN ({_WILLING})"
            path = Snapshot(draft).file(table)
            copy = f"COPY (FROM {table} WHERE {allowed}) TO {quoted(path)} (ROW_GROUP_SIZE 16384)"
            [(rows[table],)] = db.execute(copy).fetchall()
    sizes = {table: Snapshot(draft).file(table).stat().st_size for table in TABLES}
    name = f"{now:%Y%m%dT%H%M%S.%fZ}"
    manifest = Manifest(name=name, taken_at=now, commits=commits, rows=rows, bytes=sizes)
    (draft / "manifest.json").write_text(manifest.model_dump_json(indent=2) + "\n")
    for path in draft.iterdir():
        sync(path)
        path.chmod(0o400)
    draft.rename(folder.snapshots / name)
    return manifest


def _pin(folder: DataFolder, partition: int, pinned: Path) -> int:
    """Link the files of one publication, without ever holding up the partition's worker."""
    deadline = time.monotonic() + _PUBLICATION_SECONDS
    while time.monotonic() < deadline and pinned.exists():
        with suppress(FileNotFoundError):
            before = folder.publication(partition)
            for table in TABLES:
                for stale in pinned.glob(f"{table}-{partition}-*"):
                    stale.unlink()
                for file in folder.published.glob(f"{table}/{partition}-*.parquet"):
                    os.link(file, pinned / f"{table}-{file.name}")
            if before and folder.publication(partition) == before:
                return int(before.split()[0])
        time.sleep(0.05)
    raise (WatershedError if pinned.exists() else FileNotFoundError)(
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
    published = glob.escape(str(folder.published))
    for snapshot in listed(folder):
        with suppress(duckdb.Error), views.open_memory() as db:
            for table in ("users", "profiles"):
                views.create_view(db, table, f"{published}/{table}/*.parquet")
            views.create_view(db, "held", glob.escape(str(snapshot.file("profiles"))))
            # Someone who is erased and consents again has the same id, and a new number.
            willing = f"FROM profiles WHERE user_id IN ({_WILLING})"
            if not db.sql(f"FROM held ANTI JOIN ({willing}) USING (number, user_id)").fetchall():
                continue
        _discard(snapshot.path)  # Also when nobody can tell whom it holds.


def _discard_drafts(folder: DataFolder) -> None:
    for root in (folder.published, folder.snapshots):
        for path in root.glob(".snapshot-*"):
            _discard(path)


def _discard(path: Path) -> None:
    """By a rename first, so that a reader or a writer finds all of it or none."""
    gone = path.with_name(f".snapshot-{uuid4().hex}")
    with suppress(FileNotFoundError):
        path.rename(gone)
        shutil.rmtree(gone)
