"""Which variant a paper model is, and which checkpoints it reads."""

from dataclasses import dataclass
from typing import Literal, get_args

Variant = Literal["multitask", "multitask-score", "multitask-attn", "multitask-attn-score"]
VARIANTS: tuple[Variant, ...] = get_args(Variant)

LENGTH = 122  # The posts of a timeline that the network has room for.
_TASKS = ("emoji", "emotion", "hate", "irony", "offensive", "sentiment")


@dataclass(frozen=True)
class PaperProfile:
    variant: Variant = "multitask-attn-score"
    word_vectors: str = "wiki-news-300d-1M.vec"
    sentence_encoder: str = "sentence-transformers/nli-roberta-large"
    classifiers: tuple[str, ...] = tuple(f"cardiffnlp/twitter-roberta-base-{t}" for t in _TASKS)

    @property
    def attends(self) -> bool:
        return "attn" in self.variant

    @property
    def has_scores(self) -> bool:
        return "score" in self.variant

    @property
    def checkpoints(self) -> tuple[str, ...]:
        """In the order of their features."""
        scorers = self.classifiers if self.has_scores else ()
        return (self.word_vectors, self.sentence_encoder, *scorers)
