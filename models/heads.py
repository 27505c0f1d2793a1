"""From the vectors of a post's chunks to its mood, emotions and severity."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from models.bundle import ModelError, Thresholds, Weights
from models.labels import EMOTION, LOW, MOOD, SEVERITY, SIGNALS, Floats

Vectors = NDArray[np.float16]  # A row a chunk. Rounded as stored, so the store gives the same.


@dataclass(frozen=True)
class Features:
    vectors: Vectors
    signals: Floats  # The heads' outputs and then, in the paper profile, the paper's features.
    severity: int

    def extended(self, more: Floats) -> "Features":
        return replace(self, signals=np.concatenate([self.signals, more]))


@dataclass(frozen=True)
class Heads:
    weights: Weights
    thresholds: Thresholds

    def __call__(self, posts: Sequence[Vectors]) -> list[Features]:
        if not posts:
            return []
        signals = self._signals(np.concatenate(posts, dtype=np.float32))
        edges = pairwise(np.cumsum([0, *map(len, posts)]).tolist())
        return [self._join(post, signals[a:b]) for post, (a, b) in zip(posts, edges, strict=True)]

    def reread(self, posts: Sequence[Features]) -> list[Features]:
        """What these heads make of posts that other heads have read, on the same encoder."""
        again = zip(self([post.vectors for post in posts]), posts, strict=True)
        return [new.extended(old.signals[SIGNALS:]) for new, old in again]

    def _signals(self, vectors: Floats) -> Floats:
        # Unlike a BLAS product, einsum rounds a row alike whatever the number of rows.
        logits = np.einsum("cw,sw->cs", vectors, self.weights["weight"]) + self.weights["bias"]
        if not np.isfinite(logits).all():
            raise ModelError("The encoder gave a value that is not a number.")
        signals = np.empty((len(vectors), SIGNALS), np.float32)
        signals[:, MOOD] = np.tanh(logits[:, MOOD])
        signals[:, EMOTION] = 1 / (1 + np.exp(-logits[:, EMOTION]))
        odds = np.exp(logits[:, SEVERITY] - logits[:, SEVERITY].max(axis=1, keepdims=True))
        signals[:, SEVERITY] = odds / odds.sum(axis=1, keepdims=True)
        return signals

    def _join(self, vectors: Vectors, chunks: Floats) -> Features:
        """A post has the mean affect of its chunks, and the severity of the worst."""
        severity_of = self.thresholds.severity_of
        if len(chunks) == 1:
            return Features(vectors, chunks[0], severity_of(chunks[0, SEVERITY]))
        worst = max(chunks[:, SEVERITY], key=lambda chunk: (severity_of(chunk), -chunk[LOW]))
        signals = chunks.mean(axis=0)
        signals[SEVERITY] = worst
        return Features(vectors, signals, severity_of(worst))
