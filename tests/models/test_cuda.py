"""Needs only ``models/`` and no download: ``pytest --noconftest tests/models/test_cuda.py``."""

import copy
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from transformers import PreTrainedTokenizerFast

from models.encoder_torch import dequantise
from models.hierarchy.dataset import MAIN, Dataset
from models.hierarchy.fitting import Fitter
from models.hierarchy.heads import Wiring
from models.hierarchy.profile import Profile
from models.labels import MOOD, SEVERITY, SWITCH
from models.model import Model
from models.recipe.corpus import WRITTEN, written
from models.timeline import DAY
from models.training.people import Person, Timeline
from models.training.trainer import Trainer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.fixture(scope="module")
def texts():
    lines = [line for path in sorted(WRITTEN.glob("*.tsv")) for line in path.open(encoding="utf-8")]
    short = [line.split("\t")[-1] for line in lines]
    return short + [" ".join(short[start : start + 12]) for start in range(0, len(short), 12)]


@pytest.fixture(scope="module")
def cuda():
    return Model.load(device="cuda")


def test_cuda_agrees_with_the_cpu(texts, cuda):
    on_cuda, on_cpu = cuda.encode(texts), Model.load(device="cpu").encode(texts)
    gaps = np.abs([a.signals - b.signals for a, b in zip(on_cuda, on_cpu, strict=True)])
    same_label = [a.severity == b.severity for a, b in zip(on_cuda, on_cpu, strict=True)]
    assert gaps[:, MOOD].mean() < 0.02
    assert gaps[:, SEVERITY].mean() < 0.01
    assert np.mean(same_label) > 0.99


def test_a_post_is_encoded_alike_in_any_batch(texts, cuda):
    together = cuda.encode(texts)
    for index in random.Random(0).sample(range(len(texts)), 200):
        [alone] = cuda.encode([texts[index]])
        assert np.array_equal(alone.vectors, together[index].vectors)


def test_a_model_loads_while_another_is_encoding(texts, cuda):
    def vectors(model):
        return np.concatenate([post.vectors for post in model.encode(texts[::20])])

    expected = vectors(cuda)
    with ThreadPoolExecutor(1) as beside:
        loading = beside.submit(Model.load, device="cuda")
        while not loading.done():
            assert np.array_equal(vectors(cuda), expected)
    assert np.array_equal(vectors(loading.result()), expected)


@pytest.fixture(scope="module")
def moods():
    """Cheerful texts, and gloomy ones."""
    diaries = [example for example in written() if example.source == "diaries"]
    return [[e.text for e in diaries if e.mood * sign > 0.4][:200] for sign in (1, -1)]


def test_a_timeline_model_learns_from_nothing_and_repeats_itself(moods, cuda):
    rng, (good, bad) = random.Random(0), map(cuda.encode, moods)

    def person():
        turn = rng.randrange(2, 8)
        posts = rng.sample(good, turn) + rng.sample(bad, 8 - turn)
        changes = [SWITCH * (n == turn) for n in range(8)]
        return Person([Timeline(posts, np.arange(8) * DAY, changes, [0] * 8)])

    people, train = [person() for _ in range(300)], Trainer(cuda.bundle, cuda.encode, scratch=True)
    (first, held), (second, _) = train(people), train(people)
    assert first.version == second.version != cuda.version
    unseen = [people[n].timelines[0] for n in held]
    windows = [(np.array([post.signals for post in t.posts]), t.times) for t in unseen]
    found = [r.change[:, SWITCH].argmax() for r in Model(first, cuda.encode).read(windows)]
    assert np.mean(np.equal(found, [t.changes.index(SWITCH) for t in unseen])) > 0.8


@pytest.mark.parametrize("frozen", [True, False])
def test_a_hierarchical_model_learns(moods, cuda, tmp_path, frozen):
    dequantise(cuda.bundle.shape, cuda.bundle.encoder).save_pretrained(tmp_path)
    PreTrainedTokenizerFast(
        tokenizer_object=copy.deepcopy(cuda.bundle.tokenizer),
        pad_token="[PAD]",
        model_max_length=128,
    ).save_pretrained(tmp_path)
    texts = [text for mood in moods for text in mood]
    columns = {"low": [t in moods[1] for t in texts], "long": [len(t) > 80 for t in texts]}
    data = Dataset.of(texts, "low", columns)
    fitter = Fitter(data, Profile(str(tmp_path), frozen=frozen), "cuda", seed=0)
    test, validation, training = np.split(
        np.random.default_rng(0).permutation(len(texts)), [80, 120]
    )
    [fitted] = fitter.fit([Wiring((1, MAIN), chained=True)], training, validation)
    assert np.mean(fitter.predict(fitted, test)[0, MAIN] == data.tasks[MAIN].labels[test]) > 0.8
