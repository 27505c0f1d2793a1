from typing import Annotated

import typer


def alerts(
    new: Annotated[bool, typer.Option("--new", help="Skip the alerts sent before now.")] = False,
    follow: Annotated[bool, typer.Option(help="Keep waiting for more.")] = True,
) -> None:
    """Show the alerts that Kafka holds, and follow the new ones."""
    from jobs.terminal import AlertPrinter
    from streams.kafka.following import read_alerts
    from streams.settings import Settings

    show = AlertPrinter()
    for batch in read_alerts(Settings.load(), new=new, follow=follow):
        show(batch)
