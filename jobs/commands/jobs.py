import os
import sys
from typing import Annotated, Literal, get_args

import typer

from jobs.commands.training_options import Json

app = typer.Typer(no_args_is_help=True, help="Snapshots, retraining and the drift check.")

Job = Literal["snapshot", "retrain-timeline", "retrain-hierarchy", "drift"]


@app.command()
def serve() -> None:
    """Run each job at its scheduled times, until Ctrl-C. A missed run is caught up once."""
    from jobs.nightly.scheduler import scheduling
    from jobs.supervisor import stop_signal
    from streams.settings import Settings

    stop = stop_signal()
    with scheduling(Settings.load()):
        stop.wait()


@app.command()
def run(
    name: Annotated[Job, typer.Argument(metavar="NAME", help=", ".join(get_args(Job)))],
    if_due: Annotated[
        bool, typer.Option("--if-due", help="Only if it has not run since its scheduled time.")
    ] = False,
) -> None:
    """Run one job now. The exit code is 1 if it fails, 75 if it is already running, else 0."""
    # Alerts come first. Threads are counted when the libraries load, so this precedes them.
    os.nice(10)
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, (os.cpu_count() or 1) // 2)))
    from jobs.nightly.runner import AlreadyRunningError, run_job
    from jobs.terminal import err, inert
    from streams.settings import Settings

    try:
        result = run_job(name, Settings.load(), if_due)
    except AlreadyRunningError as busy:
        err.print(str(busy))
        sys.exit(os.EX_TEMPFAIL)
    if result:
        line = inert(f"{name} {result.outcome}: {result.reason}")
        print(line, file=sys.stderr if result.outcome in ("failed", "warning") else sys.stdout)
        sys.exit(result.outcome == "failed")


@app.command()
def history(
    last: Annotated[int, typer.Option(min=1, help="How many runs to show.")] = 20,
    as_json: Json = False,
) -> None:
    """Show the latest runs, with their outcomes and reasons."""
    from pydantic_core import to_json

    from jobs.nightly import runner
    from jobs.tables import Table, print_tables
    from streams.settings import Settings

    runs = runner.history(Settings.load().folder)[-last:]
    if as_json:
        print(to_json(runs).decode())
        return
    rows = [
        [
            f"{run.started_at:%Y-%m-%d %H:%M}",
            run.job,
            f"{(run.finished_at - run.started_at).total_seconds():.0f}" if run.finished_at else "",
            run.outcome,
            run.reason,
        ]
        for run in runs
    ]
    headings = ["Started (UTC)", "Job", "Seconds", "Outcome", "Reason"]
    print_tables([Table("Job runs", headings, rows, "No job has run yet." * (not runs))])
