"""From labelled people to a model."""

import os
import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch

from models.bundle import STARTER, Bundle
from models.encoder import Encoder
from models.heads import Heads
from models.labels import SIGNALS, UNLABELLED
from models.paper.network import PaperNetwork
from models.paper.profile import LENGTH
from models.recipe.corpus import written
from models.timeline import WindowLimits
from models.timeline_torch import BiLstm, TimelineNetwork, export, load
from models.training.fit_network import (
    PAPER_PLAN,
    Objective,
    Plan,
    Track,
    calibrate_network,
    fit_network,
)
from models.training.fit_severity import Rated, fit_severity
from models.training.people import Person, learnable, split
from models.training.windows import windows_of

_REHEARSED = {"contrasts", "everyday", "forum_short", "oblique", "risk"}
_REHEARSAL_POSTS = 1000


@dataclass(frozen=True)
class Trainer:
    """It keeps ``base``'s encoder. With ``scratch``, all that it trains starts from nothing."""

    base: Bundle
    encoder: Encoder
    scratch: bool = False
    seed: int = 0
    epochs: int | None = None
    limits: WindowLimits = field(default_factory=WindowLimits)
    loyal: bool = False  # Whether it keeps to ``base``'s answers wherever there is no label.

    def __call__(self, people: Sequence[Person], track: Track = iter) -> tuple[Bundle, list[int]]:
        """The model, and which of the people were kept for validation."""
        learned, _ = learnable([person.labels for person in people])
        seed_all(self.seed)
        people = [person.with_only(learned) for person in people]
        kept, held = split(people, self.seed)
        training, validation = [people[n] for n in kept], [people[n] for n in held]

        bundle = self.base
        if "severity" in learned:
            heads = Heads(bundle.heads, bundle.thresholds)
            rated = _rated(training), _rated(validation)
            heads = fit_severity(heads, *rated, self._rehearsal, self.scratch)
            bundle = replace(bundle, heads=heads.weights, thresholds=heads.thresholds)
            training = [person.reread(heads) for person in training]
            validation = [person.reread(heads) for person in validation]
        if learned != ["severity"] or not bundle.timeline:
            bundle = self._with_network(bundle, training, validation, track)
        return bundle, held

    def _with_network(
        self, bundle: Bundle, training: list[Person], validation: list[Person], track: Track
    ) -> Bundle:
        network: BiLstm = TimelineNetwork()
        plan, limits = Plan(), self.limits
        if bundle.paper:
            network = PaperNetwork(self.encoder.width - SIGNALS, bundle.paper.attends)
            plan, limits = PAPER_PLAN, replace(limits, posts=min(limits.posts, LENGTH))
        if bundle.timeline and not self.scratch:
            load(network, bundle.timeline)
        keeper = load(
            TimelineNetwork(), (Bundle.load(STARTER) if bundle.paper else bundle).timeline
        )
        for module in (network, keeper):
            module.to(self.encoder.device)

        plan = replace(plan, epochs=self.epochs or plan.epochs)
        checks = list(windows_of(validation, limits))
        objective = Objective(list(windows_of(training, limits)), plan.balance, keeper, self.loyal)
        fit_network(
            network, lambda: list(windows_of(training, limits)), checks, objective, plan, track
        )
        thresholds = calibrate_network(network, checks, objective, bundle.thresholds)
        return replace(bundle, timeline=export(network), thresholds=thresholds)

    @cached_property
    def _rehearsal(self) -> Rated:
        pool = [example for example in written() if example.source in _REHEARSED]
        examples = random.Random(0).sample(pool, _REHEARSAL_POSTS)
        plain = Encoder(replace(self.base, paper=None), self.encoder.device)
        gold = np.array([example.severity for example in examples])
        return Rated(plain([example.text for example in examples]), gold)


def seed_all(seed: int) -> None:
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"  # Without it, cuBLAS is not deterministic.
    random.seed(seed)
    torch.manual_seed(seed)


def _rated(people: Sequence[Person]) -> Rated:
    pairs = [
        (post, label)
        for person in people
        for timeline in person.timelines
        for post, label in zip(timeline.posts, timeline.severities, strict=True)
        if label != UNLABELLED
    ]
    return Rated([post for post, _ in pairs], np.array([n for _, n in pairs]))
