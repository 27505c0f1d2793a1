"""Trains either Bi-LSTM, with class weights and early stopping, and calibrates it."""

import copy
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from models.bundle import Thresholds
from models.labels import UNLABELLED, Floats, Labels
from models.timeline_torch import BiLstm, Logits, padding_of
from models.training.calibration import calibrate, choose_change, choose_window
from models.training.windows import Batch, Window, collate, in_batches

Track = Callable[[Sequence[int]], Iterable[int]]  # Shows progress through the epochs.

_READING_BATCH = 128


@dataclass(frozen=True)
class Plan:
    epochs: int = 60
    patience: int = 10  # Epochs without a better validation loss.
    batch: int = 16
    learning_rate: float = 4e-3
    balance: float = 0.5  # A class weighs its rarity to this power.
    averaging: float = 0.95  # The decay of the moving average of the weights, which is what's kept.


PAPER_PLAN = Plan(epochs=50, patience=50, batch=64, learning_rate=1e-3, balance=0, averaging=0)


class Objective:
    """The sum of the cross-entropies of change and severity. A missing label adds nothing.

    A task with no labels at all follows ``keeper``, or its head would drift as the LSTM learns.
    When ``loyal``, so does every post and window that has no label.
    """

    def __init__(
        self, windows: Sequence[Window], balance: float, keeper: BiLstm | None, loyal: bool = False
    ) -> None:
        changes = torch.cat([window.changes for window in windows])
        self.change_weights = class_weights(changes, balance)
        self.severity_weights = class_weights(torch.tensor([w.severity for w in windows]), balance)
        self.has_changes = bool((changes != UNLABELLED).any())
        self.has_severities = any(window.severity != UNLABELLED for window in windows)
        self._keeps_changes = loyal or not self.has_changes
        self._keeps_severities = loyal or not self.has_severities
        self._keeper = keeper if self._keeps_changes or self._keeps_severities else None

    def __call__(self, network: nn.Module, batch: Batch) -> Tensor:
        logits: Logits = network(batch.posts, batch.lengths)
        live_changes = batch.changes.where(logits.is_live, UNLABELLED)
        loss = _cross_entropy(logits.hindsight, batch.changes, self.change_weights)
        loss += _cross_entropy(logits.live, live_changes, self.change_weights)
        loss += _cross_entropy(logits.severity, batch.severities, self.severity_weights)
        if self._keeper:
            with torch.no_grad():
                kept: Logits = self._keeper(batch.posts, batch.lengths)
            if self._keeps_severities:
                loss += _divergence(logits.severity, kept.severity, batch.severities == UNLABELLED)
            if self._keeps_changes:
                posts = ~padding_of(batch.posts, batch.lengths) & (batch.changes == UNLABELLED)
                loss += _divergence(logits.hindsight, kept.hindsight, posts)
                loss += _divergence(logits.live, kept.live, posts & logits.is_live)
        return loss


def class_weights(labels: Tensor, balance: float) -> Tensor:
    counts = labels[labels != UNLABELLED].bincount(minlength=3)
    weights = (counts.max().clamp(min=1) / counts.clamp(min=1)) ** balance
    return weights.where(counts > 0, 1)


def _cross_entropy(logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    known = labels != UNLABELLED
    total = functional.cross_entropy(
        logits[known], labels[known], weights.to(logits), reduction="sum"
    )
    return total / known.sum().clamp(min=1)


def _divergence(logits: Tensor, kept: Tensor, where: Tensor) -> Tensor:
    own, other = logits[where].log_softmax(-1), kept[where].log_softmax(-1)
    return functional.kl_div(own, other, reduction="sum", log_target=True) / max(1, len(own))


def fit_network(
    network: BiLstm,
    draw_epoch: Callable[[], Sequence[Window]],
    validation: Sequence[Window],
    objective: Objective,
    plan: Plan,
    track: Track = iter,
) -> int:
    """Leave the network as it was after its best epoch, and return that epoch's number."""
    device = network.change.weight.device
    optimiser = torch.optim.Adam(network.parameters(), plan.learning_rate, fused=True)
    # Moving the copy, even to where it is, packs the LSTMs' weights again for cuDNN.
    average = AveragedModel(
        network, device, multi_avg_fn=get_ema_multi_avg_fn(plan.averaging)
    ).eval()
    checks = [collate(batch, device) for batch in in_batches(validation, _READING_BATCH)]
    least, best_epoch, best = math.inf, 0, network.state_dict()
    network.train()
    for epoch in track(range(1, plan.epochs + 1)):
        for windows in in_batches(draw_epoch(), plan.batch):
            optimiser.zero_grad()
            torch.autograd.backward(objective(network, collate(windows, device)))
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
            average.update_parameters(network)
        with torch.no_grad():
            loss = sum(objective(average, batch).item() * len(batch.posts) for batch in checks)
        if loss < least:
            least, best_epoch, best = loss, epoch, copy.deepcopy(average.module.state_dict())
        elif epoch - best_epoch >= plan.patience:
            break
    network.load_state_dict(best)
    network.eval()
    return best_epoch


@torch.no_grad()
def calibrate_network(
    network: BiLstm, validation: Sequence[Window], objective: Objective, thresholds: Thresholds
) -> Thresholds:
    """Fold a calibration into each head that had labels, and choose that head's threshold."""
    hindsight, live, severity = [], [], []
    for start in range(0, len(validation), _READING_BATCH):
        batch = collate(validation[start : start + _READING_BATCH], network.change.weight.device)
        logits: Logits = network(batch.posts, batch.lengths)
        hindsight.append((logits.hindsight.flatten(0, 1), batch.changes.flatten()))
        live.append((logits.live[logits.is_live], batch.changes[logits.is_live]))
        severity.append((logits.severity, batch.severities))

    if objective.has_changes:
        readings = _calibrated(network.change, objective.change_weights, [hindsight, live])
        thresholds = choose_change(thresholds, readings) if readings else thresholds
    if objective.has_severities:
        worst = [window.worst_post for window in validation if window.severity != UNLABELLED]
        for reading in _calibrated(network.severity, objective.severity_weights, [severity]):
            thresholds = choose_window(thresholds, *reading, worst)
    return thresholds


def _calibrated(
    head: nn.Linear, weights: Tensor, readings: Sequence[Sequence[tuple[Tensor, Tensor]]]
) -> list[tuple[Floats, Labels]]:
    """Calibrate a head. For each reading that has labels: its new probabilities, and the labels."""
    labelled = []
    for batches in readings:
        logits, gold = (torch.cat(parts).cpu().numpy() for parts in zip(*batches, strict=True))
        labelled.append((logits[gold != UNLABELLED], gold[gold != UNLABELLED]))
    logits, gold = map(np.concatenate, zip(*labelled, strict=True))
    scale, shift = calibrate(logits, gold, weights.numpy())
    head.weight *= scale
    head.bias.copy_(head.bias * scale + head.bias.new_tensor(shift))
    return [
        (softmax(scale * logits + shift, axis=1), gold) for logits, gold in labelled if len(gold)
    ]
