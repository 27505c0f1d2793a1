"""Which posts the model cannot read. In doubt it reads them: a skipped post can't alert."""

import re

import pycld2

from models.text import normalise

_WORD = re.compile(r"[^\W\d_]+")
# CLD2 takes informal English for Scots.
_ENGLISH_CODES = {"en", "sco"}
# On a few Latin-script words CLD2 often mistakes English for a rarer language, but not for these.
_SURE_WHEN_SHORT = {"de", "es", "fr", "it", "nl", "pl", "pt"}
# CLD2 overlooks a short English sentence in a longer foreign post. Two of these words reveal it.
_ENGLISH_WORDS = {
    *("and", "going", "have", "i", "it", "kill", "life", "my", "myself", "not", "that"),
    *("the", "this", "tonight", "wanna", "want", "with", "you"),
}


def why_unreadable(text: str) -> str | None:
    """The reason that a post is not assessed, or None if it can be."""
    if not text.strip():
        return "empty"
    if _shows_english(text.split()):  # Most posts, at a tenth of the cost of what follows.
        return None
    plain = normalise(text)
    if not plain:
        return "only_a_link"
    words = _WORD.findall(plain.replace("@user", ""))
    if not words:
        return "no_words"
    return "other_language" if _clearly_foreign(words) else None


def _shows_english(words: list[str]) -> bool:
    return len(_ENGLISH_WORDS.intersection(words)) >= 2


def _clearly_foreign(words: list[str]) -> bool:
    if _shows_english(words):
        return False
    letters = " ".join(words)
    reliable, _, languages = pycld2.detect(letters, isPlainText=True)
    codes = [code for _, code, _, _ in languages]
    if not reliable or _ENGLISH_CODES.intersection(codes):
        return False
    other_script = len(letters.encode("ascii", "ignore")) < len(letters) / 2
    # Clipped slang with one plain English word in it passes for a rarer language for longer.
    enough = 16 if _ENGLISH_WORDS.intersection(words) else 8
    return other_script or len(words) >= (3 if codes[0] in _SURE_WHEN_SHORT else enough)
