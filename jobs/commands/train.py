import shlex
from pathlib import Path
from typing import Annotated

import typer

from jobs.commands import training_options as opt
from jobs.commands.options import Column, DayFirst, Encoding, EventsFile, file_options


def train(
    file: EventsFile,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the model.")],
    model: opt.ModelFolder = None,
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
    """Train a timeline model on posts with change, severity or user_severity labels."""
    from jobs.exports import encoded_authors, read_history
    from jobs.judging.figures import judge
    from jobs.judging.tables import evaluation_tables
    from jobs.outputs import new_folder
    from jobs.tables import print_tables
    from jobs.terminal import counted, err
    from jobs.training import Request, fit, make_trainer
    from streams.settings import Settings

    settings = Settings.load(model=model)
    paper = opt.paper_profile(profile, variant, word_vectors, sentence_encoder, classifiers)
    with new_folder(out) as folder:
        history = read_history(file, file_options(column, day_first, encoding), settings)
        trainer = make_trainer(history, settings, Request(paper, scratch, seed, epochs))
        trained, held = fit(trainer, encoded_authors(history, trainer.encoder))
        trained.bundle.save(folder)
    print_tables(evaluation_tables(judge(held, list(history.replay(held, trained)), folds=None)))
    err.print(
        f"Those figures are on the {counted(len(held), 'author')} who set its thresholds, so they "
        f"flatter it. To use {trained.version}:\n"
        f"  export WATERSHED_MODEL={shlex.quote(str(out.resolve()))}"
    )
