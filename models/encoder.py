"""From posts to their features: a vector for each chunk, and the heads' signals."""

import copy
import os
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from itertools import chain, pairwise
from typing import Self

import numpy as np

from models.bundle import Bundle, ModelError
from models.encoder_onnx import OnnxEncoder
from models.heads import Features, Heads
from models.labels import SIGNALS, Floats
from models.text import Chunker

Backend = Callable[[Sequence[list[int]]], Floats]

_PART = 2048  # Posts.


class Encoder:
    def __init__(self, bundle: Bundle, device: str = "auto", threads: int | None = None) -> None:
        self.version = bundle.encoder_version
        self.device = pick_device(device)
        self.threads = threads or _cores()
        self.heads = Heads(bundle.heads, bundle.thresholds)
        self._chunk = Chunker(bundle.tokenizer, bundle.shape.chunk_tokens)
        self._tokenising = ThreadPoolExecutor(1, thread_name_prefix="tokeniser")
        self._backend: Backend
        if self.device == "cuda":
            from models.encoder_torch import TorchEncoder

            self._backend = TorchEncoder(bundle.shape, bundle.encoder)
        else:
            self._backend = OnnxEncoder(bundle.shape, bundle.encoder, self.threads)
        self.paper = None
        if bundle.paper:
            require_torch("The paper profile")
            from models.paper.features import PaperFeatures

            self.paper = PaperFeatures(bundle.paper, self.device)
        self.width = SIGNALS + (self.paper.width if self.paper else 0)  # Of a post's signals.

    def __call__(self, texts: Sequence[str]) -> list[Features]:
        # The next part is tokenised while the device works on this one.
        parts = [texts[start : start + _PART] for start in range(0, len(texts), _PART)]
        tokenised = (
            self._tokenising.map(self._chunk, parts) if parts[1:] else map(self._chunk, parts)
        )
        posts = [post for chunked in tokenised for post in self._read(chunked)]
        if self.paper:
            return [p.extended(self.paper(text)) for p, text in zip(posts, texts, strict=True)]
        return posts

    def _read(self, chunked: Sequence[list[list[int]]]) -> list[Features]:
        vectors = self._backend(list(chain.from_iterable(chunked))).astype(np.float16)
        edges = np.cumsum([0, *map(len, chunked)]).tolist()
        return self.heads([vectors[start:end] for start, end in pairwise(edges)])

    def with_heads_of(self, bundle: Bundle) -> Self:
        """For a bundle that was trained from this one, and so has the same encoder."""
        other = copy.copy(self)
        other.heads = Heads(bundle.heads, bundle.thresholds)
        return other


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def require_torch(purpose: str) -> None:
    if not all(map(find_spec, ("torch", "sentence_transformers", "fasttext", "statsmodels"))):
        raise ModelError(
            f"{purpose} needs Watershed's torch extra. In a clone: "
            "pip install -c constraints.txt '.[torch]'"
        )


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
