"""``python -m models.recipe DATA``: rebuild the starter."""

import random
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer
from rich.console import Console
from rich.progress import Progress
from safetensors.torch import load_model, save_model
from transformers import AutoTokenizer
from transformers.utils import logging

from models.bundle import STARTER, Bundle, EncoderShape, Thresholds
from models.encoder import Encoder, pick_device
from models.encoder_torch import has_bfloat16, quantise
from models.labels import SIGNALS
from models.recipe import augment, corpus
from models.recipe.fit_encoder import NARROWED, STUDENT, TEACHER, EncoderPlan, Reader, fit_encoder
from models.recipe.fit_timeline import with_timeline
from models.recipe.fit_triage import starter_triage
from models.recipe.pruning import narrow
from models.text import Chunker
from models.timeline_torch import export
from models.training.fit_severity import Rated, calibrate_severity
from models.training.trainer import seed_all

_CHUNK_TOKENS = 128
_FEED_FORWARD, _PRUNED_ON = 768, 2000
_CALIBRATED_ON = (
    *("contrasts", "errands", "forum_long", "forum_short", "lookalikes", "moments", "oblique"),
    *("reactions", "risk", "worries"),
)


def main(
    data: Annotated[Path, typer.Argument(exists=True, help="The folder of public data sets.")],
    work: Annotated[Path, typer.Argument(help="For checkpoints. A stage found there is kept.")],
    out: Annotated[Path, typer.Option(help="The model folder to write.")] = STARTER,
    seed: int = 0,
    device: str = "auto",
) -> None:
    """Rebuild the starter model."""
    logging.set_verbosity_error()
    texts = corpus.load(data)
    work.mkdir(parents=True, exist_ok=True)
    with Progress(console=Console(stderr=True)) as progress:
        bundle = _with_encoder(texts, work, seed, pick_device(device), progress)
        bundle = _calibrated(bundle, texts)
        seed_all(seed)
        track = partial(progress.track, description="Bi-LSTM")
        bundle = with_timeline(bundle, texts, Encoder(bundle, "cpu"), track)
    bundle = _with_triage(bundle, texts, seed)
    bundle.save(out)
    print(bundle.version, bundle.thresholds)


def _with_encoder(
    texts: corpus.Corpus, work: Path, seed: int, device: str, progress: Progress
) -> Bundle:
    tokenizer = AutoTokenizer.from_pretrained(STUDENT.base).backend_tokenizer  # The teacher's too.
    tokenizer.no_padding()
    tokenizer.no_truncation()
    examples = [example for example in texts.examples if example.split == "training"]
    chunk = Chunker(tokenizer, _CHUNK_TOKENS)

    def stage(name: str, reader: Reader, teacher: Reader | None, plan: EncoderPlan) -> None:
        if (checkpoint := work / f"{name}.safetensors").exists():
            load_model(reader, checkpoint)
        else:
            fit_encoder(reader, teacher, chunk, examples, plan, progress)
            save_model(reader, str(checkpoint))

    seed_all(seed)
    stage("teacher", teacher := Reader(TEACHER).to(device), None, TEACHER)
    if has_bfloat16(torch.device(device)):
        teacher.bert.bfloat16()
    seed_all(seed)
    stage("student", reader := Reader(STUDENT).to(device), teacher, STUDENT)
    seed_all(seed)
    sample = random.sample(augment.epoch(examples, taught=True), _PRUNED_ON)
    narrow(reader, _FEED_FORWARD, [chunks[0] for chunks in chunk([e.text for e in sample])])
    stage("narrowed", reader, teacher, NARROWED)

    config = reader.bert.config
    shape = EncoderShape(
        STUDENT.layers,
        config.hidden_size,
        config.num_attention_heads,
        _CHUNK_TOKENS,
        STUDENT.halvings,
    )
    heads = {name: array[:SIGNALS] for name, array in export(reader.heads).items()}
    return Bundle(
        "starter", shape, Thresholds(), tokenizer, quantise(reader.bert, shape), heads, {}
    )


def _calibrated(bundle: Bundle, texts: corpus.Corpus) -> Bundle:
    encode = Encoder(bundle, "cpu")

    def rated(*sources: str) -> Rated:
        held = [e for e in texts.examples if e.split == "validation" and e.source in sources]
        return Rated(encode([e.text for e in held]), np.array([e.severity for e in held]))

    mixed = rated("cssrs", *_CALIBRATED_ON)
    # Real posts set the thresholds. The written ones are hard on purpose, and would floor them.
    heads = calibrate_severity(encode.heads, mixed, [rated("cssrs")], np.ones(3, np.float32))
    return replace(bundle, heads=heads.weights, thresholds=heads.thresholds)


def _with_triage(bundle: Bundle, texts: corpus.Corpus, seed: int) -> Bundle:
    seed_all(seed)
    examples = [example for example in texts.examples if example.split == "training"]
    return replace(bundle, triage=starter_triage(examples, Encoder(bundle, "cpu"), seed))


if __name__ == "__main__":
    typer.run(main)
