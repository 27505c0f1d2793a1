"""Trains the Bi-LSTM on windows like those that it meets live."""

import random
from collections.abc import Callable
from dataclasses import dataclass

import torch
from rich.progress import Progress
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from models.bundle import Weights
from models.recipe.compose import Timeline
from models.timeline import WindowLimits, network_inputs
from models.timeline_torch import TimelineNetwork, export

_UNLABELLED = -1
_BATCH = 64


@dataclass(frozen=True)
class _Window:
    inputs: Tensor
    changes: Tensor
    severity: int


def fit_timeline(draw: Callable[[], Timeline], steps: int, progress: Progress) -> Weights:
    network = TimelineNetwork()
    optimiser = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, max_lr=6e-3, total_steps=steps)
    class_weights = torch.tensor([1.0, 1.5, 2.0])  # Changes are rare.
    for _ in progress.track(range(steps), description="Bi-LSTM"):
        windows = [_window(draw()) for _ in range(_BATCH)]
        change, severity = network([window.inputs for window in windows])
        changes = pad_sequence([w.changes for w in windows], True, _UNLABELLED)
        losses = functional.cross_entropy(
            change.transpose(1, 2),
            changes,
            class_weights,
            ignore_index=_UNLABELLED,
            reduction="none",
        )
        # A window's last post is the one scored live, so it counts as much as the rest together.
        live = losses[range(_BATCH), [len(window.changes) - 1 for window in windows]]
        loss = live.mean() + losses[changes != _UNLABELLED].mean()
        loss += functional.cross_entropy(
            severity, torch.tensor([window.severity for window in windows])
        )
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()
    return export(network)


def _window(timeline: Timeline) -> _Window:
    """Any window of a composed timeline, but only the last of a person who is rated as a whole."""
    last = len(timeline.times) - 1
    end = last if timeline.changes is None else random.randint(0, last)
    span = slice(WindowLimits().start(timeline.times, end), end + 1)
    changes = torch.tensor((timeline.changes or [_UNLABELLED] * (last + 1))[span])
    inputs = network_inputs(timeline.signals[span], timeline.times[span])
    return _Window(torch.from_numpy(inputs), changes, max(timeline.severities[span]))
