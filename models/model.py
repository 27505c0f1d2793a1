"""A model ready to score."""

from pathlib import Path
from typing import Self

from models.bundle import STARTER, Bundle
from models.encoder import Encoder
from models.timeline import TimelineReader


class Model:
    def __init__(self, bundle: Bundle, device: str = "auto", threads: int | None = None) -> None:
        self.version = bundle.version
        self.thresholds = bundle.thresholds
        self.encode = Encoder(bundle, device, threads)
        self.read = TimelineReader(bundle.timeline)

    @classmethod
    def load(
        cls, folder: Path | None = None, device: str = "auto", threads: int | None = None
    ) -> Self:
        """The model in ``folder``, or the starter."""
        return cls(Bundle.load(folder or STARTER), device, threads)
