import json
from typing import Annotated

import typer

from jobs.commands import training_options as opt
from jobs.commands.options import Column, DayFirst, Encoding, EventsFile, file_options


def evaluate(
    file: EventsFile,
    model: opt.ModelFolder = None,
    as_json: opt.Json = False,
    folds: Annotated[
        int | None, typer.Option(min=2, help="Cross-validate: train on the other folds' users.")
    ] = None,
    scratch: opt.Scratch = False,
    seed: opt.Seed = 0,
    epochs: opt.Epochs = None,
    profile: opt.Profile = None,
    variant: opt.PaperVariant = None,
    word_vectors: opt.WordVectors = None,
    sentence_encoder: opt.SentenceEncoder = None,
    classifiers: opt.Classifiers = None,
    column: Column = None,
    day_first: DayFirst = None,
    encoding: Encoding = None,
) -> None:
    """Measure a model on labelled posts, beside two baselines."""
    from jobs.exports import read_history
    from jobs.judging.evaluation import evaluate_folds, evaluate_model
    from jobs.judging.tables import evaluation_tables
    from jobs.tables import print_tables
    from jobs.training import Request
    from streams.settings import Settings

    settings = Settings.load(model=model)
    paper = opt.paper_profile(profile, variant, word_vectors, sentence_encoder, classifiers)
    if not folds and (paper or scratch or epochs):
        raise typer.BadParameter("the options for training need it", param_hint="--folds")
    history = read_history(file, file_options(column, day_first, encoding), settings)
    if folds:
        figures = evaluate_folds(history, settings, Request(paper, scratch, seed, epochs), folds)
    else:
        figures = evaluate_model(history, settings, seed)
    if as_json:
        print(json.dumps(figures))
    else:
        print_tables(evaluation_tables(figures))
