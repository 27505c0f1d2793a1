"""Trains a timeline model on an export, once or fold by fold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from jobs.terminal import err, progress_bar
from models.bundle import STARTER, Bundle
from models.encoder import require_torch
from models.model import Model
from models.paper.profile import PaperProfile
from models.training.people import learnable
from streams.history import Author, History, Outcome
from streams.loading import encoder_for, load_model, window_limits
from streams.settings import Settings

if TYPE_CHECKING:
    from models.training.trainer import Trainer


@dataclass(frozen=True)
class Request:
    paper: PaperProfile | None = None  # None is the default profile.
    scratch: bool = False
    seed: int = 0
    epochs: int | None = None


def make_trainer(history: History, settings: Settings, request: Request) -> "Trainer":
    """It refuses a file with too few labels before anything slow is loaded."""
    _, skipped = learnable([author.labels for author in history.authors if author.user.training])
    for reason in skipped:
        err.print(f"{reason} Those labels are not learned.", style="yellow")
    require_torch("Training")
    from models.training.trainer import Trainer

    serving = load_model(settings)
    base = replace(serving.bundle, name="trained", thresholds=serving.thresholds)
    if request.paper:
        base = replace(base, name=request.paper.variant, paper=request.paper, timeline={})
    elif base.paper:
        base = replace(base, paper=None, timeline=Bundle.load(STARTER).timeline)
    encoder = encoder_for(base, settings, serving.encode)
    limits = window_limits(settings)
    return Trainer(base, encoder, request.scratch, request.seed, request.epochs, limits)


def fit(
    trainer: "Trainer", authors: Sequence[Author], description: str = "Training"
) -> tuple[Model, list[Author]]:
    """The model, and the authors whom it kept for validation."""
    allowed = [author for author in authors if author.user.training]
    with progress_bar() as bar:
        track = partial(bar.track, description=description)
        bundle, held = trainer([author.as_person() for author in allowed], track)
    return Model(bundle, trainer.encoder), [allowed[index] for index in held]


def cross_validate(
    trainer: "Trainer", history: History, authors: Sequence[Author], folds: Sequence[int]
) -> list[Outcome]:
    """Each author's outcome, from a model that was trained on the other folds."""
    outcomes: dict[int, Outcome] = {}
    for fold in sorted(set(folds)):
        tested = [index for index, own in enumerate(folds) if own == fold]
        others = [author for author, own in zip(authors, folds, strict=True) if own != fold]
        model, _ = fit(trainer, others, f"Fold {fold + 1}")
        replayed = history.replay([authors[index] for index in tested], model)
        outcomes.update(zip(tested, replayed, strict=True))
    return [outcomes[index] for index in range(len(authors))]
