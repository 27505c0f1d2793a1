"""One epoch's texts: each source at its share, and new texts put together from them."""

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from models.labels import LOW
from models.recipe.corpus import Example

# How often an epoch sees each text of a source, alone and under a teacher. Others: once.
_SHARES = {
    "cssrs": (2.5, 3),
    "errands": (0.4, 1),
    "feelings": (0.5, 0.5),
    "forum": (0.15, 0.35),
    "goemotions": (0.08, 0.25),
    "moments": (0.4, 1),
    "reactions": (0.1, 0.15),
    "worries": (0.6, 1),
}
_SPLICED_SHARE = (0.15, 0.35)
_HARMLESS_SHARE = (0.1, 0.7)
_MIXED_SHARE = 4

_EVERYDAY_SOURCES = {"check_ins", "diaries", "errands", "everyday", "moments", "worries"}
_DECISIVE_SOURCES = {"contrasts", "forum_short", "lookalikes", "oblique", "risk", "statements"}
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")


def epoch(examples: Sequence[Example], taught: bool) -> list[Example]:
    drawn = [
        example
        for example in examples
        for _ in range(int(_SHARES.get(example.source, (1, 1))[taught] + random.random()))
    ]
    drawn += [*_spliced(examples, _SPLICED_SHARE[taught]), *feeling_lists(examples, 2)]
    drawn += harmless(examples, _HARMLESS_SHARE[taught])
    drawn += _mixed(examples) if taught else ()
    return [replace(example, text=_retyped(example.text)) for example in drawn]


def _mixed(examples: Sequence[Example]) -> Iterator[Example]:
    """Parts of real posts in crisis, joined at random, for a teacher to rate."""
    real = [e for e in examples if e.source in ("cssrs", "forum_risk")]
    for example in real * _MIXED_SHARE:
        parts = []
        for other in (example, *random.choices(real, k=random.randint(0, 2))):
            words = other.text.split()
            length = random.randint(6, 36)
            start = random.randint(0, max(0, len(words) - length))
            parts += words[start : start + length]
        yield replace(example, text=" ".join(parts)).unrated()


def _spliced(examples: Sequence[Example], share: float) -> Iterator[Example]:
    """Short posts set inside everyday or desperate ones, which leaves their severity as it was."""
    everyday = [e.text for e in examples if e.source in _EVERYDAY_SOURCES]
    desperate = [e.text for e in examples if e.kind in ("cssrs0", "sad")] or everyday
    for example in examples:
        if example.source in _DECISIVE_SOURCES and random.random() < share:
            hosts = everyday if random.random() < 0.6 else desperate
            parts = _sentences(hosts, random.randint(25, 90) - len(example.text.split()))
            parts.insert(random.choice([len(parts), random.randint(0, len(parts))]), example.text)
            yield replace(example, text=" ".join(parts), mood=-0.7 if example.severity else None)


def harmless(examples: Sequence[Example], share: float) -> Iterator[Example]:
    """Everyday sentences with nothing set inside, or a long ramble would itself be a sign."""
    worries = [e.text for e in examples if e.source in ("worries", "reactions")]
    everyday = [e.text for e in examples if e.source in _EVERYDAY_SOURCES]
    for _ in range(int(share * len(worries))):
        parts = _sentences(random.choice([worries, everyday]), random.randint(10, 100))
        random.shuffle(parts)
        yield Example("harmless", " ".join(parts), "training", severity=LOW)


def _sentences(texts: Sequence[str], words: int) -> list[str]:
    """At least one, and then as many as fit."""
    parts: list[str] = []
    for text in random.choices(texts, k=8):
        for sentence in random.sample(found := _SENTENCE_END.split(text), min(2, len(found))):
            if (words := words - len(sentence.split())) < 0 and parts:
                return parts
            parts.append(sentence)
    return parts


def feeling_lists(examples: Sequence[Example], each: int) -> Iterator[Example]:
    """Lists such as "tired, calm, hungry". Words that agree say more than any one of them."""
    feelings = [(e, e.mood) for e in examples if e.source == "feelings" and e.mood is not None]
    for first, mood in feelings * each:
        reach = random.choice([0.3, 0.6, 1.0])
        near = [(e, other) for e, other in feelings if abs(other - mood) <= reach]
        chosen = [(first, mood), *random.choices(near, k=random.randint(1, 4))]
        text = random.choice([", ", ", ", " , ", " "]).join(e.text for e, _ in chosen)
        together = 1.2 * fmean(other for _, other in chosen)
        yield replace(first, source="lists", text=text, mood=min(1, max(-1, together)))


def _retyped(text: str) -> str:
    """Now and then without apostrophes or stops, so that neither tells the sources apart."""
    if random.random() < 0.25:
        text = text.replace("'", "").replace("\u2019", "")
    if random.random() < 0.15:
        text = text.replace(".", " ").replace(",", " ")
    return text
