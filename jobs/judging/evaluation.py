"""``watershed evaluate``: of a model as it is, or of training by cross-validation."""

from jobs.exports import encoded_authors
from jobs.judging.figures import judge
from jobs.training import Request, cross_validate, make_trainer
from models.metrics import Figures
from models.training.people import FEWEST_PEOPLE, deal
from storage.errors import WatershedError
from streams.history import History
from streams.loading import load_model
from streams.settings import Settings

_BASELINE_FOLDS = 5


def evaluate_model(history: History, settings: Settings, seed: int) -> Figures:
    labels = [author.labels for author in history.authors]
    if not any(map(any, labels)):
        raise WatershedError(
            "No post has a change, severity or user_severity label. Name such a column, as in "
            "--column severity=Risk, or use watershed backtest, which needs none."
        )
    model = load_model(settings)
    authors = encoded_authors(history, model.encode)
    figures = judge(
        authors, list(history.replay(authors, model)), deal(labels, _BASELINE_FOLDS, seed)
    )
    return {"model_version": model.version, "folds": None} | figures


def evaluate_folds(history: History, settings: Settings, request: Request, count: int) -> Figures:
    labels = [author.labels for author in history.authors]
    labelled = sum(map(any, labels))
    if labelled < count or labelled * (count - 1) // count < FEWEST_PEOPLE:
        raise WatershedError(
            f"{labelled} people have labels, too few for {count} folds: each fold needs one to "
            f"test and {FEWEST_PEOPLE} others to train on."
        )
    trainer = make_trainer(history, settings, request)
    authors, folds = encoded_authors(history, trainer.encoder), deal(labels, count, request.seed)
    figures = judge(authors, cross_validate(trainer, history, authors, folds), folds)
    return {"model_version": None, "folds": count} | figures
