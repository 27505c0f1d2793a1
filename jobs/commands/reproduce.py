import json
from pathlib import Path
from typing import Annotated

import typer

from jobs.commands import training_options as opt
from jobs.commands.options import Column, DayFirst, Encoding, file_options


def reproduce(
    data: Annotated[
        Path,
        typer.Argument(metavar="DATA", help="A CLPsych folder or file, or any labelled posts."),
    ],
    test: Annotated[
        Path | None, typer.Option(help="The test set. Default: a fifth of the users.")
    ] = None,
    as_json: opt.Json = False,
    seed: opt.Seed = 0,
    epochs: opt.Epochs = None,
    word_vectors: opt.WordVectors = None,
    sentence_encoder: opt.SentenceEncoder = None,
    classifiers: opt.Classifiers = None,
    column: Column = None,
    day_first: DayFirst = None,
    encoding: Encoding = None,
) -> None:
    """Train the four variants of Azim et al. (2022), and print that paper's tables."""
    from jobs.exports import read_history
    from jobs.judging.reproduction import compare_variants, comparison_tables
    from jobs.tables import print_tables
    from jobs.training import Request
    from streams.settings import Settings

    settings, options = Settings.load(), file_options(column, day_first, encoding)
    paper = opt.paper_profile("paper", None, word_vectors, sentence_encoder, classifiers)
    history = read_history(data, options, settings)
    tested = read_history(test, options, settings) if test else None
    figures = compare_variants(history, tested, settings, Request(paper, True, seed, epochs))
    if as_json:
        print(json.dumps(figures))
    else:
        print_tables(comparison_tables(figures))
