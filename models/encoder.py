"""From posts to their features: a vector for each chunk, and the heads' signals."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray

from models.bundle import Bundle, ModelError
from models.encoder_onnx import OnnxEncoder
from models.labels import EMOTION, LOW, MOOD, SEVERITY, SIGNALS, Floats
from models.text import Chunker

Backend = Callable[[Sequence[list[int]]], Floats]


@dataclass(frozen=True)
class Features:
    vectors: NDArray[np.float16]
    signals: Floats
    severity: int


class Encoder:
    def __init__(self, bundle: Bundle, device: str = "auto", threads: int | None = None) -> None:
        self.version = bundle.encoder_version
        self.device = pick_device(device)
        self._chunk = Chunker(bundle.tokenizer, bundle.shape.chunk_tokens)
        self._heads = bundle.heads
        self._thresholds = bundle.thresholds
        self._backend: Backend
        if self.device == "cuda":
            from models.encoder_torch import TorchEncoder

            self._backend = TorchEncoder(bundle.shape, bundle.encoder)
        else:
            self._backend = OnnxEncoder(bundle.shape, bundle.encoder, threads)

    def __call__(self, texts: Sequence[str]) -> list[Features]:
        if not texts:
            return []
        posts = self._chunk(texts)
        # Rounded as they are stored, so that the signals can be derived again from the store.
        vectors = self._backend(list(chain.from_iterable(posts))).astype(np.float16)
        signals = self._apply_heads(vectors.astype(np.float32))
        edges = np.cumsum([0, *map(len, posts)]).tolist()
        return [self._join(vectors[a:b], signals[a:b]) for a, b in pairwise(edges)]

    def _apply_heads(self, vectors: Floats) -> Floats:
        # Unlike a BLAS product, einsum rounds a row alike whatever the number of rows.
        logits = np.einsum("cw,sw->cs", vectors, self._heads["weight"]) + self._heads["bias"]
        if not np.isfinite(logits).all():
            raise ModelError("The encoder gave a value that is not a number.")
        signals = np.empty((len(vectors), SIGNALS), np.float32)
        signals[:, MOOD] = np.tanh(logits[:, MOOD])
        signals[:, EMOTION] = 1 / (1 + np.exp(-logits[:, EMOTION]))
        odds = np.exp(logits[:, SEVERITY] - logits[:, SEVERITY].max(axis=1, keepdims=True))
        signals[:, SEVERITY] = odds / odds.sum(axis=1, keepdims=True)
        return signals

    def _join(self, vectors: NDArray[np.float16], chunks: Floats) -> Features:
        """A post has the mean affect of its chunks, and the severity of the worst."""
        severity_of = self._thresholds.severity_of
        if len(chunks) == 1:
            return Features(vectors, chunks[0], severity_of(chunks[0, SEVERITY]))
        worst = max(chunks[:, SEVERITY], key=lambda chunk: (severity_of(chunk), -chunk[LOW]))
        signals = chunks.mean(axis=0)
        signals[SEVERITY] = worst
        return Features(vectors, signals, severity_of(worst))


def pick_device(asked: str) -> str:
    """``cpu`` or ``cuda``. A machine without NVIDIA's driver never pays for importing torch."""
    if asked == "cpu" or (asked == "auto" and not shutil.which("nvidia-smi")):
        return "cpu"
    if not (find_spec("torch") and find_spec("transformers")):
        obstacle = "torch is not installed. Install Watershed with its `torch` extra"
    else:
        import torch

        if torch.cuda.is_available():
            return "cuda"
        obstacle = "torch finds no CUDA device. Check the driver"
    if asked == "cuda":
        raise ModelError(f"The device is set to cuda, but {obstacle}, or set it to cpu.")
    return "cpu"
