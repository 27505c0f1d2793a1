from typing import Annotated

import typer

from jobs.commands.console import Port


def up(
    embedded: Annotated[
        bool, typer.Option("--embedded", help="With no Kafka or Java. Events come over HTTP.")
    ] = False,
    port: Port = None,
    kafka_port: Annotated[
        int, typer.Option(min=1, max=65535, help="Of the local Kafka, if no broker is set.")
    ] = 9092,
) -> None:
    """Run the monitor, the scheduler and the console, and a local Kafka if needed, until Ctrl-C."""
    from jobs.site import run_site
    from streams.settings import Settings

    run_site(Settings.load(console_port=port), embedded, kafka_port)


def monitor() -> None:
    """The monitor of `up --embedded`."""
    from jobs.supervisor import stop_signal
    from streams.embedded import embedded_monitor, serve
    from streams.settings import Settings
    from streams.tuning import tune_interpreter

    stop, settings = stop_signal(), Settings.load()
    with embedded_monitor(settings, lambda _: None) as running:
        tune_interpreter()
        serve(running, settings, stop)
