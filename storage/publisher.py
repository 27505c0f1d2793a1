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

from storage import snapshots
from storage.changes import Changes
from storage.errors import WatershedError
from storage.folder import DataFolder
from storage.pulse import Pulse, pulse_file
from storage.rows import Ledger, Post, Score, Vectors
from storage.store import Store
from storage.views import PRIVATE, VIEWS, View, write_catalog

ABANDONED_SECONDS = 300


class Publisher:
    def __init__(self, store: Store, folder: DataFolder, partition: int, ledger: Ledger) -> None:
        self._store = store
        self._folder = folder
        self._root = folder.published
        self._partition = partition
        self._stale: set[tuple[View, int]] = set()
        self._commits = ledger.commits
        self._withdrawn = True  # The last owner may have died before it reached the snapshots.

        _fence(folder, partition)
        self._drafts = self._root / f".drafts-{partition}-{uuid4().hex}"
        self._drafts.mkdir(parents=True)

        self._seal = self._root / f".sealed-{partition}"
        sealed = self._seal.exists() and self._seal.read_text() == _seal_of(ledger)
        self._seal.unlink(missing_ok=True)
        for view in VIEWS + PRIVATE:
            numbered_as = Post if view.rows in (Score, Vectors) else view.rows
            rows = ledger.next_ids.get(numbered_as.table, 0)
            due = {self._file(view, n): n for n in range(rows // view.segment_rows + 1)}
            (self._root / view.name).mkdir(exist_ok=True)
            present = set(self._root.glob(f"{view.name}/{partition}-*"))
            for file in present - due.keys():
                file.unlink()
            self._stale |= {
                (view, n) for file, n in due.items() if not (sealed and file in present)
            }
        self.publish()
        write_catalog(folder)

    def note(self, changes: Changes) -> None:
        self._commits = changes.ledger.commits
        self._withdrawn |= changes.withdraws
        for view in VIEWS + PRIVATE:
            ids = changes.rows.get(view.rows, ())
            self._stale.update((view, s) for s in {n // view.segment_rows for n in ids})

    def publish(self) -> None:
        try:
            os.utime(self._drafts)  # The sign of life.
        except FileNotFoundError:
            raise WatershedError(
                f"Another worker has taken over partition {self._partition}, or {self._root} was "
                "removed. Nothing is lost: start this one again."
            ) from None
        if self._stale:
            self._replace_stale()
        if self._withdrawn:
            snapshots.withdraw(self._folder)
            self._withdrawn = False

    def _replace_stale(self) -> None:
        files = {}
        for view, segment in self._stale:
            first, draft = segment * view.segment_rows, self._drafts / f"{view.name}-{segment}"
            within = f"BETWEEN {first} AND {first + view.segment_rows - 1}"
            self._store.export(view.query.format(within=within), draft)
            files[draft] = self._file(view, segment)
        stamp = self._folder.stamp(self._partition)
        (self._drafts / "stamp").write_text(f"{self._commits} {uuid4().hex}")
        # Moved away, not unlinked, so that an owner that has been fenced fails here.
        with suppress(FileNotFoundError):
            stamp.replace(self._drafts / "stamp-before")
        for draft, file in files.items():
            draft.replace(file)
        (self._drafts / "stamp").replace(stamp)
        self._stale.clear()

    def beat(self, pulse: Pulse) -> None:
        (draft := self._drafts / "pulse").write_text(pulse.model_dump_json())
        draft.replace(pulse_file(self._folder, self._partition))

    def seal(self, ledger: Ledger) -> None:
        """Record that the files are whole, which spares the next owner from rewriting them."""
        self.publish()
        draft = self._drafts / "seal"
        draft.write_text(_seal_of(ledger))
        draft.replace(self._seal)
        shutil.rmtree(self._drafts)

    def _file(self, view: View, segment: int) -> Path:
        return self._root / view.name / f"{self._partition}-{segment}.parquet"


def _seal_of(ledger: Ledger) -> str:
    """With the views, so that the seal of a release that keeps other ones doesn't count."""
    layout = (f"{view.name}/{view.segment_rows}" for view in VIEWS + PRIVATE)
    return " ".join([str(ledger.commits), *layout])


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
            folder.stamp(partition).unlink(missing_ok=True)
            for file in folder.published.glob(f"*/{partition}-*.parquet"):
                file.unlink()
