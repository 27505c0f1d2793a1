"""The model and the windows that the settings ask for."""

import logging
import threading
import time
from dataclasses import replace

import numpy as np

from models.bundle import STARTER, Bundle, ModelError
from models.encoder import Encoder
from models.model import Model
from models.registry import Registry
from models.timeline import WindowLimits
from streams.settings import Settings

log = logging.getLogger(__name__)

_POLL_SECONDS = 2.0


def timeline_registry(settings: Settings) -> Registry:
    return Registry(settings.folder.registry, "timeline")


def load_model(settings: Settings) -> Model:
    """The model that is set, else the last promoted one that works, else the starter."""
    if settings.model:
        return model_of(Bundle.load(settings.model), settings)
    for version in reversed(_served(settings)):
        if model := _load_or_refuse(version, settings):
            return model
    return model_of(Bundle.load(STARTER), settings)


def encoder_for(bundle: Bundle, settings: Settings, loaded: Encoder | None = None) -> Encoder:
    if loaded and loaded.version == bundle.encoder_version:
        return loaded.with_heads_of(bundle)
    return Encoder(bundle, settings.device, settings.threads)


def model_of(bundle: Bundle, settings: Settings, encoder: Encoder | None = None) -> Model:
    """With the thresholds of the settings."""
    own = bundle.thresholds
    change, moderate = settings.change_threshold, settings.severity_threshold
    thresholds = replace(own, change=change or own.change, moderate=moderate or own.moderate)
    return Model(bundle, encoder_for(bundle, settings, encoder), thresholds)


def load_version(version: str, settings: Settings, encoder: Encoder | None = None) -> Model:
    """A model of the registry, once it has proved whole."""
    bundle = Bundle.load(timeline_registry(settings).folder(version))
    if bundle.version != version:
        raise ModelError(f"The files of {version} have changed since it was registered.")
    return tried_out(bundle, settings, encoder)


def tried_out(bundle: Bundle, settings: Settings, encoder: Encoder | None = None) -> Model:
    try:
        model = model_of(bundle, settings, encoder)
        posts = model.encode(["A first post.", "And a second, " * 60])
        [reading] = model.read([(np.stack([post.signals for post in posts]), [0.0, 1.0])])
    except Exception as error:
        raise ModelError(f"{bundle.version} can't score a post: {error}") from error
    if not np.isfinite([*reading.change, reading.severity]).all():
        raise ModelError(f"{bundle.version} gives a value that is not a number.")
    return model


def _served(settings: Settings) -> list[str]:
    try:
        return timeline_registry(settings).state().served
    except ModelError as error:
        log.error("The registry is not used: %s", error)
        return []


def _load_or_refuse(
    version: str, settings: Settings, encoder: Encoder | None = None
) -> Model | None:
    try:
        return load_version(version, settings, encoder)
    except ModelError as error:
        log.error("Refused the model %s, and kept the one before: %s", version, error)
        return None


class Serving:
    """The model to score with. It follows the registry, and loads beside the scoring."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._turn = threading.Lock()
        self._polled_at = time.monotonic()
        self._tried = self._current()
        self.model = load_model(settings)

    @property
    def refused(self) -> bool:
        """Whether the registry's current version was tried, and is not the one that scores."""
        return self._tried not in (None, self.model.bundle.version)

    def __call__(self) -> Model:
        if time.monotonic() - self._polled_at > _POLL_SECONDS and self._turn.acquire(
            blocking=False
        ):
            threading.Thread(target=self._follow, name="registry", daemon=True).start()
        return self.model

    def _current(self) -> str | None:
        return None if self._settings.model else next(reversed(_served(self._settings)), None)

    def _follow(self) -> None:
        try:
            if (version := self._current()) and version != self._tried:
                if model := _load_or_refuse(version, self._settings, self.model.encode):
                    self.model = model
                    log.info("Scoring with %s from now on", model.version)
                self._tried = version
        finally:
            self._polled_at = time.monotonic()
            self._turn.release()


def window_limits(settings: Settings) -> WindowLimits:
    return WindowLimits(settings.window_posts, settings.window_days)
