"""The multitask Bi-LSTM with attention, in the form that is trained."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from models.bundle import Weights
from models.labels import CHANGES, SEVERITIES
from models.timeline import INPUTS


class TimelineNetwork(nn.Module):
    def __init__(self, units: int = 48, dropout: float = 0.1) -> None:
        super().__init__()
        # Two LSTMs, because one bidirectional needs packed input, which is slow to train on a CPU.
        self.onward = nn.LSTM(INPUTS, units, batch_first=True)
        self.reverse = nn.LSTM(INPUTS, units, batch_first=True)
        self.dropout = nn.Dropout(dropout)
        self.change = nn.Linear(2 * units, len(CHANGES))
        self.key = nn.Linear(2 * units, units)
        self.query = nn.Linear(units, 1, bias=False)
        self.severity = nn.Linear(2 * units, len(SEVERITIES))

    def forward(self, windows: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Change logits for each post, padded to the longest window, and severity logits."""
        device = self.change.weight.device
        posts = pad_sequence(list(windows), batch_first=True).to(device)
        lengths = torch.tensor([[len(window)] for window in windows], device=device)
        places = torch.arange(posts.shape[1], device=device)
        padding = places >= lengths
        mirrored = torch.where(padding, places, lengths - 1 - places)[..., None]
        backwards = self.reverse(posts.take_along_dim(mirrored, 1))[0].take_along_dim(mirrored, 1)
        states = self.dropout(torch.cat([self.onward(posts)[0], backwards], dim=-1))

        matches = self.query(torch.tanh(self.key(states))).squeeze(-1)
        attention = matches.masked_fill(padding, -torch.inf).softmax(dim=1)
        return self.change(states), self.severity((attention[..., None] * states).sum(dim=1))


def export(network: nn.Module) -> Weights:
    return {name: value.cpu().numpy().copy() for name, value in network.state_dict().items()}
