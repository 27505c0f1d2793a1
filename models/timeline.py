"""The multitask Bi-LSTM at inference: a window in, change for each post and severity out.

After Azim, Singh and Middleton (CLPsych 2022). ``timeline_torch`` holds the form that is trained.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.batches import by_length
from models.bundle import Weights
from models.graphs import open_session
from models.labels import MOOD, SIGNALS, Floats

DAY = 86_400.0
INPUTS = SIGNALS + 3
HINDSIGHT_POSTS = 3  # The latest of a window, among which a change may still alert.
_BATCH_POSTS = 2048  # More would outgrow the processor's cache.

Times = Sequence[float] | NDArray[np.float64]  # Epoch seconds, in order.
Window = tuple[Floats, Times]  # Its posts' signals, and their times.


@dataclass(frozen=True)
class WindowLimits:
    posts: int = 122
    days: float = 60

    def start(self, times: Times, end: int) -> int:
        """Where the window that ends at index ``end`` begins."""
        earliest = max(0, end + 1 - self.posts)
        return bisect_left(times, times[end] - self.days * DAY, earliest, end)


class Reading(NamedTuple):
    change: Floats  # Probabilities, a row a post.
    severity: Floats  # Probabilities, for the window.
    attention: Floats  # How much each post weighed in the severity.


Reader = Callable[[Sequence[Window]], list[Reading]]


def network_inputs(signals: Floats, times: Times) -> Floats:
    """Each post's signals, its step in mood, the gap before it, and whether it opens the window.

    The paper's features, where there are any, come last. A batch goes on the second axis.
    """
    inputs = np.zeros((*signals.shape[:-1], signals.shape[-1] + INPUTS - SIGNALS), np.float32)
    inputs[..., :SIGNALS], inputs[..., INPUTS:] = signals[..., :SIGNALS], signals[..., SIGNALS:]
    step, gap, opens = range(SIGNALS, INPUTS)
    seconds = np.asarray(times)
    inputs[1:, ..., step] = signals[1:, ..., MOOD] - signals[:-1, ..., MOOD]
    inputs[1:, ..., gap] = np.log1p((seconds[1:] - seconds[:-1]) / DAY) / 2
    inputs[0, ..., opens] = 1
    return inputs


class TimelineReader:
    """Reads windows of one length together, so none is padded.

    ONNX Runtime rounds each row of a product with fixed weights alike, however many rows there are.
    So a window's reading is the same, to the bit, in any batch.
    """

    def __init__(self, weights: Weights, threads: int = 1) -> None:
        units = weights["onward.weight_hh_l0"].shape[1]
        transposed = {name: array.T for name, array in weights.items()}
        self._session = open_session(_graph(units), transposed | _onnx_gates(weights))
        self._pool = ThreadPoolExecutor(threads, "timeline") if threads > 1 else None

    def __call__(self, windows: Sequence[Window]) -> list[Reading]:
        batches = list(by_length((len(signals) for signals, _ in windows), _BATCH_POSTS))
        parts = ([windows[n] for n in batch.members] for batch in batches)
        read = self._pool.map(self._read, parts) if self._pool else map(self._read, parts)
        readings: dict[int, Reading] = {}
        for batch, own in zip(batches, read, strict=True):
            readings.update(zip(batch.members, own, strict=True))
        return [readings[index] for index in range(len(windows))]

    def _read(self, windows: Sequence[Window]) -> list[Reading]:
        signals, times = (np.array(part).swapaxes(0, 1) for part in zip(*windows, strict=True))
        outputs = self._session.run(None, {"posts": network_inputs(signals, times)})
        return list(map(Reading, *outputs))


def _graph(units: int) -> str:
    def linear(result: str, name: str, source: str) -> str:
        return f"""{result}_product = MatMul ({source}, "{name}.weight")
            {result} = Add ({result}_product, "{name}.bias")"""

    return f"""
    timeline (float[length, batch, {INPUTS}] posts) => (
        float[batch, length, 3] change, float[batch, 3] severity, float[batch, length] attention)
    <int64[3] joined = {{0, 0, -1}}, int64[3] as_rows = {{0, 1, -1}}> {{
        directions = LSTM <hidden_size = {units}, direction = "bidirectional"> (
            posts, "gates.input", "gates.recurrent", "gates.bias")
        by_window = Transpose <perm = [2, 0, 1, 3]> (directions)
        states = Reshape (by_window, joined)
        {linear("change_logits", "change", "states")}
        change = Softmax (change_logits)

        {linear("keys", "key", "states")}
        squashed = Tanh (keys)
        matches = MatMul (squashed, "query.weight")
        match_rows = Reshape (matches, as_rows)
        attention_rows = Softmax (match_rows)
        attention = Flatten (attention_rows)
        pooled_rows = MatMul (attention_rows, states)
        pooled = Flatten (pooled_rows)
        {linear("severity_logits", "severity", "pooled")}
        severity = Softmax (severity_logits)
    }}"""


def _onnx_gates(weights: Weights) -> Weights:
    """Torch orders the gates input, forget, cell, output; ONNX input, output, forget, cell."""

    def both_directions(name: str) -> Floats:
        gates = [np.split(weights[f"{way}.{name}_l0"], 4) for way in ("onward", "reverse")]
        return np.stack([np.concatenate([i, o, f, c]) for i, f, c, o in gates])

    return {
        "gates.input": both_directions("weight_ih"),
        "gates.recurrent": both_directions("weight_hh"),
        "gates.bias": np.hstack([both_directions("bias_ih"), both_directions("bias_hh")]),
    }
