"""The steps of ``watershed hierarchy``."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jobs.terminal import counted, err, inert, progress_bar
from models.encoder import pick_device, require_torch
from models.hierarchy.dataset import MAIN, Dataset
from models.hierarchy.iscore import Order, all_orders, describe, suggested_orders
from models.hierarchy.profile import Profile
from models.metrics import Figures
from storage.annotated import Annotated, read_annotated
from storage.errors import WatershedError

_SHOWN = 10
_PREDICTED_AT_ONCE = 2048


@dataclass(frozen=True)
class Design:
    profile: Profile
    every_order: bool
    folds: int
    seed: int
    device: str


def read_rows(
    path: Path, text: str | None, labels: Sequence[str], author: str | None, encoding: str | None
) -> Annotated:
    rows = read_annotated(path, text, labels, author, encoding)
    for place, cause in rows.rejected[:_SHOWN]:
        err.print(inert(f"Rejected {path.name} {place}: {cause}"), style="yellow")
    err.print(f"Read {counted(len(rows.texts), 'row')}, rejected {len(rows.rejected):,}.")
    if not rows.texts:
        raise WatershedError(f"{path.name} holds no row that could be read.")
    return rows


def make_plan(data: Dataset, seed: int) -> tuple[Figures, list[Order]]:
    main, *others = data.tasks
    tasks = {task.name: describe(data, task, seed) for task in others}
    orders = suggested_orders([task["i_score"] for task in tasks.values()])
    return {
        "target": main.name,
        "rows": len(data.texts),
        "positive": None if data.positive is None else main.classes[data.positive],
        "tasks": tasks,
        "suggested": [[data.tasks[task].name for task in order] for order in orders],
    }, orders


def run_search(data: Dataset, suggested: list[Order], design: Design, out: Path | None) -> Figures:
    """The findings. With ``out``, the chosen model is saved there."""
    folds = data.folds(design.folds, design.seed)
    others = all_orders(len(data.tasks)) if design.every_order else []
    require_torch("Training")
    from models.hierarchy.findings import findings
    from models.hierarchy.fitting import Fitter
    from models.hierarchy.search import cross_validate, final_model, wirings_for

    wirings = wirings_for(list(dict.fromkeys(suggested + others)), design.profile.frozen)
    with progress_bar() as bar:
        task = bar.add_task(f"Learning {data.tasks[MAIN].name}", total=len(wirings) * design.folds)
        fitter = Fitter(data, design.profile, pick_device(design.device), design.seed)
        search = cross_validate(fitter, data, folds, wirings, lambda done: bar.advance(task, done))
        if out:
            final_model(fitter, search).save(out)
    setting = {"encoder": design.profile.encoder, "frozen": design.profile.frozen}
    return setting | {"folds": design.folds} | findings(search, suggested)


def print_predictions(folder: Path, rows: Annotated, device: str) -> None:
    require_torch("A hierarchical model")
    from models.hierarchy.model import HierarchicalModel

    model = HierarchicalModel.load(folder, device)
    for start in range(0, len(rows.texts), _PREDICTED_AT_ONCE):
        part = slice(start, start + _PREDICTED_AT_ONCE)
        for place, row in zip(
            rows.places[part], model.probabilities(rows.texts[part]), strict=True
        ):
            chances = {name: round(float(p), 4) for name, p in zip(model.classes, row, strict=True)}
            answer = {"label": model.classes[row.argmax()], "probabilities": chances}
            print(json.dumps({"origin": place} | answer))
