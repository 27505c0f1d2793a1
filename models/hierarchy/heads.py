"""One linear head a task, for many orders at once."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.hierarchy.dataset import MAIN
from models.hierarchy.iscore import Order
from models.labels import UNLABELLED

# A head reads hundreds of numbers from the encoder, and two or three from the head before it.
# Without this gain, Adam's even steps would leave those few almost no say.
_CHAIN_GAIN = 16
_ABSENT = -1e4


class Wiring(NamedTuple):
    order: Order
    chained: bool  # Whether each head also reads the probabilities that the one before predicts.


class Heads(nn.Module):
    """The wirings share no weight, so each learns just what it would alone.

    Logits are laid out by position in the order, wiring, class and text. A task with fewer classes
    than the largest is padded.
    """

    tasks: Tensor
    padding: Tensor
    gains: Tensor

    def __init__(self, wirings: Sequence[Wiring], sizes: Sequence[int], width: int) -> None:
        super().__init__()
        tasks = torch.tensor([wiring.order for wiring in wirings]).T
        absent = torch.arange(max(sizes)) >= torch.tensor(sizes)[tasks, None]
        gains = torch.tensor([_CHAIN_GAIN * wiring.chained for wiring in wirings])
        self.register_buffer("tasks", tasks, persistent=False)
        self.register_buffer("padding", _ABSENT * absent, persistent=False)
        self.register_buffer("gains", gains[:, None, None], persistent=False)
        self.weight = nn.Parameter(torch.zeros(*absent.shape, width))
        self.bias = nn.Parameter(torch.zeros(absent.shape))
        self.chain = nn.Parameter(torch.zeros(*absent.shape, max(sizes)))

    def forward(self, vectors: Tensor) -> Tensor:
        vectors = functional.layer_norm(vectors, vectors.shape[1:])
        direct = self.weight @ vectors.T + (self.bias + self.padding)[..., None]
        logits: list[Tensor] = []
        for own, chain in zip(direct, self.chain * self.gains, strict=True):
            logits.append(own.baddbmm(chain, logits[-1].softmax(1)) if logits else own)
        return torch.stack(logits)

    def losses(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Cross-entropy by position and wiring, from labels by task and text. A gap adds 0."""
        gold = labels[self.tasks]
        each = functional.cross_entropy(
            logits.flatten(0, 1), gold.flatten(0, 1), ignore_index=UNLABELLED, reduction="none"
        )
        return each.mean(1).view(self.tasks.shape)

    def of_main(self, by_position: Tensor) -> Tensor:
        """For each wiring, the main task's entry."""
        places = (self.tasks == MAIN).int().argmax(0)
        return by_position[places, torch.arange(len(places))]
