"""The ``watershed`` command."""

import io
import sys
from typing import Annotated

import typer

from jobs.commands import (
    alerts,
    backtest,
    console,
    demo,
    doctor,
    evaluate,
    forget,
    hierarchy,
    jobs,
    kafka,
    logins,
    models,
    reproduce,
    run,
    send,
    sql,
    train,
    up,
)

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (
    demo.demo,
    run.run,
    sql.sql,
    up.up,
    console.console,
    kafka.kafka,
    send.send,
    alerts.alerts,
    backtest.backtest,
    train.train,
    evaluate.evaluate,
    reproduce.reproduce,
    hierarchy.hierarchy,
    forget.forget,
    doctor.doctor,
):
    app.command()(command)
app.command(hidden=True)(up.monitor)
app.add_typer(logins.app, name="logins")
app.add_typer(jobs.app, name="jobs")
app.add_typer(models.app, name="models")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("watershed-monitor"))
        raise typer.Exit


@app.callback()
def _watershed(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Alerts human responders to changes of mood and signs of suicide risk in a stream of posts.

    It ranks posts for review. It does not diagnose.
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # JSON is UTF-8, whatever the locale says.
    try:
        app()
    except Exception as error:
        from streams.failure import describe

        sys.exit(f"Error: {describe(error)}")
