from typing import Annotated, Literal

import typer


def sql(
    query: Annotated[str, typer.Argument(metavar="QUERY", help="DuckDB SQL.")],
    output: Annotated[Literal["table", "csv", "json"], typer.Option("--format")] = "table",
) -> None:
    """Query the views posts, scores, users, alerts, labels, dead_letters and job_runs."""
    import duckdb

    from jobs.results import PRINTERS
    from storage import views
    from storage.errors import WatershedError
    from streams.settings import Settings

    try:
        with views.connect(Settings.load().folder) as db:
            if db.execute(query).description:
                PRINTERS[output](db)
    except duckdb.Error as error:
        raise WatershedError(str(error)) from None
