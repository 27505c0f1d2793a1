"""Any Hugging Face encoder, as one vector a text."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from transformers import AutoModel, AutoTokenizer
from transformers.utils import logging

from models.bundle import ModelError
from models.encoder_torch import has_bfloat16
from models.text import normalise

_MAX_TOKENS = 256
_BATCH = 32


class TextEncoder(nn.Module):
    def __init__(self, name: str, first_token: bool, device: str) -> None:
        """The vector is that of the first token, as in the paper, or the mean of all."""
        super().__init__()
        logging.disable_progress_bar()
        # On a CPU, fused attention is slower to train.
        attention = "eager" if device == "cpu" else None
        try:
            self._tokenizer = AutoTokenizer.from_pretrained(name)
            self.model = AutoModel.from_pretrained(
                name, dtype="float32", attn_implementation=attention
            ).to(device)
        except (OSError, ValueError) as error:
            raise ModelError(f"{name} can't be loaded: {str(error).splitlines()[0]}") from None
        self.first_token = first_token
        self.width: int = self.model.config.hidden_size
        self.device = torch.device(device)
        self.eval()

    def forward(self, texts: Sequence[str]) -> Tensor:
        tokens = self._tokenizer(
            [normalise(text) for text in texts],
            padding=True,
            pad_to_multiple_of=8,
            truncation=True,
            max_length=min(_MAX_TOKENS, self._tokenizer.model_max_length // 8 * 8),
            return_tensors="pt",
        ).to(self.device)
        with torch.autocast(self.device.type, torch.bfloat16, has_bfloat16(self.device)):
            states: Tensor = self.model(**tokens).last_hidden_state.float()
        mask: Tensor = tokens.attention_mask[..., None]
        return states[:, 0] if self.first_token else (states * mask).sum(1) / mask.sum(1)

    @torch.no_grad()
    def encode(self, texts: Sequence[str]) -> Tensor:
        """In batches of like length."""
        self.eval()
        order = sorted(range(len(texts)), key=lambda row: len(texts[row]))
        vectors = torch.empty(len(texts), self.width, device=self.device)
        for start in range(0, len(order), _BATCH):
            rows = order[start : start + _BATCH]
            vectors[rows] = self([texts[row] for row in rows])
        return vectors

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder)
        self._tokenizer.save_pretrained(folder)
