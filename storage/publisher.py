"""Keeps one partition's Parquet in step with its store.

A row always lives in the same file, the segment of its ``id``, and a file is only ever replaced by
an atomic rename. So a reader meets no half-written file, no vanished one and no row twice, and an
erased row leaves the Parquet at the next publication.
"""

import shutil
from uuid import uuid4

from storage.changes import Changes
from storage.errors import WatershedError
from storage.folder import DataFolder
from storage.rows import FORMAT, Ledger, Post, Score
from storage.store import Store, quoted
from storage.views import VIEWS, View, write_catalog

SEGMENT_ROWS = 8192


class Publisher:
    def __init__(self, store: Store, folder: DataFolder, partition: int, ledger: Ledger) -> None:
        self._store = store
        self._root = folder.published
        self._partition = partition
        self._stale: set[tuple[View, int]] = set()

        # A former owner that wakes finds its drafts folder gone, and so can't publish old rows.
        for drafts in self._root.glob(f".drafts-{partition}-*"):
            shutil.rmtree(drafts, ignore_errors=True)
        self._drafts = self._root / f".drafts-{partition}-{uuid4().hex}"
        self._drafts.mkdir(parents=True)

        for view in VIEWS:
            (self._root / view.rows.table).mkdir(exist_ok=True)
        self._seal = self._root / f".sealed-{partition}"
        sealed = self._seal.exists() and self._seal.read_text() == str(ledger.commits)
        self._seal.unlink(missing_ok=True)
        for view in VIEWS:
            rows = ledger.next_ids.get((Post if view.rows is Score else view.rows).table, 0)
            for segment in range(rows // SEGMENT_ROWS + 1):
                if not (sealed and (self._root / self._file(view, segment)).exists()):
                    self._stale.add((view, segment))
        self.publish()
        write_catalog(folder)

    def note(self, changes: Changes) -> None:
        for view in VIEWS:
            ids = changes.rows.get(view.rows, ())
            self._stale.update((view, segment) for segment in {n // SEGMENT_ROWS for n in ids})

    def publish(self) -> None:
        if not self._drafts.exists():
            raise WatershedError(
                f"Another worker has taken over partition {self._partition}, or {self._root} was "
                "removed. Nothing is lost: start this one again."
            )
        draft = self._drafts / "segment"
        for view, segment in self._stale:
            first = segment * SEGMENT_ROWS
            self._store.query(f"""
                COPY (
                    SELECT {view.columns} FROM {view.rows.table}
                    WHERE id BETWEEN {first} AND {first + SEGMENT_ROWS - 1} AND {view.condition}
                ) TO {quoted(draft)} (FORMAT parquet, KV_METADATA {{watershed_format: '{FORMAT}'}})
            """)
            draft.replace(self._root / self._file(view, segment))
        self._stale.clear()

    def seal(self, ledger: Ledger) -> None:
        """Record that the files are whole, which spares the next owner from rewriting them."""
        self.publish()
        draft = self._drafts / "seal"
        draft.write_text(str(ledger.commits))
        draft.replace(self._seal)
        self._drafts.rmdir()

    def _file(self, view: View, segment: int) -> str:
        return f"{view.rows.table}/{self._partition}-{segment}.parquet"
