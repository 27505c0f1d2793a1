import json
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from jobs.commands.options import Encoding, EventsFile
from jobs.commands.training_options import Epochs, Json, Seed
from models.hierarchy.profile import PROFILES


def hierarchy(
    file: EventsFile,
    text: Annotated[str | None, Option(metavar="COL", help="The column of texts.")] = None,
    target: Annotated[str | None, Option(metavar="COL", help="The main task.")] = None,
    aux: Annotated[str | None, Option(metavar="COL,COL", help="The auxiliary tasks.")] = None,
    author: Annotated[
        str | None, Option(metavar="COL", help="Default: user_id or its like.")
    ] = None,
    positive: Annotated[
        str | None, Option(metavar="CLASS", help="The main task's positive class.")
    ] = None,
    plan: Annotated[
        bool, Option("--plan", help="Print the I-Scores and orders, and train nothing.")
    ] = False,
    all_orders: Annotated[
        bool, Option("--all-orders", help="Not only the suggested ones.")
    ] = False,
    folds: Annotated[int, Option(min=3)] = 5,
    profile: Annotated[
        Literal["default", "paper"], Option(help="paper: BERT-Large, fine-tuned.")
    ] = "default",
    encoder: Annotated[str | None, Option(help="A Hugging Face encoder's name or folder.")] = None,
    frozen: Annotated[
        bool | None, Option("--frozen/--fine-tune", help="Default: by the profile.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="A new folder for the chosen model.")
    ] = None,
    report: Annotated[Path, Option(help="The page to write.")] = Path("hierarchy.html"),
    predict: Annotated[
        Path | None, Option(metavar="DIR", help="Label the texts with a saved model.")
    ] = None,
    as_json: Json = False,
    seed: Seed = 0,
    epochs: Epochs = None,
    encoding: Encoding = None,
) -> None:
    """Learn a main task beside self-declared demographics, in the order that I-Score suggests."""
    from jobs.hierarchy import study
    from jobs.hierarchy.tables import plan_tables, search_tables
    from jobs.outputs import check_destination, new_folder
    from jobs.tables import print_tables
    from jobs.terminal import err
    from models.hierarchy.dataset import Dataset
    from storage import annotated
    from streams.settings import Settings

    device = Settings.load().device
    if predict:
        study.print_predictions(predict, study.read_rows(file, text, [], None, encoding), device)
        return
    if annotated.in_paper_layout(file):
        target, aux = target or annotated.PAPER_TARGET, aux or ",".join(annotated.PAPER_AUXILIARIES)
    others = [name.strip() for name in (aux or "").split(",") if name.strip()]
    if not (target and others):
        raise typer.BadParameter("name their columns", param_hint="--target and --aux")
    rows = study.read_rows(file, text, [target, *others], author, encoding)
    data = Dataset.of(rows.texts, target, rows.columns, rows.authors, positive)
    found, suggested = study.make_plan(data, seed)
    if not as_json:
        print_tables(plan_tables(found))
    if not plan:
        from jobs.reports.hierarchy import write_hierarchy

        check_destination(report, file)
        usual = PROFILES[profile]
        frozen = usual.frozen if frozen is None else frozen
        chosen = replace(usual, encoder=encoder or usual.encoder, frozen=frozen, epochs=epochs)
        with new_folder(out) if out else nullcontext() as folder:
            design = study.Design(chosen, all_orders, folds, seed, device)
            found |= study.run_search(data, suggested, design, folder)
        write_hierarchy(report, file.name, found)
        if not as_json:
            print_tables(search_tables(found))
        err.print(f"The report is in {report}" + f", and the model in {out}" * bool(out))
    if as_json:
        print(json.dumps(found))
