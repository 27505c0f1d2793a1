"""The encoder on a CPU: a BERT with int8 weights, in ONNX Runtime."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import numpy as np

from models.bundle import EncoderShape, Weights
from models.graphs import open_session
from models.labels import Floats

_JOB_CHUNKS = 8  # Handing a thread a job costs a tenth as much as a short chunk.


class OnnxEncoder:
    """One chunk a call, one call a core.

    Activations are quantised over the whole input, so in a batch a chunk's vector would depend on
    its neighbours.
    """

    def __init__(self, shape: EncoderShape, weights: Weights, threads: int = 1) -> None:
        transposed = {
            name: array.T if name.startswith("encoder.") else array
            for name, array in weights.items()
        }
        self._session = open_session(_graph(shape), transposed)
        self._threads = threads
        self._pool = ThreadPoolExecutor(self._threads, thread_name_prefix="encoder")

    def __call__(self, chunks: Sequence[list[int]]) -> Floats:
        size = max(1, min(_JOB_CHUNKS, len(chunks) // self._threads // 4))
        jobs = (chunks[start : start + size] for start in range(0, len(chunks), size))
        done = self._pool.map(lambda job: list(map(self._encode, job)), jobs)
        return np.concatenate(list(chain.from_iterable(done)))

    def _encode(self, chunk: list[int]) -> Floats:
        vector: Floats = self._session.run(None, {"ids": np.array([chunk], np.int64)})[0]
        return vector


def _graph(shape: EncoderShape) -> str:
    layers = "".join(
        _layer(n, shape.attention_heads) + _hand_on(n, halved=n < shape.halvings)
        for n in range(shape.layers)
    )
    return f"""
    encoder (int64[1, tokens] ids) => (float[1, {shape.width}] vector)
    <int64[1] first = {{0}}, int64[1] token_axis = {{1}}, int64[1] last_axis = {{2}}> {{
        codes = Gather ("embeddings.word_embeddings.weight", ids)
        scales = Gather ("embeddings.word_embeddings.scale", ids)
        unscaled = Cast <to = 1> (codes)
        scale_column = Unsqueeze (scales, last_axis)
        words = Mul (unscaled, scale_column)
        length = Shape <start = 1> (ids)
        positions = Slice ("embeddings.position_embeddings.weight", first, length)
        segment = Gather ("embeddings.token_type_embeddings.weight", first)
        embedded = Sum (words, positions, segment)
        x0 = LayerNormalization <epsilon = 1e-12> (
            embedded, "embeddings.LayerNorm.weight", "embeddings.LayerNorm.bias")
        {layers}
        vector = ReduceMean <keepdims = 0> (x{shape.layers}, token_axis)
    }}"""


def _layer(n: int, heads: int) -> str:
    def linear(name: str, source: str) -> str:
        at = f"encoder.layer.{n}.{name}"
        return f"""com.microsoft.DynamicQuantizeMatMul (
            {source}, "{at}.weight", "{at}.scale", , "{at}.bias")"""

    def add_and_norm(result: str, name: str, source: str, residual: str) -> str:
        at = f"encoder.layer.{n}.{name}.LayerNorm"
        return f"""{result}_sum = Add ({source}, {residual})
            {result} = LayerNormalization <epsilon = 1e-12> (
                {result}_sum, "{at}.weight", "{at}.bias")"""

    return f"""
        q{n} = {linear("attention.self.query", f"x{n}")}
        k{n} = {linear("attention.self.key", f"x{n}")}
        v{n} = {linear("attention.self.value", f"x{n}")}
        attended{n} = com.microsoft.MultiHeadAttention <num_heads = {heads}> (q{n}, k{n}, v{n})
        mixed{n} = {linear("attention.output.dense", f"attended{n}")}
        {add_and_norm(f"y{n}", "attention.output", f"mixed{n}", f"x{n}")}
        wide{n} = {linear("intermediate.dense", f"y{n}")}
        active{n} = com.microsoft.Gelu (wide{n})
        narrow{n} = {linear("output.dense", f"active{n}")}
        {add_and_norm(f"z{n}", "output", f"narrow{n}", f"y{n}")}
    """


def _hand_on(n: int, halved: bool) -> str:
    if not halved:
        return f"x{n + 1} = Identity (z{n})"
    return f"""
        plane{n} = Unsqueeze (z{n}, first)
        pairs{n} = AveragePool <kernel_shape = [2, 1], strides = [2, 1], ceil_mode = 1> (plane{n})
        x{n + 1} = Squeeze (pairs{n}, first)
    """
