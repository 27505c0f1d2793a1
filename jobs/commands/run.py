from jobs.commands.options import EventsFile, Labels


def run(file: EventsFile, labels: Labels = False) -> None:
    """Monitor a file or stdin, with no broker.

    Alerts go to stdout: JSON lines when piped, a table on a terminal.
    """
    from jobs.playback import play_file
    from jobs.terminal import AlertPrinter
    from storage.files import EventFile
    from streams.settings import Settings

    play_file(EventFile(file, labels), Settings.load(), AlertPrinter())
