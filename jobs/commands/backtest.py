from pathlib import Path
from typing import Annotated

import typer

from jobs.commands.options import Column, DayFirst, Encoding, EventsFile, file_options
from jobs.commands.training_options import ModelFolder


def backtest(
    file: EventsFile,
    out: Annotated[Path, typer.Option(help="The report to write.")] = Path("backtest.html"),
    model: ModelFolder = None,
    column: Column = None,
    day_first: DayFirst = None,
    encoding: Encoding = None,
) -> None:
    """Report the alerts that an export would have raised, at each threshold.

    It stores nothing and alerts nobody.
    """
    from jobs.exports import read_history
    from jobs.judging.backtest import run_backtest
    from jobs.outputs import check_destination
    from jobs.reports.backtest import write_backtest
    from jobs.terminal import counted
    from streams.loading import load_model
    from streams.settings import Settings

    check_destination(out, file)
    settings = Settings.load(model=model)
    history = read_history(file, file_options(column, day_first, encoding), settings)
    result = run_backtest(history, load_model(settings))
    write_backtest(out, file.name, result)
    for kind, (present, *_) in result.trials.items():
        alerts = present.by_day.total()
        print(f"{counted(alerts, f'{kind} alert')}, {alerts / result.days:,.2f} a day")
    print(f"The report is in {out}")
