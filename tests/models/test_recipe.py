from dataclasses import replace

import numpy as np
from rich.progress import Progress
from transformers import set_seed

from models.bundle import STARTER, Bundle
from models.encoder_torch import dequantise
from models.labels import CHANGES, MOOD
from models.model import Model
from models.recipe import corpus
from models.recipe.compose import Composer
from models.recipe.fit_encoder import EncoderPlan, fit_encoder
from models.recipe.fit_timeline import fit_timeline
from models.recipe.repairs import repair
from models.text import Chunker
from tests.posts import HAPPY, SAD, written


def diaries():
    rows = written("diaries")
    return [corpus.Example("diaries", r["text"], False, float(r["mood"]), None, 0) for r in rows]


def test_one_seed_trains_one_working_model(model):
    starter, examples = Bundle.load(STARTER), diaries()
    shape, plan = replace(starter.shape, layers=1), EncoderPlan(layers=1, epochs=1)
    signals = np.stack([post.signals for post in model.encode([e.text for e in examples])])
    voices = examples + [replace(example, source="goemotions") for example in examples]
    composer = Composer(voices, np.vstack([signals, signals]))
    composer._risky = [0]

    def train():
        set_seed(3)
        base, quiet = dequantise(starter.shape, starter.encoder), Progress(disable=True)
        chunk = Chunker(starter.tokenizer, 128)
        encoder, heads = fit_encoder(base, chunk, shape, examples, plan, quiet)
        timeline = fit_timeline(lambda: composer.timeline(0.2), 5, quiet)
        return replace(starter, shape=shape, encoder=encoder, heads=heads, timeline=timeline)

    first = train()
    assert train().version == first.version
    happy, sad = Model(first, "cpu").encode([HAPPY, SAD])
    assert happy.signals[MOOD] > sad.signals[MOOD]
    assert {c for _ in range(30) for c in composer.timeline(0.2).changes} == set(
        range(len(CHANGES))
    )
    assert {c for _ in range(30) for c in composer.timeline(0).changes} == {0}


def test_the_publishers_medical_terms_are_undone():
    assert repair("Im Tired sad, and dont Hyperactive behavior it") == (
        "I'm very sad, and don't like it"
    )


def test_the_hard_posts_are_not_trained_on(datasets):
    hard = {row["text"].lower() for row in corpus._rows(datasets / "hard_posts.csv")}
    assert not hard & {example.text.lower() for example in corpus.load(datasets).examples}
