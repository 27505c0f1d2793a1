"""The starter's triage, trained on spans because it rates a post by its worst one."""

from collections.abc import Sequence

from models.bundle import Weights
from models.encoder import Encoder
from models.labels import LOW
from models.recipe import augment
from models.recipe.corpus import Example
from models.triage import SPAN_WORDS, fit_triage

_HARMLESS_SHARE = 8
_RATE = 0.05  # Chosen on validation texts. A community's fewer posts need the default.


def starter_triage(examples: Sequence[Example], encode: Encoder, seed: int) -> Weights:
    """Each span of a low post is low. The encoder says which spans of the others are not."""
    low = [example for example in examples if example.severity == LOW]
    harmless = _spans([*low, *augment.harmless(low, _HARMLESS_SHARE)])
    in_doubt = _spans([example for example in examples if example.severity != LOW])
    severities = [LOW] * len(harmless) + [span.severity for span in encode(in_doubt)]
    return fit_triage(harmless + in_doubt, severities, seed, _RATE)


def _spans(examples: Sequence[Example]) -> list[str]:
    """Each text in equal parts of about a span."""
    spans = []
    for example in examples:
        words = example.text.split()
        size = -(-len(words) // max(1, round(len(words) / SPAN_WORDS))) or 1
        spans += [" ".join(words[start : start + size]) for start in range(0, len(words), size)]
    return spans
