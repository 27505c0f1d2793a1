"""Immutable versions of one kind of model, and which of them is current."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, TypeVar

from filelock import FileLock

from models.bundle import ModelError

FORMAT = 1

Kind = Literal["timeline", "hierarchy"]
KINDS: tuple[Kind, ...] = ("timeline", "hierarchy")


@dataclass(frozen=True)
class Record:
    """Where a version came from, and what the gate made of it."""

    version: str
    created_at: str = field(default_factory=lambda: datetime.now(UTC).isoformat())
    origin: str = "retrained"  # Or ``bundled``, or ``imported``.
    base: str | None = None  # The version that it was trained from.
    rival: str | None = None  # The version that it was compared with.
    snapshot: str | None = None
    inputs: str | None = None  # A hash of what it learned from, to spare a run that would repeat.
    seed: int | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, Any] = field(default_factory=dict)
    objections: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class State:
    served: list[str] = field(default_factory=list)  # The current version last.
    pinned: bool = False

    @property
    def current(self) -> str | None:
        return self.served[-1] if self.served else None

    def status_of(self, record: Record) -> str:
        if record.version == self.current:
            return "pinned" if self.pinned else "current"
        if record.version in self.served:
            return "earlier"
        return "refused" if record.objections else "passed"


_Stored = TypeVar("_Stored", Record, State)


class Registry:
    """Each change is one rename, so a reader needs no lock and a kill leaves it whole."""

    def __init__(self, root: Path, kind: Kind) -> None:
        self.kind = kind
        self._root = root / kind

    def folder(self, version: str) -> Path:
        return self._root / version

    def state(self) -> State:
        path = self._root / "current.json"
        return _read(State, path) if path.exists() else State()

    def records(self) -> list[Record]:
        """Oldest first."""
        found = (_read(Record, path) for path in self._root.glob("[!.]*/record.json"))
        return sorted(found, key=lambda record: record.created_at)

    def record(self, version: str | None) -> Record | None:
        return next((record for record in self.records() if record.version == version), None)

    def add(self, record: Record, save: Callable[[Path], None], card: str) -> None:
        """A version that is here already stays as it is."""
        if Path(record.version).name != record.version or record.version.startswith("."):
            raise ModelError(f"{record.version} can't name a version: it is not a plain file name.")
        with self._changing():
            if self.folder(record.version).exists():
                return
            draft = self._root / ".draft"
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            save(draft)
            (draft / "card.md").write_text(card, encoding="utf-8")
            _write(record, draft / "record.json")
            for path in filter(Path.is_file, draft.rglob("*")):
                _sync(path)
            draft.rename(self.folder(record.version))

    def promote(self, version: str, over: str | None, expected: State | None = None) -> bool:
        """Make it current and lift any pin, unless the state is no longer the ``expected`` one.

        ``over`` has served until now, if nothing was ever promoted.
        """
        with self._changing():
            state = self.state()
            if expected not in (None, state):
                return False
            earlier = state.served or ([over] if over else [])
            self._set(State([*(other for other in earlier if other != version), version]))
        return True

    def rollback(self, version: str | None, check: Callable[[str], object]) -> str:
        """Go back to a version that has served, by default the last, and pin it."""
        with self._changing():
            state = self.state()
            if version is None and len(state.served) < 2:
                raise ModelError(f"No earlier {self.kind} model has served, to roll back to.")
            version = version or state.served[-2]
            if version not in state.served:
                raise ModelError(
                    f"{version} was not promoted before the current {self.kind} model."
                )
            check(version)
            served = state.served[: state.served.index(version) + 1]
            self._set(State(served, pinned=True))
        return version

    def _set(self, state: State) -> None:
        _write(state, draft := self._root / ".current.json")
        _sync(draft)
        draft.replace(self._root / "current.json")

    @contextmanager
    def _changing(self) -> Iterator[None]:
        self._root.mkdir(parents=True, exist_ok=True)
        with FileLock(self._root / ".lock"):
            yield


def version_of(folder: Path, name: str) -> str:
    """From a hash of a model's files."""
    digest = hashlib.sha256()
    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
        if path.name not in ("card.md", "record.json"):
            digest.update(path.read_bytes())
    return f"{name}-{digest.hexdigest()[:10]}"


def _write(content: Record | State, path: Path) -> None:
    path.write_text(json.dumps({"format": FORMAT} | asdict(content), indent=2) + "\n")


def _read(kind: type[_Stored], path: Path) -> _Stored:
    try:
        fields = json.loads(path.read_bytes())
        if (found := fields.pop("format")) != FORMAT:
            raise ModelError(f"{path} has format {found}. Upgrade Watershed.")
        return kind(**fields)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise ModelError(f"{path} is damaged ({error}). Restore it, or remove it.") from None


def _sync(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())
