"""Plays a file through the embedded monitor, with its alerts and progress on show."""

from jobs.file_run import Tally
from jobs.terminal import AlertPrinter, counted, err, progress_bar
from storage.changes import Changes
from storage.files import EventFile
from storage.rows import RaisedAlert, Score
from streams.embedded import embedded_monitor, play
from streams.settings import Settings
from streams.tuning import tune_interpreter


def play_file(file: EventFile, settings: Settings, show: AlertPrinter) -> None:
    records = Tally(file)
    unassessed: set[int] = set()

    def announce(changes: Changes) -> None:
        show(changes.written(RaisedAlert))
        unassessed.update(score.id for score in changes.written(Score) if score.not_assessed)

    with embedded_monitor(settings, announce) as monitor, progress_bar() as bar:
        tune_interpreter()
        task = bar.add_task("Scoring", total=records.total)
        play(monitor, settings, records, lambda done: bar.update(task, completed=done))
    if unassessed:
        err.print(
            f"{counted(len(unassessed), 'post')} could not be assessed: see scores.not_assessed."
        )
    records.finish("Read", f", raised {counted(show.count, 'alert')}")
