from typing import Annotated

import typer


def up(
    kafka_port: Annotated[
        int, typer.Option(min=1, max=65535, help="Of the local Kafka, if no broker is set.")
    ] = 9092,
) -> None:
    """Run the worker and the scheduler, and a local Kafka unless a broker is set, until Ctrl-C."""
    from jobs.site import run_site
    from streams.settings import Settings

    run_site(Settings.load(), kafka_port)
