"""The ``retrain-hierarchy`` job: the order search, on verdicts and self-declared profiles."""

import shutil
import tempfile
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jobs.hierarchy import study
from jobs.nightly.candidates import Contest, fingerprint
from jobs.nightly.result import Result, Skipped
from jobs.nightly.snapshot import newest
from models import gate
from models.bundle import ModelError
from models.groups import SMALLEST_GROUP
from models.hierarchy.dataset import Dataset
from models.hierarchy.profile import Profile
from models.labels import CHANGES, SEVERITIES, Labels
from models.registry import Record, Registry, version_of
from streams.settings import Settings

_TARGETS = {"severity": SEVERITIES, "change": CHANGES}  # In order of preference.
_FACTS = ("region", "gender", "age")
_FEWEST_TO_TRAIN = 100
_FEWEST_PROFILES = 2 * SMALLEST_GROUP
_MOST_POSTS = 20_000
_FOLDS = 5
_ROWS = f"""
    SELECT user_id, concat_ws(chr(10), title, text), severity, change, region, gender, age
    FROM labels JOIN posts USING (user_id, post_id) JOIN profiles USING (user_id)
    SEMI JOIN features USING (user_id, post_id)
    ORDER BY md5(user_id), post_id LIMIT {_MOST_POSTS}
"""


class _Row(NamedTuple):
    user_id: str
    text: str
    severity: str | None
    change: str | None
    region: str | None
    gender: str | None
    age: int | None


def run(settings: Settings) -> Result:
    snapshot, registry = newest(settings), Registry(settings.folder.registry, "hierarchy")
    state = registry.state()
    contest = Contest(registry, state, state.current, snapshot)
    profile = replace(Profile(), encoder=settings.hierarchy_encoder or Profile.encoder)
    with snapshot.connect() as db:
        inputs = fingerprint(db, _ROWS, profile, settings.seed)
        if earlier := contest.repeated(inputs):
            return earlier
        target, training, tested = _split([_Row(*row) for row in db.sql(_ROWS).fetchall()])
    data = _dataset(target, training, settings.seed)
    plan, suggested = study.make_plan(data, settings.seed)
    design = study.Design(profile, False, _FOLDS, settings.seed, settings.device)

    with tempfile.TemporaryDirectory() as scratch:
        search = plan | study.run_search(data, suggested, design, Path(scratch))
        served = registry.folder(state.current) if state.current else None
        answers = gate.Answers(
            np.unique([row.user_id for row in tested], return_inverse=True)[1],
            _gold(target, tested),
            *(
                _answers(folder, target, training, tested, settings.device)
                for folder in (served, Path(scratch))
            ),
        )
        figures = gate.compare({target: answers})
        record = Record(
            version_of(Path(scratch), "hierarchy"),
            rival=state.current,
            snapshot=snapshot.path.name,
            inputs=inputs,
            seed=settings.seed,
            settings={"target": target, "encoder": profile.encoder, "order": search["order"]},
            metrics=figures | {"search": search},
            objections=list(gate.check_figures(figures)),
        )
        return contest.enter(record, partial(shutil.copytree, scratch, dirs_exist_ok=True))


def _split(rows: list[_Row]) -> tuple[str, list[_Row], list[_Row]]:
    has = []
    for target in _TARGETS:
        judged = [row for row in rows if getattr(row, target)]
        training = [row for row in judged if not gate.is_held_out(row.user_id)]
        tested = [row for row in judged if gate.is_held_out(row.user_id)]
        profiles = len({r.user_id for r in training if any(getattr(r, fact) for fact in _FACTS)})
        plenty = len(training) >= _FEWEST_TO_TRAIN and len(tested) >= gate.FEWEST_VERDICTS
        if plenty and profiles >= _FEWEST_PROFILES:
            return target, training, tested
        if judged:
            has.append(
                f"{len(training):,} {target} labels to train on with {profiles:,} profiles, and "
                f"{len(tested):,} held out"
            )
    raise Skipped(
        f"It needs {_FEWEST_TO_TRAIN} labels of one kind to train on, with profiles of "
        f"{_FEWEST_PROFILES} of their authors, and {gate.FEWEST_VERDICTS} labels on held-out "
        f"people. It has {'; '.join(has) or 'none'}."
    )


def _dataset(target: str, rows: list[_Row], seed: int) -> Dataset:
    """With each fact on which people differ."""
    texts, authors = [row.text for row in rows], [row.user_id for row in rows]

    def build(*facts: str) -> Dataset:
        columns = {name: [getattr(row, name) for row in rows] for name in (target, *facts)}
        return Dataset.of(texts, target, columns, authors)

    try:
        build().folds(_FOLDS, seed)
    except ModelError as why:
        raise Skipped(str(why)) from None
    facts = []
    for fact in _FACTS:
        with suppress(ModelError):
            build(fact)
            facts.append(fact)
    if not facts:
        raise Skipped("It needs profiles that differ in region, gender or age.")
    return build(*facts)


def _gold(target: str, rows: list[_Row]) -> Labels:
    return np.array([_TARGETS[target].index(getattr(row, target)) for row in rows])


def _answers(
    folder: Path | None, target: str, training: list[_Row], tested: list[_Row], device: str
) -> Labels:
    """Those of the model in ``folder`` or, if none there has this target, the commonest label."""
    from models.hierarchy.model import HierarchicalModel

    if folder and (model := HierarchicalModel.load(folder, device)).target == target:
        labels = model.predict([row.text for row in tested])
        return np.array([_TARGETS[target].index(label) for label in labels])
    return np.full(len(tested), np.bincount(_gold(target, training)).argmax())
