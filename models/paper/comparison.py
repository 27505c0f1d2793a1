"""Trains a variant just as the paper does: no calibration, and nothing kept from another model."""

from collections.abc import Sequence
from dataclasses import replace

from models.paper.network import PaperNetwork, PaperReader
from models.paper.profile import LENGTH, PaperProfile, Variant
from models.timeline import WindowLimits
from models.timeline_torch import export
from models.training.fit_network import PAPER_PLAN, Objective, Track, fit_network
from models.training.people import Person
from models.training.trainer import Trainer, seed_all
from models.training.windows import windows_of

_WHOLE = WindowLimits(LENGTH, days=float("inf"))


def fit_variant(
    variant: Variant,
    trainer: Trainer,
    training: Sequence[Person],
    validation: Sequence[Person],
    track: Track,
) -> PaperReader:
    """Posts have every feature. The scores come last, and a variant without them stops short."""
    features, profile = trainer.encoder.paper, PaperProfile(variant)
    assert features
    seed_all(trainer.seed)
    width = features.width - (0 if profile.has_scores else features.score_count)
    network = PaperNetwork(width, profile.attends).to(trainer.encoder.device)
    plan = replace(PAPER_PLAN, epochs=trainer.epochs or PAPER_PLAN.epochs)
    windows, checks = (
        list(windows_of(part, _WHOLE, live=False)) for part in (training, validation)
    )
    fit_network(
        network, lambda: windows, checks, Objective(windows, plan.balance, None), plan, track
    )
    return PaperReader(export(network))
