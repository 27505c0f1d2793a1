"""A model ready to score."""

from dataclasses import replace
from pathlib import Path
from typing import Self

from models.bundle import STARTER, Bundle, ModelError, Thresholds
from models.encoder import Encoder
from models.labels import SIGNALS
from models.timeline import Reader, TimelineReader


class Model:
    def __init__(
        self, bundle: Bundle, encoder: Encoder, thresholds: Thresholds | None = None
    ) -> None:
        """Other ``thresholds`` than the bundle's give it a version of its own."""
        self.bundle = bundle
        bundle = replace(bundle, thresholds=thresholds or bundle.thresholds)
        self.version = bundle.version
        self.thresholds = bundle.thresholds
        self.encode = encoder.with_heads_of(bundle)
        self.read: Reader
        if bundle.paper:
            from models.paper.network import PaperReader

            self.read = PaperReader(bundle.timeline)
            if self.read.width != encoder.width - SIGNALS:
                raise ModelError(
                    f"{bundle.name} was trained on {self.read.width} features, and its checkpoints "
                    f"now give {encoder.width - SIGNALS}. Restore them, or train it again."
                )
        else:
            idle_cores = encoder.threads if encoder.device == "cuda" else 1
            self.read = TimelineReader(bundle.timeline, idle_cores)

    def with_thresholds(self, thresholds: Thresholds) -> "Model":
        return Model(self.bundle, self.encode, thresholds)

    @classmethod
    def load(
        cls, folder: Path | None = None, device: str = "auto", threads: int | None = None
    ) -> Self:
        """The model in ``folder``, or the starter."""
        bundle = Bundle.load(folder or STARTER)
        return cls(bundle, Encoder(bundle, device, threads))
