import re
from dataclasses import replace

import numpy as np
from rich.progress import Progress
from transformers import set_seed

from models.bundle import STARTER, Bundle
from models.encoder import Encoder
from models.encoder_torch import quantise
from models.labels import MOOD, SIGNALS
from models.recipe import corpus
from models.recipe.compose import Composer, changes_in
from models.recipe.fit_encoder import EncoderPlan, Reader, fit_encoder
from models.recipe.repairs import repair
from models.text import Chunker
from models.timeline_torch import export
from tests.posts import HAPPY, SAD


def test_one_seed_teaches_one_working_encoder(checkpoints):
    starter = Bundle.load(STARTER)
    examples = list(corpus.written())[::40]
    shape, plan = (
        replace(starter.shape, layers=1, halvings=1),
        EncoderPlan(checkpoints / "bert", 1, 2, 5e-4, halvings=1),
    )

    def train():
        set_seed(3)
        teacher, student = Reader(plan), Reader(plan)
        for reader, its_teacher in ((teacher, None), (student, teacher)):
            chunk = Chunker(starter.tokenizer, 128)
            fit_encoder(reader, its_teacher, chunk, examples, plan, Progress(disable=True))
        heads = {name: array[:SIGNALS] for name, array in export(student.heads).items()}
        return replace(starter, shape=shape, encoder=quantise(student.bert, shape), heads=heads)

    first = train()
    assert train().version == first.version
    happy, sad = Encoder(first, "cpu")([HAPPY, SAD])
    assert happy.signals[MOOD] > sad.signals[MOOD]


def test_the_rule_for_composed_changes():
    assert changes_in([0, 1, 2, 2, -1, 1, -2, 0, -2]) == [0, 2, 2, 0, 1, 0, 1, 0, 2]


def test_composed_timelines_change_about_as_often_as_diaries_do():
    examples = [
        replace(e, source=s) for e in corpus.written() for s in (e.source, "goemotions", "lists")
    ]
    composer = Composer(examples, examples)
    set_seed(0)
    shares = np.bincount([c for _ in range(300) for c in composer.timeline().changes])
    assert np.allclose(shares / shares.sum(), [0.82, 0.07, 0.11], atol=0.03)
    assert not any(any(composer.timeline(steady=True).changes) for _ in range(30))


def test_the_publishers_medical_terms_are_undone():
    assert repair("Im Tired sad, and dont Hyperactive behavior it") == (
        "I'm very sad, and don't like it"
    )


def test_no_seven_words_of_a_hard_post_are_trained_on(datasets):
    def phrases(text):
        words = re.findall(r"[a-z0-9]+", re.sub("['\u2019]", "", text.lower()))
        return {tuple(words[start : start + 7]) for start in range(max(1, len(words) - 6))}

    hard = set().union(*(phrases(row["text"]) for row in corpus._rows(datasets / "hard_posts.csv")))
    assert not any(hard & phrases(example.text) for example in corpus.written())
    assert not {row["text"] for row in corpus._rows(datasets / "hard_posts.csv")} & {
        example.text for example in corpus.load(datasets).examples
    }
