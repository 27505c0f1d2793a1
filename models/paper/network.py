"""The paper's network: a Bi-LSTM, optional self-attention, and severity from the flat timeline."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from models.bundle import Weights
from models.labels import CHANGES, LOW, NO_CHANGE, SEVERE, SEVERITIES, SIGNALS, Floats
from models.paper.profile import LENGTH
from models.timeline import INPUTS, Reading, Times, Window, network_inputs
from models.timeline_torch import BiLstm, Logits, load, padding_of

_UNITS = 100


class PaperNetwork(BiLstm):
    def __init__(self, width: int, attends: bool) -> None:
        super().__init__(width, _UNITS)
        self.attention = nn.MultiheadAttention(2 * _UNITS, 8, batch_first=True) if attends else None
        self.change = nn.Linear(2 * _UNITS, len(CHANGES))
        self.severity = nn.Linear(LENGTH * 2 * _UNITS, len(SEVERITIES))

    def forward(self, posts: Tensor, lengths: Tensor) -> Logits:
        states = self.attended(posts, lengths)
        flat = functional.pad(states, (0, 0, 0, LENGTH - states.shape[1])).flatten(1)
        change = self.change(states)
        # Attention looks ahead, so only a window's last post is read as it would be live.
        last = torch.arange(states.shape[1], device=lengths.device) == lengths - 1
        return Logits(change, change, last, self.severity(flat))

    def attended(self, posts: Tensor, lengths: Tensor) -> Tensor:
        """What both heads read, as in the authors' code. Padding is zero."""
        padding = padding_of(posts, lengths)
        states = self.states(posts[..., INPUTS : INPUTS + self.onward.input_size], lengths)
        if self.attention:
            states = self.attention(states, states, states, padding, need_weights=False)[0]
        return states.masked_fill(padding[..., None], 0)


class PaperReader:
    def __init__(self, weights: Weights) -> None:
        self.width: int = weights["onward.weight_ih_l0"].shape[1]
        self._network = load(PaperNetwork(self.width, "attention.in_proj_bias" in weights), weights)

    def __call__(self, windows: Sequence[Window]) -> list[Reading]:
        return [self._read(*window) for window in windows]

    @torch.inference_mode()
    def _read(self, signals: Floats, times: Times) -> Reading:
        change = np.eye(len(CHANGES), dtype=np.float32)[[NO_CHANGE] * len(signals)]
        severity = np.eye(len(SEVERITIES), dtype=np.float32)[LOW]
        weights = np.zeros(len(signals), np.float32)
        # A post that another model scored lacks these features, and is left out.
        known = np.flatnonzero(signals[:, SIGNALS:].any(axis=1))[-LENGTH:]
        if len(known):
            posts = torch.from_numpy(network_inputs(signals, times)[None, known])
            states = self._network.attended(posts, torch.tensor([[len(known)]]))[0]
            head = self._network.severity
            shares = (head.weight.view(len(SEVERITIES), LENGTH, -1)[:, : len(known)] * states).sum(
                2
            )
            change[known] = self._network.change(states).softmax(1).numpy()
            severity = (shares.sum(1) + head.bias).softmax(0).numpy()
            weights[known] = (shares[SEVERE] - shares[LOW]).softmax(0).numpy()
        return Reading(change, severity, weights)
