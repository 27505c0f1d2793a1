"""Needs only ``models/`` and no download: ``pytest --noconftest tests/models/test_cuda.py``."""

import random

import numpy as np
import pytest
import torch

from models.labels import MOOD, SEVERITY
from models.model import Model
from models.recipe.corpus import WRITTEN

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
