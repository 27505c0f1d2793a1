"""Trains the head that rates a single post, on its chunks' vectors."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn import functional

from models.bundle import Weights
from models.heads import Features, Heads
from models.labels import LOW, SEVERITY, Floats, Labels
from models.training.calibration import calibrate, choose_post
from models.training.fit_network import class_weights

_STEPS = 1500
_PATIENCE = 100


class Rated(NamedTuple):
    posts: Sequence[Features]
    gold: Labels


class _Chunks:
    def __init__(self, rated: Rated) -> None:
        self.gold = torch.from_numpy(rated.gold)
        self.vectors = torch.from_numpy(np.concatenate([p.vectors for p in rated.posts])).float()
        sizes = [len(post.vectors) for post in rated.posts]
        self._owners = np.repeat(np.arange(len(sizes)), sizes)
        self._firsts = np.cumsum(sizes) - sizes

    def logits(self, weight: Tensor, bias: Tensor) -> Tensor:
        """Those of each post's worst chunk: a label doesn't say which part of a post earned it."""
        logits = functional.linear(self.vectors, weight, bias)
        low = logits.detach().log_softmax(1)[:, LOW]
        return logits[np.lexsort((low.numpy(), self._owners))[self._firsts]]


def fit_severity(
    heads: Heads, training: Rated, validation: Rated, rehearsal: Rated, scratch: bool
) -> Heads:
    """``rehearsal`` keeps in view the kinds of crisis that a community's own labels lack."""
    own, held, rehearsed = _Chunks(training), _Chunks(validation), _Chunks(rehearsal)
    start = [torch.tensor(heads.weights[name][SEVERITY]) for name in ("weight", "bias")]
    head = [(part * (not scratch)).requires_grad_() for part in start]
    optimiser = torch.optim.Adam(head, 0.02 if scratch else 0.003)
    # A head that is held near its start would not take up class weights, for calibration to undo.
    weights = class_weights(own.gold, balance=0.5 * scratch)
    # A prior that a logit moves by about 1, so that a few mistaken verdicts can't undo the head.
    stiffness = 0 if scratch else own.vectors.square().sum(1).mean() / (2 * len(own.gold))
    least, best_step, best = math.inf, 0, start
    for step in range(_STEPS):
        remembered = functional.cross_entropy(rehearsed.logits(*head), rehearsed.gold)
        with torch.no_grad():
            loss = functional.cross_entropy(held.logits(*head), held.gold, weights) + remembered
        if loss < least:
            least, best_step, best = loss.item(), step, [part.detach().clone() for part in head]
        elif step - best_step >= _PATIENCE:
            break
        optimiser.zero_grad()
        learned = functional.cross_entropy(own.logits(*head), own.gold, weights)
        strayed = stiffness * (head[0] - start[0]).square().sum()
        torch.autograd.backward(learned + remembered + strayed)
        optimiser.step()
    fitted = replace(heads, weights=_with_severity(heads.weights, *(p.numpy() for p in best)))
    return calibrate_severity(fitted, validation, [validation, rehearsal], weights.numpy())


def calibrate_severity(
    heads: Heads, validation: Rated, judged_on: Sequence[Rated], weights: Floats
) -> Heads:
    """Calibrate on ``validation``, and choose thresholds by ``choose_post``."""
    weight, bias = (heads.weights[name][SEVERITY] for name in ("weight", "bias"))
    logits = _Chunks(validation).logits(torch.tensor(weight), torch.tensor(bias))
    scale, shift = calibrate(logits.numpy(), validation.gold, weights)
    heads = replace(
        heads, weights=_with_severity(heads.weights, scale * weight, scale * bias + shift)
    )
    samples = [
        (np.stack([post.signals[SEVERITY] for post in heads.reread(rated.posts)]), rated.gold)
        for rated in judged_on
    ]
    return replace(heads, thresholds=choose_post(heads.thresholds, samples))


def _with_severity(old: Weights, weight: ArrayLike, bias: ArrayLike) -> Weights:
    new = {name: array.copy() for name, array in old.items()}
    new["weight"][SEVERITY], new["bias"][SEVERITY] = weight, bias
    return new
