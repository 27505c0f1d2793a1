"""A fastText classifier that says which posts to score first. It decides nothing else.

It reads hashes of words and of pairs of words, so it holds no one's words. A fastText model of two
labels is linear, so it is stored and run as one weight for each hash.
"""

import random
import tempfile
from collections.abc import Sequence
from pathlib import Path
from zlib import crc32

import numpy as np

from models.bundle import Weights
from models.labels import Floats, Labels

_BUCKETS = 2**17
_SPAN = 24  # Words. A post counts as its worst span, so that length can't bury a disclosure.
_SHORTEST = 16  # Words. A shorter post counts as padded, or one word would decide.
_LETTERS = bytes(c if chr(c).isalnum() else 32 for c in range(128)).lower() + bytes(range(128, 256))


def _hashes(text: str) -> Labels:
    """A column a word: its own hash, and that of it with the next."""
    words = text.replace("\u2019", "").encode().translate(_LETTERS, b"'").split()
    own = np.fromiter((*map(crc32, words), 0), np.int64)
    return np.asarray(np.stack([own[:-1], own[:-1] * 1_000_003 + own[1:] + 1]) % _BUCKETS)


def suspicion(weights: Weights, texts: Sequence[str]) -> Floats:
    """Above 0, a post is more like those that alert than like the rest."""
    table, scores = weights["hashes"], np.zeros(len(texts), np.float32)
    for index, text in enumerate(texts):
        words = table[_hashes(text)].sum(0, np.float32)
        if len(words) > _SPAN:
            totals = words.cumsum()
            scores[index] = (totals[_SPAN:] - totals[:-_SPAN]).max() / _SPAN
        else:
            scores[index] = words.sum() / max(len(words), _SHORTEST)
    return scores / np.float32(2)


def fit_triage(texts: Sequence[str], severities: Sequence[int], seed: int) -> Weights:
    import fasttext

    lines = [
        f"__label__{int(level > 0)} {' '.join(map(str, _hashes(text).ravel().tolist()))}\n"
        for text, level in zip(texts, severities, strict=True)
        for _ in range(1 + 2 * level)
    ]
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "hashes")).write_text(
            "".join(random.Random(seed).sample(lines, len(lines)))
        )
        model = fasttext.train_supervised(
            str(path), dim=16, epoch=3, lr=0.2, thread=1, seed=seed, verbose=0
        )
    outputs = dict(zip(model.labels, model.get_output_matrix(), strict=True))
    leanings = model.get_input_matrix() @ (outputs["__label__1"] - outputs["__label__0"])
    table = np.zeros(_BUCKETS, np.float16)
    for word, leaning in zip(model.words, leanings, strict=True):
        if word.isdigit():  # Not the mark of a line's end.
            table[int(word)] = leaning
    return {"hashes": table}
