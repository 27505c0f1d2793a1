"""Keeps one partition's Parquet in step with its store.

A row always lives in the same file, the segment of its ``id``, and a file is only ever replaced by
an atomic rename. So a reader meets no half-written file, no vanished one and no row twice, and an
erased row leaves the Parquet at the next publication.
"""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from storage.changes import Changes
from storage.errors import WatershedError
from storage.folder import DataFolder
from storage.rows import Ledger, Post, Score
from storage.store import Store
from storage.views import VIEWS, View, write_catalog

SEGMENT_ROWS = 8192
ABANDONED_SECONDS = 300


class Publisher:
    def __init__(self, store: Store, folder: DataFolder, partition: int, ledger: Ledger) -> None:
        self._store = store
        self._root = folder.published
        self._partition = partition
        self._stale: set[tuple[View, int]] = set()

        _fence(folder, partition)
        self._drafts = self._root / f".drafts-{partition}-{uuid4().hex}"
        self._drafts.mkdir(parents=True)

        self._seal = self._root / f".sealed-{partition}"
        sealed = self._seal.exists() and self._seal.read_text() == str(ledger.commits)
        self._seal.unlink(missing_ok=True)
        for view in VIEWS:
            rows = ledger.next_ids.get((Post if view.rows is Score else view.rows).table, 0)
            due = {self._file(view, n): n for n in range(rows // SEGMENT_ROWS + 1)}
            (self._root / view.rows.table).mkdir(exist_ok=True)
            present = set(self._root.glob(f"{view.rows.table}/{partition}-*"))
            for file in present - due.keys():
                file.unlink()
            self._stale |= {
                (view, n) for file, n in due.items() if not (sealed and file in present)
            }
        self.publish()
        write_catalog(folder)

    def note(self, changes: Changes) -> None:
        for view in VIEWS:
            ids = changes.rows.get(view.rows, ())
            self._stale.update((view, segment) for segment in {n // SEGMENT_ROWS for n in ids})

    def publish(self) -> None:
        try:
            os.utime(self._drafts)  # The sign of life.
        except FileNotFoundError:
            raise WatershedError(
                f"Another worker has taken over partition {self._partition}, or {self._root} was "
                "removed. Nothing is lost: start this one again."
            ) from None
        draft = self._drafts / "segment"
        for view, segment in self._stale:
            first = segment * SEGMENT_ROWS
            rows = f"id BETWEEN {first} AND {first + SEGMENT_ROWS - 1} AND {view.condition}"
            self._store.export(f"SELECT {view.columns} FROM {view.rows.table} WHERE {rows}", draft)
            draft.replace(self._file(view, segment))
        self._stale.clear()

    def seal(self, ledger: Ledger) -> None:
        """Record that the files are whole, which spares the next owner from rewriting them."""
        self.publish()
        draft = self._drafts / "seal"
        draft.write_text(str(ledger.commits))
        draft.replace(self._seal)
        self._drafts.rmdir()

    def _file(self, view: View, segment: int) -> Path:
        return self._root / view.rows.table / f"{self._partition}-{segment}.parquet"


def _fence(folder: DataFolder, partition: int) -> None:
    """A former owner that wakes finds its drafts folder gone, and so can't publish old rows."""
    for drafts in folder.published.glob(f".drafts-{partition}-*"):
        shutil.rmtree(drafts, ignore_errors=True)


def unpublish_if_abandoned(folder: DataFolder, partition: int) -> None:
    """Remove a partition's files if its owner has long been publishing to some other folder."""
    with suppress(FileNotFoundError):  # It is changing hands, so it is not abandoned.
        signs_of_life = [d.stat().st_mtime for d in folder.published.glob(f".drafts-{partition}-*")]
        if time.time() - max(signs_of_life, default=0) > ABANDONED_SECONDS:
            _fence(folder, partition)
            for file in folder.published.glob(f"*/{partition}-*.parquet"):
                file.unlink()
