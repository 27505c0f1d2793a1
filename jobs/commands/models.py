import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from jobs.commands.training_options import Json

if TYPE_CHECKING:
    from streams.settings import Settings

app = typer.Typer(no_args_is_help=True, help="The registry of models.")


@app.command("list")
def list_(as_json: Json = False) -> None:
    """Show every version, which is current, and why any was refused."""
    from jobs.tables import Table, print_tables
    from models.registry import KINDS, Registry
    from streams.settings import Settings

    root = Settings.load().folder.registry
    listed: list[dict[str, Any]] = [
        {"kind": registry.kind, "status": state.status_of(record)} | asdict(record)
        for registry in (Registry(root, kind) for kind in KINDS)
        for state in [registry.state()]
        for record in registry.records()
    ]
    if as_json:
        print(json.dumps(listed))
        return
    rows = [
        [
            found["version"],
            found["kind"],
            found["created_at"][:16].replace("T", " "),
            found["status"],
            f"{found['metrics']['gain']['value']:+.3f}" if found["metrics"] else "",
            " ".join(found["objections"]),
        ]
        for found in listed
    ]
    note = f"Each has its card in {root}." if rows else "None yet, so the starter serves."
    headings = ["Version", "Kind", "Added (UTC)", "Status", "Gain", "Objections"]
    print_tables([Table("Models", headings, rows, note)])


@app.command()
def promote(
    version: Annotated[
        str, typer.Argument(metavar="VERSION", help="A version, a model folder, or starter.")
    ],
    force: Annotated[bool, typer.Option("--force", help="Even if the gate refuses it.")] = False,
) -> None:
    """Make a model the current one, and lift any pin. Running monitors take it up."""
    from jobs import promotion
    from streams.settings import Settings

    settings = Settings.load()
    _tell(settings, f"{promotion.promote(settings, version, force)} is current.")


@app.command()
def rollback(
    version: Annotated[
        str | None, typer.Argument(metavar="[VERSION]", help="Default: the one before.")
    ] = None,
    kind: Literal["timeline", "hierarchy"] = "timeline",
) -> None:
    """Go back to an earlier model, and pin it, so that no nightly run replaces it."""
    from jobs import promotion
    from streams.settings import Settings

    settings = Settings.load()
    version = promotion.rollback(settings, version, kind)
    _tell(settings, f"{version} is current, and pinned until: watershed models promote {version}")


def _tell(settings: "Settings", news: str) -> None:
    from jobs.terminal import err, inert

    err.print(inert(news))
    if settings.model:
        err.print("A monitor ignores the registry while WATERSHED_MODEL is set.", style="yellow")
