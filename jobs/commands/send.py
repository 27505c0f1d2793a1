from jobs.commands.options import Column, DayFirst, Encoding, EventsFile, Labels, file_options


def send(
    file: EventsFile,
    labels: Labels = False,
    column: Column = None,
    day_first: DayFirst = None,
    encoding: Encoding = None,
) -> None:
    """Send the events of a file or stdin to Kafka."""
    from jobs.file_run import Tally
    from jobs.terminal import progress_bar
    from storage.files import EventFile
    from streams.kafka import sending
    from streams.settings import Settings

    settings = Settings.load()
    records = Tally(EventFile(file, file_options(column, day_first, encoding), labels))
    with progress_bar() as bar:
        tracked = bar.track(records, records.total, description="Sending")
        sending.send(settings, (delivery for record in tracked for delivery in record))
    records.finish("Sent")
