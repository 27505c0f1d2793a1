from jobs.commands.options import Column, DayFirst, Encoding, EventsFile, Labels, file_options


def run(
    file: EventsFile,
    labels: Labels = False,
    column: Column = None,
    day_first: DayFirst = None,
    encoding: Encoding = None,
) -> None:
    """Monitor a file or stdin, with no broker.

    Alerts go to stdout: JSON lines when piped, a table on a terminal.
    """
    from jobs.playback import play_file
    from jobs.terminal import AlertPrinter
    from storage.files import EventFile
    from streams.settings import Settings

    play_file(
        EventFile(file, file_options(column, day_first, encoding), labels),
        Settings.load(),
        AlertPrinter(),
    )
