"""What both kinds of retraining share: sparing a repeat, registering, and promoting."""

from collections.abc import Callable
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from duckdb import DuckDBPyConnection

from jobs.nightly.cards import card_of
from jobs.nightly.result import Result, Skipped
from models.registry import Record, Registry, State
from storage.snapshots import Snapshot


def fingerprint(db: DuckDBPyConnection, query: str, *more: object) -> str:
    [rows] = db.sql(f"SELECT count(*), sum(hash(found)) FROM ({query}) found").fetchall()
    return sha256(repr((rows, more)).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Contest:
    """One candidate against the model that served when the job began."""

    registry: Registry
    state: State
    current: str | None
    snapshot: Snapshot
    obstacle: str = ""  # Why no candidate can be promoted now.

    def repeated(self, inputs: str) -> Result | None:
        """How an earlier run on the same inputs ended, if there was one."""
        for record in self.registry.records():
            if record.inputs != inputs:
                continue
            if record.objections or record.rival != self.current or self._why_not():
                return Result("skipped", f"No verdict has changed since {record.version}.")
            return self._promote(record)  # It passed, and its run was stopped or held back.
        return None

    def enter(self, record: Record, save: Callable[[Path], None]) -> Result:
        if not self.snapshot.path.exists():
            raise Skipped("Someone in the snapshot withdrew, so the candidate was thrown away.")
        self.registry.add(record, save, card_of(record))
        if record.objections:
            return Result("refused", f"{record.version}: {' '.join(record.objections)}")
        return self._promote(record)

    def _why_not(self) -> str:
        return self.obstacle or f"{self.state.current} is pinned" * self.state.pinned

    def _promote(self, record: Record) -> Result:
        gain = f"{record.version} gains {record.metrics['gain']['value']:+.3f} macro-F1"
        why_not = self._why_not()
        if not why_not and self.registry.promote(record.version, self.current, self.state):
            return Result("promoted", f"{gain} on {self.current or 'the commonest label'}.")
        return Result(
            "done",
            f"{gain} and passes, but {why_not or 'another was promoted meanwhile'}. To use it: "
            f"watershed models promote {record.version}",
        )
