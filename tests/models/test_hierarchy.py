from itertools import permutations

import numpy as np
import pytest
import torch

from models.bundle import ModelError
from models.hierarchy.dataset import MAIN, Dataset
from models.hierarchy.fitting import Fitter
from models.hierarchy.heads import Wiring
from models.hierarchy.iscore import describe, i_score
from models.hierarchy.profile import Profile

KINDS = ("soup", "football", "piano", "garden")


def crossed(rows=400):
    """Each text has one of two foods and one of two pastimes. The main task is their XOR."""
    rng = np.random.default_rng(0)
    first, second = rng.integers(2, size=(2, rows))
    filler = rng.choice(["today", "again", "at home", "at last", "later", "now"], (rows, 3))
    texts = [
        f"{KINDS[a]} {' '.join(words)} {KINDS[2 + b]}"
        for a, b, words in zip(first, second, filler, strict=True)
    ]
    return Dataset.of(texts, "odd", {"odd": first ^ second, "corner": 2 * first + second})


class Planted(Fitter):
    """Vectors that are linear in the words, which a real encoder's never quite are."""

    def __init__(self, data, checkpoints):
        super().__init__(data, Profile(str(checkpoints / "bert")), "cpu", seed=0)
        torch.manual_seed(0)
        words = torch.tensor([[kind in text for kind in KINDS] for text in data.texts]).float()
        self._vectors = words @ torch.randn(4, 384) + torch.randn(len(words), 384) / 10


def test_only_the_hierarchy_learns_what_passes_through_an_earlier_head(checkpoints):
    data = crossed()
    wirings = [Wiring((1, MAIN), True), Wiring((1, MAIN), False), Wiring((MAIN, 1), True)]
    fitter, test = Planted(data, checkpoints), np.arange(300, 400)
    [fitted] = fitter.fit(wirings, np.arange(250), np.arange(250, 300))
    gold = data.tasks[MAIN].labels[test].copy()
    fitter._labels[:, test] = 0  # The heads read predictions, and never these.
    after, flat, before = (fitter.predict(fitted, test)[:, MAIN] == gold).mean(1)
    assert after > 0.97
    assert max(flat, before) < 0.8


def test_orders_learn_together_what_they_would_alone(checkpoints):
    base = crossed(200)
    columns = {task.name: task.labels for task in base.tasks}
    columns["patchy"] = [None if n % 3 else KINDS[0] in text for n, text in enumerate(base.texts)]
    data = Dataset.of(base.texts, "odd", columns)
    fitter = Fitter(data, Profile(str(checkpoints / "bert"), epochs=3), "cpu", seed=0)
    wirings = [Wiring(order, True) for order in permutations(range(3))]
    rows = np.arange(150), np.arange(150, 200)
    [together] = fitter.fit(wirings, *rows)
    for index in (0, 5):
        [alone] = fitter.fit([wirings[index]], *rows)
        logits = fitter._read(alone, rows[1])[:, 0], fitter._read(together, rows[1])[:, index]
        assert torch.allclose(*(each.softmax(1) for each in logits), atol=1e-3)


def test_with_more_classes_each_is_positive_in_turn():
    counts = np.array([[30.0, 10, 10], [10, 30, 10]])
    assert i_score(counts, 0) == pytest.approx(0.5)
    assert i_score(counts, None) == pytest.approx((0.5 + 0.5 + 0) / 3)


def test_ages_are_binned_and_gaps_are_masked():
    ages = ["30.0"] * 20 + ["31"] * 25 + ["960", "-4", "NA", "", None, "old"]
    main = ["Yes", "no"] * 25 + [None]
    data = Dataset.of([str(n) for n in range(51)], "flu", {"flu": main, "Age": ages})
    found = describe(data, data.tasks[1])
    assert (found["rows"], found["missing"]) == ({"30 or under": 20, "over 30": 25}, 6)
    assert found["lift"]["30 or under"] == {"yes": pytest.approx(0.5 / (23 / 45))}
    assert len(data.texts) == 51


def test_an_author_or_a_text_is_in_one_fold():
    texts = [f"Text {n // 2}" if n % 2 else f"text  {n // 2}" for n in range(200)]
    authors = [(n + 1) // 2 if n % 8 in (1, 2) else None for n in range(200)]
    columns = {"main": [n % 3 == 0 for n in range(200)], "other": [n % 2 for n in range(200)]}
    folds = Dataset.of(texts, "main", columns, authors).folds(5, seed=0)
    assert (folds[::2] == folds[1::2]).all()
    assert (folds[1::8] == folds[2::8]).all()
    assert np.bincount(folds).min() >= 36


@pytest.mark.parametrize("target", ["gender", "user_age", "ageGroup"])
def test_a_demographic_is_never_the_target(target):
    with pytest.raises(ModelError, match="never guesses"):
        Dataset.of(["a", "b"], target, {target: [0, 1]})
