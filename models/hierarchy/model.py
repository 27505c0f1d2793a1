"""A trained hierarchical model. It answers for its main task, and for no other."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from models.bundle import ModelError
from models.encoder import pick_device
from models.hierarchy.encoder import TextEncoder
from models.hierarchy.heads import Heads, Wiring
from models.hierarchy.iscore import Order
from models.labels import Floats

FORMAT = 1


class HierarchicalModel:
    def __init__(
        self,
        target: str,
        classes: Sequence[str],
        order: Order,
        sizes: Sequence[int],
        encoder: TextEncoder,
        weights: dict[str, Tensor],
    ) -> None:
        """``order`` ends with the main task."""
        self.target, self.classes = target, tuple(classes)
        self._layout = {"order": order, "sizes": sizes, "first_token": encoder.first_token}
        self._encoder = encoder
        self._heads = Heads([Wiring(order, chained=True)], sizes, encoder.width).to(encoder.device)
        self._heads.load_state_dict(weights)

    @torch.no_grad()
    def probabilities(self, texts: Sequence[str]) -> Floats:
        """A row a text, and a column for each of ``classes``."""
        logits: Tensor = self._heads(self._encoder.encode(texts))
        return logits[-1, 0, : len(self.classes)].softmax(0).T.numpy(force=True)

    def predict(self, texts: Sequence[str]) -> list[str]:
        return [self.classes[code] for code in self.probabilities(texts).argmax(1)]

    def save(self, folder: Path) -> None:
        self._encoder.save(folder / "encoder")
        save_file(self._heads.state_dict(), folder / "heads.safetensors")
        config = {"format": FORMAT, "target": self.target, "classes": self.classes} | self._layout
        (folder / "hierarchy.json").write_text(json.dumps(config, indent=2) + "\n")

    @classmethod
    def load(cls, folder: Path | str, device: str = "auto") -> Self:
        folder = Path(folder).absolute()
        try:
            config = json.loads((folder / "hierarchy.json").read_bytes())
            if config["format"] != FORMAT:
                raise ModelError(
                    f"The model in {folder} has format {config['format']}, and this release reads "
                    f"format {FORMAT}. Upgrade Watershed."
                )
            return cls(
                config["target"],
                config["classes"],
                tuple(config["order"]),
                config["sizes"],
                TextEncoder(str(folder / "encoder"), config["first_token"], pick_device(device)),
                load_file(folder / "heads.safetensors"),
            )
        except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
            raise ModelError(f"{folder} is not a whole hierarchical model: {error}") from error
