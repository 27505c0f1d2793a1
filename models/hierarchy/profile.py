"""Which encoder a hierarchical model has, and how it is trained."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Profile:
    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    first_token: bool = False
    frozen: bool = True
    epochs: int | None = None  # At most. By default 20 frozen, and 3 fine-tuned.
    learning_rate: float = 1e-4  # Of the encoder.


PROFILES = {
    "default": Profile(),
    "paper": Profile("google-bert/bert-large-uncased", True, False, learning_rate=2e-5),
}
