from typing import Annotated

import typer

Port = Annotated[int | None, typer.Option(min=1, max=65535, help="The console's. Default: 8040.")]


def console(port: Port = None) -> None:
    """Serve the responders' console and send its notices, until Ctrl-C."""
    from jobs.site import run_console
    from jobs.supervisor import stop_signal
    from streams.settings import Settings

    run_console(Settings.load(console_port=port), stop_signal().wait)
