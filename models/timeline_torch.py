"""The multitask Bi-LSTM with attention, in the form that is trained."""

from typing import NamedTuple, TypeVar

import torch
from torch import Tensor, nn

from models.bundle import Weights
from models.labels import CHANGES, SEVERITIES
from models.timeline import INPUTS

Network = TypeVar("Network", bound=nn.Module)


class Logits(NamedTuple):
    hindsight: Tensor  # Change for each post, given its whole window.
    live: Tensor  # The same, given only the posts up to it, wherever ``is_live``.
    is_live: Tensor
    severity: Tensor


class BiLstm(nn.Module):
    """It reads padded windows, and a column of their lengths."""

    change: nn.Linear
    severity: nn.Linear

    def __init__(self, inputs: int, units: int) -> None:
        super().__init__()
        # Two LSTMs, because one bidirectional needs packed input, which is slow to train on a CPU.
        self.onward = nn.LSTM(inputs, units, batch_first=True)
        self.reverse = nn.LSTM(inputs, units, batch_first=True)
        self.dropout = nn.Dropout(0.1)

    def states(self, posts: Tensor, lengths: Tensor) -> Tensor:
        places = torch.arange(posts.shape[1], device=posts.device)
        mirrored = torch.where(places >= lengths, places, lengths - 1 - places)[..., None]
        backwards = self.reverse(posts.take_along_dim(mirrored, 1))[0].take_along_dim(mirrored, 1)
        states: Tensor = self.dropout(torch.cat([self.onward(posts)[0], backwards], dim=-1))
        return states


class TimelineNetwork(BiLstm):
    def __init__(self, units: int = 48) -> None:
        super().__init__(INPUTS, units)
        self.change = nn.Linear(2 * units, len(CHANGES))
        self.key = nn.Linear(2 * units, units)
        self.query = nn.Linear(units, 1, bias=False)
        self.severity = nn.Linear(2 * units, len(SEVERITIES))

    def forward(self, posts: Tensor, lengths: Tensor) -> Logits:
        posts, padding = posts[..., :INPUTS], padding_of(posts, lengths)
        states = self.states(posts, lengths)
        matches = self.query(torch.tanh(self.key(states))).squeeze(-1)
        attention = matches.masked_fill(padding, -torch.inf).softmax(dim=1)
        severity = self.severity((attention[..., None] * states).sum(dim=1))

        # Live, a post is the last of its window: its onward state is the same, and the reverse
        # LSTM has read it alone. So one pass trains the live reading of every post.
        alone = self.reverse(posts.reshape(-1, 1, INPUTS))[0].view(*padding.shape, -1)
        live = torch.cat([states[..., : self.onward.hidden_size], self.dropout(alone)], dim=-1)
        return Logits(self.change(states), self.change(live), ~padding, severity)


def padding_of(posts: Tensor, lengths: Tensor) -> Tensor:
    return torch.arange(posts.shape[1], device=posts.device) >= lengths


def export(network: nn.Module) -> Weights:
    return {name: value.cpu().numpy().copy() for name, value in network.state_dict().items()}


def load(network: Network, weights: Weights) -> Network:
    network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    return network.eval()
