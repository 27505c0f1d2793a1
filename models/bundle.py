"""A model folder: JSON and safetensors, so that loading one never runs its author's code."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save
from tokenizers import Tokenizer

from models.labels import ESCALATION, LOW, MODERATE, NO_CHANGE, SEVERE, SWITCH, Floats
from models.paper.profile import PaperProfile

FORMAT = 2  # Format 1 is the same without ``paper``, ``halvings`` and ``triage``.
STARTER = Path(__file__).with_name("starter")

Weights = dict[str, NDArray[Any]]


class ModelError(Exception):
    """A model can't be loaded or run as asked."""


@dataclass(frozen=True)
class EncoderShape:
    layers: int
    width: int
    attention_heads: int
    chunk_tokens: int
    # After each of the first so many layers, neighbouring tokens are averaged in pairs. Left out
    # of the repr, on which the versions of format 1 depend.
    halvings: int = field(default=0, repr=False)


@dataclass(frozen=True)
class Thresholds:
    """The probabilities from which a label is given."""

    change: float = 0.6  # That a post is a switch or an escalation.
    moderate: float = 0.3  # That a post is moderate or worse.
    severe: float = 0.4
    window: float = 0.5  # That a window is at a level or worse.

    def severity_of(self, probabilities: Floats | list[float]) -> int:
        if probabilities[SEVERE] >= self.severe:
            return SEVERE
        return MODERATE if 1 - probabilities[LOW] >= self.moderate else LOW

    def window_severity_of(self, probabilities: Floats, worst_post: int) -> int:
        """A window is never rated below its worst post."""
        low, _, severe = probabilities.tolist()
        level = SEVERE if severe >= self.window else MODERATE if 1 - low >= self.window else LOW
        return max(level, worst_post)

    def changes_of(self, probabilities: Floats) -> list[int]:
        """One label for each row of probabilities."""
        none, switch, escalation = probabilities.T.astype(float)
        kinds = np.where(switch > escalation, SWITCH, ESCALATION)
        labels: list[int] = np.where(1 - none < self.change, NO_CHANGE, kinds).tolist()
        return labels


@dataclass(frozen=True)
class Bundle:
    """All that a model is. Its versions are hashes of its content, so they can't go stale."""

    name: str
    shape: EncoderShape
    thresholds: Thresholds
    tokenizer: Tokenizer
    encoder: Weights
    heads: Weights
    timeline: Weights
    paper: PaperProfile | None = None
    triage: Weights = field(default_factory=dict)

    @cached_property
    def encoder_version(self) -> str:
        return _digest(
            self.encoder, (self.shape, self.paper.checkpoints) if self.paper else self.shape
        )

    @cached_property
    def version(self) -> str:
        rest = _digest(
            self.heads | self.timeline | self.triage, (self.encoder_version, self.thresholds)
        )
        return f"{self.name}-{rest}"

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            config = json.loads((folder / "model.json").read_bytes())
            if config["format"] not in (1, FORMAT):
                raise ModelError(
                    f"The model in {folder} has format {config['format']}, and this release reads "
                    f"up to format {FORMAT}. Upgrade Watershed."
                )
            vocabulary = (folder / "tokenizer.json").read_bytes()
            paper, parts = config.get("paper"), _PARTS[: 3 if config["format"] == 1 else None]
            return cls(
                config["name"],
                EncoderShape(**config["encoder"]),
                Thresholds(**config["thresholds"]),
                Tokenizer.from_buffer(vocabulary),
                **{part: _read(folder / f"{part}.safetensors") for part in parts},
                paper=paper
                and PaperProfile(**paper | {"classifiers": tuple(paper["classifiers"])}),
            )
        except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
            raise ModelError(f"{folder} is not a whole model folder: {error}") from error

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        config = {
            "format": FORMAT,
            "name": self.name,
            "encoder": asdict(self.shape),
            "thresholds": asdict(self.thresholds),
            "paper": self.paper and asdict(self.paper),
        }
        (folder / "model.json").write_text(json.dumps(config, indent=2) + "\n")
        self.tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
        for part in _PARTS:
            (folder / f"{part}.safetensors").write_bytes(save(getattr(self, part)))


_PARTS = ("encoder", "heads", "timeline", "triage")


def _read(path: Path) -> Weights:
    with safe_open(path, framework="numpy") as file:
        return {name: file.get_tensor(name) for name in sorted(file.keys())}


def _digest(weights: Weights, settings: object) -> str:
    digest = hashlib.sha256(repr(settings).encode())
    for name in sorted(weights):
        digest.update(np.ascontiguousarray(weights[name]).data)
    return digest.hexdigest()[:10]
