"""The encoder in torch: its half-precision path for CUDA, and its int8 form on disk."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import BertConfig, BertModel

from models.batches import by_length
from models.bundle import EncoderShape, Weights
from models.labels import Floats

_LENGTH_STEP = 32
_BATCH_TOKENS = 16_384

_Embed = Callable[[Tensor, Tensor], Tensor]


class TorchEncoder:
    """Chunks sorted by length, in batches of a few fixed shapes.

    The shape picks the kernels and so the rounding. A chunk's shape follows from its own length
    alone, which keeps its vector the same whatever else is waiting.
    """

    def __init__(self, shape: EncoderShape, weights: Weights, device: str = "cuda") -> None:
        self._device = torch.device(device)
        precision = torch.float16 if self._device.type == "cuda" else torch.float32
        bert = dequantise(shape, weights).eval()
        torch.nn.Module.to(bert, self._device, precision)
        self._embed: dict[int, _Embed] = {}  # By length.
        memory = None
        for length in range(_padded(shape.chunk_tokens), 0, -_LENGTH_STEP):
            self._embed[length] = partial(embed, bert, halvings=shape.halvings)
            if self._device.type == "cuda":
                self._embed[length] = recorded = _Recorded(self._embed[length], length, memory)
                memory = recorded.graph.pool()
        self._turn = threading.Lock()

    @torch.inference_mode()
    def __call__(self, chunks: Sequence[list[int]]) -> Floats:
        order, vectors = [], []
        with self._turn:
            for length, members in by_length(map(_padded, map(len, chunks)), _BATCH_TOKENS):
                batch = [chunks[index] for index in members]
                ids, mask = pad(batch, _BATCH_TOKENS // length, length, self._device)
                vectors.append(self._embed[length](ids, mask)[: len(batch)])
                order += members
            return torch.cat(vectors).cpu().numpy()[np.argsort(order)]


def _padded(tokens: int) -> int:
    return -(-tokens // _LENGTH_STEP) * _LENGTH_STEP


class _Recorded:
    """One shape's kernels as a CUDA graph. Python takes longer to launch them than they to run."""

    @torch.inference_mode()
    def __init__(self, work: _Embed, length: int, memory: Any) -> None:
        self._work = work  # The graph reads its weights, and does not keep them alive.
        self._inputs = pad([], _BATCH_TOKENS // length, length, torch.device("cuda"))
        self.graph = torch.cuda.CUDAGraph()
        stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        with torch.cuda.stream(stream):
            torch.cuda.synchronize()
            work(*self._inputs)  # The libraries set themselves up, which can't be recorded.
        # Other threads may be scoring with the model that this one will replace.
        with torch.cuda.graph(self.graph, memory, stream, capture_error_mode="thread_local"):
            self._vectors = work(*self._inputs)

    def __call__(self, ids: Tensor, mask: Tensor) -> Tensor:
        for recorded, given in zip(self._inputs, (ids, mask), strict=True):
            recorded.copy_(given)
        self.graph.replay()
        return self._vectors.clone()


def pad(
    chunks: Sequence[list[int]], rows: int, length: int, device: torch.device
) -> tuple[Tensor, Tensor]:
    """Token ids and their mask. A spare row keeps one token, so that its mean is defined."""
    ids, lengths = np.zeros((rows, length), np.int64), np.zeros((rows, 1), np.int64)
    lengths[: len(chunks), 0] = list(map(len, chunks))
    mask = np.arange(length) < lengths
    ids[mask] = np.fromiter(chain.from_iterable(chunks), np.int64)
    mask[:, 0] = True
    return (
        torch.from_numpy(ids).to(device, non_blocking=True),
        torch.from_numpy(mask).to(device, non_blocking=True),
    )


def embed(bert: BertModel, ids: Tensor, mask: Tensor, halvings: int = 0) -> Tensor:
    """The mean of each chunk's token vectors."""
    tokens: Tensor = bert.embeddings(ids)
    for n, layer in enumerate(bert.encoder.layer):
        tokens = layer(tokens, mask[:, None, None].to(tokens.dtype).log())
        if n < halvings:
            left, right = tokens[:, ::2], tokens[:, 1::2]
            tokens = torch.where(mask[:, 1::2, None], (left + right) / 2, left)
            mask = mask[:, ::2]
    return (tokens.float() * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def has_bfloat16(device: torch.device) -> bool:
    return device.type == "cuda" or bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def quantise(bert: torch.nn.Module, shape: EncoderShape) -> Weights:
    """The stored form: each large matrix as int8, with a scale for each row."""
    weights: Weights = {}
    for name, parameter in bert.named_parameters():
        array = parameter.detach().float().cpu().numpy()
        is_linear = name.startswith("encoder.") and array.ndim == 2
        if is_linear or "word_embeddings" in name:
            # Seven bits: without VNNI, x86 sums pairs of products in 16 bits, which eight overflow.
            scale = np.abs(array).max(axis=1).clip(1e-8) / (63 if is_linear else 127)
            weights[name.removesuffix("weight") + "scale"] = scale
            array = np.round(array / scale[:, None]).astype(np.int8)
        elif "position_embeddings" in name:
            array = array[: shape.chunk_tokens + _LENGTH_STEP]
        weights[name] = array
    return weights


def dequantise(shape: EncoderShape, weights: Weights) -> BertModel:
    config = BertConfig(
        vocab_size=len(weights["embeddings.word_embeddings.weight"]),
        max_position_embeddings=len(weights["embeddings.position_embeddings.weight"]),
        intermediate_size=len(weights["encoder.layer.0.intermediate.dense.weight"]),
        hidden_size=shape.width,
        num_hidden_layers=shape.layers,
        num_attention_heads=shape.attention_heads,
    )
    state = {}
    for name, array in weights.items():
        if array.dtype == np.int8:
            state[name] = array * weights[name.removesuffix("weight") + "scale"][:, None]
        elif not name.endswith(".scale"):
            state[name] = array
    bert = BertModel(config, add_pooling_layer=False)
    bert.load_state_dict({name: torch.tensor(array) for name, array in state.items()})
    return bert
