"""The unit of work: all that one step writes, to be committed whole or not at all."""

from collections import defaultdict
from typing import TypeVar, cast

from storage.events import Event
from storage.rows import Ledger, Row

R = TypeVar("R", bound=Row)


class Changes:
    def __init__(self, ledger: Ledger | None = None) -> None:
        self.ledger = ledger.model_copy(deep=True) if ledger else Ledger()
        self.rows: dict[type[Row], dict[int, Row | None]] = defaultdict(dict)  # None removes.
        self.forwarded: list[Event] = []  # Events that belong to another partition.
        self.withdraws = False  # Whether someone who could be trained on no longer can.

    def new_id(self, kind: type[Row]) -> int:
        number = self.ledger.next_ids.get(kind.table, 0)
        self.ledger.next_ids[kind.table] = number + 1
        return number

    def put(self, row: R) -> R:
        self.rows[type(row)][row.id] = row
        return row

    def remove(self, kind: type[Row], *ids: int) -> None:
        for number in ids:
            self.rows[kind][number] = None

    def written(self, kind: type[R]) -> list[R]:
        return [cast(R, row) for row in self.rows.get(kind, {}).values() if row is not None]

    def removes(self, kind: type[Row]) -> bool:
        return any(row is None for row in self.rows.get(kind, {}).values())
