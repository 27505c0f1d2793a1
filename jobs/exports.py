"""Reads and encodes the export that ``train``, ``evaluate`` and ``backtest`` work on."""

from collections.abc import Iterator
from pathlib import Path

from jobs.file_run import Tally
from jobs.terminal import counted, err, progress_bar
from models.encoder import Encoder
from storage.errors import WatershedError
from storage.files import EventFile, FileOptions
from streams.encoding import NotAssessed
from streams.history import Author, History
from streams.settings import Settings


def read_history(path: Path, options: FileOptions, settings: Settings) -> History:
    file = EventFile(path, options, labels=True, profiles=True)
    records = Tally(file, stored=False)
    history = History(records, settings)
    posts = sum(len(author.posts) for author in history.authors)
    records.finish(
        "Read", f": {counted(posts, 'post')} by {counted(len(history.authors), 'author')}"
    )
    if not posts:
        raise WatershedError(
            f"{file.name} has no post by anyone who may be monitored. Consent is set to "
            f"{settings.consent}."
        )
    return history


def encoded_groups(history: History, encoder: Encoder) -> Iterator[list[Author]]:
    unassessed = 0
    with progress_bar() as bar:
        task = bar.add_task("Reading posts", total=sum(len(a.tasks) for a in history.authors))
        for group in history.encoded(encoder):
            yield group
            bar.advance(task, sum(len(author.tasks) for author in group))
            unassessed += sum(isinstance(e, NotAssessed) for a in group for e in a.encoded.values())
    if unassessed:
        err.print(f"{counted(unassessed, 'post')} could not be assessed, and can raise no alert.")


def encoded_authors(history: History, encoder: Encoder) -> list[Author]:
    return [author for group in encoded_groups(history, encoder) for author in group]
