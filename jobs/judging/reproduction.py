"""The paper's experiment: its variants and baselines, on whole timelines of unseen users."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from jobs.exports import encoded_authors
from jobs.judging.figures import Target, post_target, user_target
from jobs.judging.tables import label_table, span_table
from jobs.tables import Table
from jobs.terminal import progress_bar
from jobs.training import Request, make_trainer
from models.heads import Features
from models.labels import CHANGES, LOW, SEVERITIES, SIGNALS
from models.metrics import Figures
from models.paper.profile import LENGTH, VARIANTS
from models.training.people import deal, split
from storage.errors import WatershedError
from streams.history import Author, History
from streams.settings import Settings

if TYPE_CHECKING:
    from models.paper.network import PaperReader


def compare_variants(
    history: History, tested: History | None, settings: Settings, request: Request
) -> Figures:
    """Users are split 60:20:20, or 75:25 beside a separate test set. Posts are encoded once."""
    known = {author.user.user_id for author in history.authors}
    if tested and (shared := known.intersection(a.user.user_id for a in tested.authors)):
        raise WatershedError(f"{len(shared)} users are in both sets. Take them out of one.")
    trainer = make_trainer(history, settings, request)
    from models.paper.comparison import fit_variant

    authors = encoded_authors(history, trainer.encoder)
    folds = [int(fold == 0) for fold in deal([a.labels for a in authors], 5, request.seed)]
    if tested:
        folds = [0] * len(authors) + [1] * len(tested.authors)
        authors += encoded_authors(tested, trainer.encoder)
    test = [author for author, fold in zip(authors, folds, strict=True) if fold]
    people = [
        a.as_person()
        for a, fold in zip(authors, folds, strict=True)
        if a.user.training and not fold
    ]
    training, validation = ([people[n] for n in part] for part in split(people, request.seed, 4))

    changes, severities = {}, {}
    for variant in VARIANTS:
        with progress_bar() as bar:
            track = partial(bar.track, description=variant)
            read = fit_variant(variant, trainer, training, validation, track)
        changes[variant], severities[variant] = zip(*(_answers(a, read) for a in test), strict=True)

    figures: Figures = {"change": {}, "severity": {}}
    for kind, make, given, measure in (
        (
            "change",
            partial(post_target, label=lambda post: post.change),
            changes,
            Target.change_figures,
        ),
        ("severity", user_target, severities, Target.severity_figures),
    ):
        if (target := make(test)).size:
            baselines = {
                name: [labels for labels, fold in zip(answers, folds, strict=True) if fold]
                for name, answers in make(authors).baselines(folds).items()
            }
            figures[kind] = {
                name: measure(target, own) for name, own in (baselines | given).items()
            }
    return figures


def _answers(author: Author, read: "PaperReader") -> tuple[list[int], list[int]]:
    """The likeliest labels, with no thresholds. A user has the severity of their worst timeline."""
    changes, severity = [], LOW
    blank = np.zeros(SIGNALS + read.width, np.float32)
    for timeline in author.timelines:
        for start in range(0, len(timeline), LENGTH):
            encoded = [author.encoded[post.task.id] for post in timeline[start : start + LENGTH]]
            signals = np.stack(
                [
                    post.signals[: len(blank)] if isinstance(post, Features) else blank
                    for post in encoded
                ]
            )
            [reading] = read([(signals, np.zeros(len(signals)))])
            changes += reading.change.argmax(axis=1).tolist()
            severity = max(severity, int(reading.severity.argmax()))
    return changes, [severity]


def comparison_tables(figures: Figures) -> Iterator[Table]:
    if figures["change"]:
        yield label_table("Change, on whole timelines", figures["change"], CHANGES)
        yield span_table(figures["change"])
    if figures["severity"]:
        yield label_table("Severity, by user", figures["severity"], SEVERITIES)
