"""Trains wirings on one split: together on frozen vectors, or each with an encoder of its own."""

import copy
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from transformers import get_linear_schedule_with_warmup

from models.hierarchy.dataset import Dataset
from models.hierarchy.encoder import TextEncoder
from models.hierarchy.heads import Heads, Wiring
from models.hierarchy.profile import Profile
from models.labels import UNLABELLED, Labels
from models.training.trainer import seed_all

_FROZEN_BATCH = 64
_TUNED_BATCH = 32
_FEWEST_STEPS = 50  # Between two looks at the validation rows, so that a small file is learned too.
_HEAD_RATE = 1e-3
_READING_BATCH = 512


class Fitted(NamedTuple):
    encoder: TextEncoder
    heads: Heads


class Fitter:
    """Each wiring is kept as it was at its least validation loss on the main task."""

    def __init__(self, data: Dataset, profile: Profile, device: str, seed: int) -> None:
        self._data, self._profile, self._seed = data, profile, seed
        self._encoder = TextEncoder(profile.encoder, profile.first_token, device)
        self._labels = torch.tensor(np.stack([task.labels for task in data.tasks]), device=device)
        self._vectors = self._encoder.encode(data.texts) if profile.frozen else None

    def fit(
        self, wirings: Sequence[Wiring], training: Labels, validation: Labels
    ) -> Iterator[Fitted]:
        if self._vectors is not None:
            yield self._fit_frozen(wirings, self._vectors, training, validation)
        else:
            yield from (self._fine_tune(wiring, training, validation) for wiring in wirings)

    def predict(self, fitted: Fitted, rows: Labels) -> Labels:
        """Classes by wiring, task and row. A task that a wiring lacks is unlabelled."""
        by_position = self._read(fitted, rows).argmax(2)
        wirings = torch.arange(by_position.shape[1])
        classes = by_position.new_full((len(wirings), len(self._labels), len(rows)), UNLABELLED)
        classes[wirings, fitted.heads.tasks] = by_position
        return classes.numpy(force=True)

    def _fit_frozen(
        self, wirings: Sequence[Wiring], vectors: Tensor, training: Labels, validation: Labels
    ) -> Fitted:
        seed_all(self._seed)
        heads, best = self._new_heads(wirings), self._new_heads(wirings)
        least = vectors.new_full([len(wirings)], math.inf)
        optimiser = torch.optim.Adam(heads.parameters(), _HEAD_RATE, fused=True)
        passes = math.ceil(_FEWEST_STEPS * _FROZEN_BATCH / len(training))
        epochs = self._profile.epochs or 20
        for epoch in range(epochs):
            optimiser.param_groups[0]["lr"] = _HEAD_RATE * (1 - epoch / epochs)
            shuffled = torch.tensor(training)[
                torch.randperm(passes * len(training)) % len(training)
            ]
            for rows in shuffled.split(_FROZEN_BATCH):
                optimiser.zero_grad()
                loss = heads.losses(heads(vectors[rows]), self._labels[:, rows]).sum()
                torch.autograd.backward(loss)
                optimiser.step()
            loss = self._main_loss(Fitted(self._encoder, heads), validation)
            better, least = loss < least, torch.minimum(loss, least)
            for kept, own in zip(best.parameters(), heads.parameters(), strict=True):
                kept.data[:, better] = own.data[:, better]
        return Fitted(self._encoder, best)

    def _fine_tune(self, wiring: Wiring, training: Labels, validation: Labels) -> Fitted:
        seed_all(self._seed)
        fitted = best = Fitted(copy.deepcopy(self._encoder), self._new_heads([wiring]))
        encoder, heads = fitted
        # Updating the table of words would cost more than all the rest of a small encoder's step.
        encoder.model.get_input_embeddings().requires_grad_(False)
        optimiser = torch.optim.Adam(encoder.parameters(), self._profile.learning_rate, fused=True)
        optimiser.add_param_group({"params": heads.parameters(), "lr": _HEAD_RATE})
        epochs = [self._batches(training) for _ in range(self._profile.epochs or 3)]
        steps = sum(map(len, epochs))
        schedule = get_linear_schedule_with_warmup(optimiser, steps // 10, steps)
        least = math.inf
        for batches in epochs:
            encoder.train()
            for rows in batches:
                optimiser.zero_grad()
                logits = heads(encoder([self._data.texts[row] for row in rows]))
                torch.autograd.backward(heads.losses(logits, self._labels[:, rows]).sum())
                optimiser.step()
                schedule.step()
            optimiser.zero_grad()
            if (loss := self._main_loss(fitted, validation).item()) < least:
                least, best = loss, copy.deepcopy(fitted)
        return best

    def _batches(self, training: Labels) -> list[list[int]]:
        """In random order, and each of like length."""
        lengths = torch.tensor([len(self._data.texts[row]) for row in training])
        order = (lengths * (1 + torch.rand(len(training)) / 2)).argsort()
        batches = torch.tensor(training)[order].split(_TUNED_BATCH)
        return [batches[index].tolist() for index in torch.randperm(len(batches))]

    def _new_heads(self, wirings: Sequence[Wiring]) -> Heads:
        sizes = [len(task.classes) for task in self._data.tasks]
        return Heads(wirings, sizes, self._encoder.width).to(self._encoder.device)

    @torch.no_grad()
    def _read(self, fitted: Fitted, rows: Labels) -> Tensor:
        if self._vectors is None:
            vectors = fitted.encoder.encode([self._data.texts[row] for row in rows])
        else:
            vectors = self._vectors[rows]
        return torch.cat([fitted.heads(part) for part in vectors.split(_READING_BATCH)], dim=-1)

    def _main_loss(self, fitted: Fitted, rows: Labels) -> Tensor:
        heads = fitted.heads
        return heads.of_main(heads.losses(self._read(fitted, rows), self._labels[:, rows]))
