"""The model and the windows that the settings ask for."""

from dataclasses import replace

from models.bundle import STARTER, Bundle
from models.encoder import Encoder
from models.model import Model
from models.timeline import WindowLimits
from streams.settings import Settings


def load_bundle(settings: Settings) -> Bundle:
    bundle = Bundle.load(settings.model or STARTER)
    own = bundle.thresholds
    change, moderate = settings.change_threshold, settings.severity_threshold
    thresholds = replace(own, change=change or own.change, moderate=moderate or own.moderate)
    return replace(bundle, thresholds=thresholds)


def load_model(settings: Settings) -> Model:
    bundle = load_bundle(settings)
    return Model(bundle, Encoder(bundle, settings.device, settings.threads))


def window_limits(settings: Settings) -> WindowLimits:
    return WindowLimits(settings.window_posts, settings.window_days)
