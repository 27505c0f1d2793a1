"""From a post's text to the chunks of token ids that the encoder reads."""

import math
import re
import unicodedata
from collections.abc import Sequence

from tokenizers import Tokenizer

_URL = re.compile(r"\b(?:https?://|www\.)\S+")
_HANDLE = re.compile(r"@(?<!\w@)\w+")  # The @ comes first, so that the search can skip to it.
_QUOTES = {"\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"'}
_OVERLAP = 24  # Tokens. A sentence cut by one chunk's edge is whole in the next.


def normalise(text: str) -> str:
    """Lower the case, drop links, mask handles, and undo what keyboards do to letters."""
    text = unicodedata.normalize("NFKC", text).lower()
    for curly, straight in _QUOTES.items():
        text = text.replace(curly, straight)
    if "://" in text or "www." in text:  # A tenth of the cost of the search.
        text = _URL.sub(" ", text)
    return " ".join(_HANDLE.sub("@user", text).split())


class Chunker:
    """Cuts a text of any length into overlapping chunks of equal size."""

    def __init__(self, tokenizer: Tokenizer, chunk_tokens: int) -> None:
        self._tokenizer = tokenizer
        self._room = chunk_tokens - 2  # Each chunk opens and closes with a special token.

    def __call__(self, texts: Sequence[str]) -> list[list[list[int]]]:
        encodings = self._tokenizer.encode_batch_fast([normalise(text) for text in texts])
        return [self._cut(encoding.ids) for encoding in encodings]

    def _cut(self, ids: list[int]) -> list[list[int]]:
        if len(ids) - 2 <= self._room:
            return [ids]
        opening, *body, closing = ids
        count = math.ceil((len(body) - _OVERLAP) / (self._room - _OVERLAP))
        stride = math.ceil((len(body) - _OVERLAP) / count)
        starts = range(0, count * stride, stride)
        return [[opening, *body[start : start + stride + _OVERLAP], closing] for start in starts]
