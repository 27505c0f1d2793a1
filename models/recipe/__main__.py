"""``python -m models.recipe DATA``: rebuild the starter, and print its figures."""

import os
import random
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from rich.console import Console
from rich.progress import Progress
from transformers import AutoTokenizer, BertModel, set_seed

from models.bundle import STARTER, Bundle, EncoderShape, Thresholds
from models.encoder import Encoder, pick_device
from models.labels import Floats
from models.model import Model
from models.recipe import corpus
from models.recipe.compose import Composer, Timeline, posting_times
from models.recipe.fit_encoder import EncoderPlan, fit_encoder
from models.recipe.fit_timeline import fit_timeline
from models.recipe.report import report
from models.text import Chunker


def main(
    data: Annotated[Path, typer.Argument(exists=True, help="The folder of public data sets.")],
    out: Annotated[Path, typer.Option(help="The model folder to write.")] = STARTER,
    base: str = "sentence-transformers/all-MiniLM-L6-v2",
    seed: int = 0,
    epochs: int = EncoderPlan.epochs,
    steps: Annotated[int, typer.Option(help="Training steps of the Bi-LSTM.")] = 1500,
    device: str = "auto",
    encoder: Annotated[
        Path | None, typer.Option(help="Keep this model's encoder, and train only the Bi-LSTM.")
    ] = None,
) -> None:
    """Rebuild the starter model."""
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"  # Without it, cuBLAS is not deterministic.
    texts = corpus.load(data)
    with Progress(console=Console(stderr=True)) as progress:
        if encoder:
            bundle = replace(Bundle.load(encoder), thresholds=Thresholds())
        else:
            set_seed(seed, deterministic=True)
            bundle = _with_encoder(texts, base, EncoderPlan(epochs=epochs), device, progress)
        set_seed(seed, deterministic=True)
        bundle = _with_timeline(bundle, texts, steps, progress)
    bundle.save(out)
    print(bundle.version)
    for name, value in report(Model.load(out, "cpu"), texts).items():
        print(f"{value:.3f}  {name}")


def _with_encoder(
    texts: corpus.Corpus, base: str, plan: EncoderPlan, device: str, progress: Progress
) -> Bundle:
    bert = BertModel.from_pretrained(base, add_pooling_layer=False, dtype="float32")
    bert.to(pick_device(device))
    tokenizer = AutoTokenizer.from_pretrained(base).backend_tokenizer
    tokenizer.no_padding()
    tokenizer.no_truncation()
    shape = EncoderShape(plan.layers, bert.config.hidden_size, bert.config.num_attention_heads, 128)
    examples = [example for example in texts.examples if not example.held_out]
    chunk = Chunker(tokenizer, shape.chunk_tokens)
    encoder, heads = fit_encoder(bert, chunk, shape, examples, plan, progress)
    return Bundle("starter", shape, Thresholds(), tokenizer, encoder, heads, timeline={})


def _with_timeline(bundle: Bundle, texts: corpus.Corpus, steps: int, progress: Progress) -> Bundle:
    encode = Encoder(bundle, "cpu")

    def signals_of(posts: list[str]) -> Floats:
        return np.stack([post.signals for post in encode(posts)])

    examples = [e for e in texts.examples if not e.held_out and e.mood is not None]
    composer = Composer(examples, signals_of([example.text for example in examples]), blur=0.15)
    users = [(signals_of(user.texts), user.severity) for user in texts.users if not user.held_out]

    def draw() -> Timeline:
        if random.random() < 0.9:
            return composer.timeline(change_rate=random.choice([0, 0.08, 0.15, 0.25]))
        signals, severity = random.choice(users)
        return Timeline(signals, posting_times(len(signals)), None, [severity] * len(signals))

    return replace(bundle, timeline=fit_timeline(draw, steps, progress))


if __name__ == "__main__":
    typer.run(main)
