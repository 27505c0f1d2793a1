"""The multitask Bi-LSTM at inference: one window in, change for each post and severity out.

After Azim, Singh and Middleton (CLPsych 2022). ``timeline_torch`` holds the form that is trained.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from models.bundle import Weights
from models.graphs import open_session
from models.labels import MOOD, SIGNALS, Floats

DAY = 86_400.0
INPUTS = SIGNALS + 3
HINDSIGHT_POSTS = 3  # The latest of a window, among which a change may still alert.

Times = Sequence[float] | NDArray[np.float64]  # Epoch seconds, in order.


@dataclass(frozen=True)
class WindowLimits:
    posts: int = 122
    days: float = 60

    def start(self, times: Times, end: int) -> int:
        """Where the window that ends at index ``end`` begins."""
        earliest = max(0, end + 1 - self.posts)
        return bisect_left(times, times[end] - self.days * DAY, earliest, end)


@dataclass(frozen=True)
class Reading:
    change: Floats  # Probabilities, a row a post.
    severity: Floats  # Probabilities, for the window.
    attention: Floats  # How much each post weighed in the severity.


def network_inputs(signals: Floats, times: Times) -> Floats:
    """Each post's signals, its step in mood, the gap before it, and whether it opens the window.

    The paper's features, where there are any, come last.
    """
    inputs = np.zeros((len(signals), signals.shape[1] + INPUTS - SIGNALS), np.float32)
    inputs[:, :SIGNALS], inputs[:, INPUTS:] = signals[:, :SIGNALS], signals[:, SIGNALS:]
    step, gap, opens = range(SIGNALS, INPUTS)
    seconds = np.asarray(times)
    inputs[1:, step] = signals[1:, MOOD] - signals[:-1, MOOD]
    inputs[1:, gap] = np.log1p((seconds[1:] - seconds[:-1]) / DAY) / 2
    inputs[0, opens] = 1
    return inputs


class TimelineReader:
    """Reads one window a call, so that neither padding nor a batch can move the result."""

    def __init__(self, weights: Weights) -> None:
        units = weights["onward.weight_hh_l0"].shape[1]
        self._session = open_session(_graph(units), weights | _onnx_gates(weights))

    def __call__(self, signals: Floats, times: Times) -> Reading:
        return Reading(*self._session.run(None, {"posts": network_inputs(signals, times)}))


def _graph(units: int) -> str:
    return f"""
    timeline (float[length, {INPUTS}] posts)
        => (float[length, 3] change, float[3] severity, float[length] attention)
    <int64[1] batch_axis = {{1}}, int64[1] flat = {{-1}}, int64[2] as_row = {{1, -1}}> {{
        batch = Unsqueeze (posts, batch_axis)
        directions = LSTM <hidden_size = {units}, direction = "bidirectional"> (
            batch, "gates.input", "gates.recurrent", "gates.bias")
        states = Flatten (directions)
        change_logits = Gemm <transB = 1> (states, "change.weight", "change.bias")
        change = Softmax (change_logits)

        keys = Gemm <transB = 1> (states, "key.weight", "key.bias")
        squashed = Tanh (keys)
        matches = Gemm <transB = 1> (squashed, "query.weight")
        match_row = Reshape (matches, as_row)
        attention_row = Softmax (match_row)
        attention = Reshape (attention_row, flat)
        pooled = MatMul (attention_row, states)
        severity_logits = Gemm <transB = 1> (pooled, "severity.weight", "severity.bias")
        severity_row = Softmax (severity_logits)
        severity = Reshape (severity_row, flat)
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
