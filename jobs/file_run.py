"""What the commands that read a file share: accounting for every record."""

from collections.abc import Iterator

from jobs.terminal import counted, err, inert
from storage.errors import WatershedError
from storage.events import Delivery, Rejection
from storage.files import COLUMN_REMEDY, EventFile

_SHOWN = 10


class Tally:
    """Passes a file's records through, and counts them."""

    def __init__(self, file: EventFile, stored: bool = True) -> None:
        self._stored = stored  # Whether what it rejects will be among the dead letters.
        self._file = file
        self.total = file.count
        self.read = 0
        self.rejected = 0

    def __iter__(self) -> Iterator[list[Delivery]]:
        for record in self._file:
            for delivery in record:
                if isinstance(delivery.event, Rejection):
                    self._reject(delivery.origin, delivery.event.cause)
                else:
                    self.read += 1
            yield record

    def _reject(self, origin: str, cause: str) -> None:
        self.rejected += 1
        if self.rejected <= _SHOWN:
            err.print(inert(f"Rejected {origin}: {cause}"), style="yellow")

    def finish(self, verb: str, outcome: str = "") -> None:
        err.print(f"{verb} {counted(self.read, 'event')}, rejected {self.rejected:,}{outcome}.")
        if self.rejected > _SHOWN and self._stored:
            err.print('To see every cause: watershed sql "FROM dead_letters"')
        if not self.read:
            remedy = f" {COLUMN_REMEDY}" if self.rejected else ""
            raise WatershedError(f"{self._file.name} holds no event that could be read.{remedy}")
