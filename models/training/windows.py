"""Windows like those that the network meets live, with their labels."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from models.labels import UNLABELLED
from models.timeline import WindowLimits, network_inputs
from models.training.people import Person, Timeline


@dataclass(frozen=True)
class Window:
    inputs: Tensor
    changes: Tensor
    severity: int
    worst_post: int


@dataclass(frozen=True)
class Batch:
    posts: Tensor
    lengths: Tensor
    changes: Tensor
    severities: Tensor


def window_of(timeline: Timeline, end: int, limits: WindowLimits, severity: int) -> Window:
    span = slice(limits.start(timeline.times, end), end + 1)
    posts = timeline.posts[span]
    inputs = network_inputs(np.stack([post.signals for post in posts]), timeline.times[span])
    changes = torch.tensor(timeline.changes[span])
    changes[0] = UNLABELLED  # The monitor never calls a window's first post a change.
    return Window(torch.from_numpy(inputs), changes, severity, max(p.severity for p in posts))


def windows_of(
    people: Sequence[Person], limits: WindowLimits, live: bool = True
) -> Iterator[Window]:
    """Windows that cover each timeline and, for the ``live`` reading, as many that end anywhere.

    A person's severity labels only the last window of a timeline.
    """
    for person in people:
        for timeline in person.timelines:
            end, severity = len(timeline.times) - 1, person.severity
            while end >= 0:
                window = window_of(timeline, end, limits, severity)
                yield window
                start = end + 1 - len(window.inputs)
                if live and end - start > 1 and (window.changes != UNLABELLED).any():
                    yield window_of(timeline, random.randrange(start + 1, end), limits, UNLABELLED)
                end, severity = start - 1, UNLABELLED


def collate(windows: Sequence[Window], device: torch.device) -> Batch:
    return Batch(
        pad_sequence([window.inputs for window in windows], batch_first=True).to(device),
        torch.tensor([[len(window.inputs)] for window in windows], device=device),
        pad_sequence([window.changes for window in windows], True, UNLABELLED).to(device),
        torch.tensor([window.severity for window in windows], device=device),
    )


def in_batches(windows: Sequence[Window], size: int) -> list[Sequence[Window]]:
    """In random order, and each of like length, so that little is padding."""
    ordered = sorted(windows, key=lambda window: len(window.inputs) * random.uniform(0.3, 1))
    batches: list[Sequence[Window]] = [ordered[n : n + size] for n in range(0, len(ordered), size)]
    return random.sample(batches, len(batches))
