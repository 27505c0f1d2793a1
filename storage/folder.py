"""What lives where in the data folder."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from filelock import FileLock

from storage.errors import WatershedError
from storage.rows import FORMAT

EMBEDDED = "`watershed run`"


@dataclass(frozen=True)
class DataFolder:
    root: Path

    @property
    def store(self) -> Path:
        """The embedded monitor's DuckDB file, which is its truth."""
        return self.root / "store"

    @property
    def caches(self) -> Path:
        """The workers' DuckDB files, which the state topic can rebuild."""
        return self.root / "cache"

    @property
    def inbox(self) -> Path:
        return self.root / "inbox"

    @property
    def published(self) -> Path:
        return self.root / "published"

    @property
    def views(self) -> Path:
        return self.root / "views.duckdb"

    def stamp(self, partition: int) -> Path:
        """It names a partition's publication, and is absent while the files are being replaced."""
        return self.published / f".stamp-{partition}"

    def publication(self, partition: int) -> str | None:
        """Files that were read between two equal answers are all of one publication."""
        try:
            return self.stamp(partition).read_text()
        except FileNotFoundError:
            return None

    def files(self, view: str, partition: int | None = None) -> list[Path]:
        own = "" if partition is None else f"{partition}-"
        return list((self.published / view).glob(f"{own}*.parquet"))

    def partitions(self) -> list[int]:
        """Those that have been published."""
        return sorted({int(file.name.split("-")[0]) for file in self.files("users")})

    @property
    def snapshots(self) -> Path:
        return self.root / "snapshots"

    @property
    def registry(self) -> Path:
        return self.root / "registry"

    @property
    def operations(self) -> Path:
        """The SQLite file of all that has several writers."""
        return self.root / "operations.sqlite"

    @property
    def locks(self) -> Path:
        return self.root / "locks"

    @property
    def kafka(self) -> Path:
        return self.root / "kafka"

    def create(self) -> None:
        """Make the folder, and keep all that this process writes from now on to its owner."""
        os.umask(0o077)
        self.root.mkdir(parents=True, exist_ok=True)

    def owner(self) -> str | None:
        """What fills this folder: the embedded monitor, or the workers of one state topic."""
        path = self.root / "folder.json"
        if not path.exists():
            return None
        claim = json.loads(path.read_bytes())
        if claim["format"] != FORMAT:
            raise WatershedError(
                f"{self.root} has format {claim['format']}, and this release reads format "
                f"{FORMAT}. Upgrade Watershed."
            )
        return str(claim["owner"])

    def claim(self, owner: str) -> None:
        """Two owners would overwrite each other's files, and miss each other's erasures."""
        self.create()
        with FileLock(self.root / "folder.lock"):
            self.check_open_to(owner)
            if self.owner() is None:
                claim = json.dumps({"format": FORMAT, "owner": owner})
                write_atomically(self.root / "folder.json", claim.encode())

    def check_open_to(self, owner: str) -> None:
        if (current := self.owner()) not in (None, owner):
            raise WatershedError(
                f"{self.root} holds the data of {current}, and can't also hold that of {owner}. "
                "Set WATERSHED_DATA to another folder."
            )


def write_atomically(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{uuid4().hex}")
    draft.write_bytes(content)
    sync(draft)
    draft.replace(path)


def sync(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())
