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
SPAN_WORDS = 24  # A post counts as its worst span, so that length can't bury a disclosure.
_SHORTEST = 16  # Words. A shorter post counts as padded, or one word would decide.
_PART = 500  # Posts at a time, which bounds the memory.
_LETTERS = bytes(c if chr(c).isalnum() else 32 for c in range(128)).lower() + bytes(range(128, 256))


def _hashes(texts: Sequence[str]) -> tuple[Labels, Labels]:
    """A column a word, with its own hash and that of it with the next; and each text's end.

    A text's last column is blank.
    """
    words: list[int] = []
    ends = np.zeros(len(texts), np.int64)
    for index, text in enumerate(texts):
        words += map(crc32, text.replace("\u2019", "").encode().translate(_LETTERS, b"'").split())
        ends[index] = len(words)
        words.append(0)
    own = np.array(words, np.int64)
    return np.stack([own, own * 1_000_003 + np.roll(own, -1) + 1]) % _BUCKETS, ends


def suspicion(weights: Weights, texts: Sequence[str]) -> Floats:
    """Above 0, a post is more like those that alert than like the rest."""
    parts = (_suspicion(weights, texts[n : n + _PART]) for n in range(0, len(texts), _PART))
    return np.concatenate([[], *parts], dtype=np.float32)


def _suspicion(weights: Weights, texts: Sequence[str]) -> Floats:
    hashes, ends = _hashes(texts)
    before = np.concatenate([[0], weights["hashes"][hashes].sum(0, float).cumsum()])
    sizes = np.diff(ends, prepend=-1) - 1
    spans = np.repeat(sizes.clip(max=SPAN_WORDS), sizes + 1)
    starts = np.minimum(np.arange(len(spans)), np.repeat(ends, sizes + 1) - spans)
    worst = np.maximum.reduceat(before[starts + spans] - before[starts], ends - sizes)
    return np.asarray(worst / sizes.clip(_SHORTEST, SPAN_WORDS) / 2, np.float32)


def _as_words(text: str) -> str:
    return " ".join(map(str, _hashes([text])[0][:, :-1].ravel().tolist()))


def fit_triage(
    texts: Sequence[str], severities: Sequence[int], seed: int, rate: float = 0.2
) -> Weights:
    import fasttext

    lines = [
        f"__label__{int(level > 0)} {_as_words(text)}\n"
        for text, level in zip(texts, severities, strict=True)
        for _ in range(1 + 2 * level)
    ]
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "hashes")).write_text(
            "".join(random.Random(seed).sample(lines, len(lines)))
        )
        model = fasttext.train_supervised(
            str(path), dim=16, epoch=3, lr=rate, thread=1, seed=seed, verbose=0
        )
    outputs = dict(zip(model.labels, model.get_output_matrix(), strict=True))
    leanings = model.get_input_matrix() @ (outputs["__label__1"] - outputs["__label__0"])
    table = np.zeros(_BUCKETS, np.float16)
    for word, leaning in zip(model.words, leanings, strict=True):
        if word.isdigit():  # Not the mark of a line's end.
            table[int(word)] = leaning
    return {"hashes": table}
