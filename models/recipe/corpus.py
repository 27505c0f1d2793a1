"""The starter's training text, and the rules that turn each source's labels into ours."""

import csv
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from statistics import fmean
from typing import Literal

from models.labels import EMOTIONS, LOW, SEVERITIES
from models.recipe.repairs import repair

WRITTEN = Path(__file__).with_name("written")
# Model-labelled. It covers the training users' posts up to this length, and lists those not low.
_FORUM_LABELS = Path(__file__).with_name("forum_labels.tsv")
_LABELLED_WORDS = 200

Split = Literal["training", "validation", "test"]

# Each GoEmotions label: how good or bad it says that the writer feels, and its family.
_GOEMOTIONS: dict[str, tuple[float, str | None]] = {
    "admiration": (0.5, None),
    "amusement": (0.45, "joy"),
    "anger": (-0.6, "anger"),
    "annoyance": (-0.35, "anger"),
    "approval": (0.2, None),
    "caring": (0.2, None),
    "confusion": (-0.1, None),
    "curiosity": (0.05, None),
    "desire": (0.0, None),
    "disappointment": (-0.5, "sadness"),
    "disapproval": (-0.25, None),
    "disgust": (-0.45, "anger"),
    "embarrassment": (-0.4, None),
    "excitement": (0.75, "joy"),
    "fear": (-0.6, "fear"),
    "gratitude": (0.5, "joy"),
    "grief": (-0.75, "sadness"),
    "joy": (0.8, "joy"),
    "love": (0.65, "joy"),
    "nervousness": (-0.5, "fear"),
    "optimism": (0.4, "joy"),
    "pride": (0.7, "joy"),
    "realization": (0.0, None),
    "relief": (0.5, "joy"),
    "remorse": (-0.35, "sadness"),
    "sadness": (-0.7, "sadness"),
    "surprise": (0.05, None),
    "neutral": (0.0, "neutral"),
}
# Sets without severity labels count as low, except where a text has these words.
_MAY_BE_RISK = re.compile(r"suicid|kill(ing)? myself|\bkms\b|(want to|wanna) die|end it all", re.I)


@dataclass(frozen=True)
class Example:
    """A text with whichever labels its source has."""

    source: str
    text: str
    split: Split
    mood: float | None = None
    emotions: tuple[bool, ...] | None = None
    severity: int | None = None
    kind: str = ""  # Within its source: a kind of writing, or a level such as ``cssrs3``.
    author_severity: int | None = None

    @property
    def level(self) -> int | None:
        return int(self.kind[-1]) if self.kind.startswith("cssrs") else None

    def unrated(self) -> "Example":
        return Example(self.source, self.text, self.split)


@dataclass(frozen=True)
class RatedUser:
    posts: list[Example]
    severity: int
    split: Split


@dataclass(frozen=True)
class Corpus:
    examples: list[Example]
    users: list[RatedUser]


def load(data: Path) -> Corpus:
    users = list(_cssrs_users(data))
    rated = [*_goemotions(data), *_cssrs_posts(data), *_reactions(data), *written()]
    return Corpus(rated + [post for user in users for post in user.posts], users)


def split_of(user_id: str) -> Split:
    """A fifth of a forum's users are for testing, and a tenth for validation."""
    digit = zlib.crc32(user_id.encode()) % 10
    return "test" if digit % 5 == 0 else "validation" if digit == 1 else "training"


def _split_of_text(text: str) -> Split:
    return "training" if zlib.crc32(text.encode()) % 8 else "validation"


def _low_unless_in_doubt(text: str) -> int | None:
    first_person = re.search(r"\b(i|im|i'm|my|myself)\b", text, re.I)
    return None if first_person and _MAY_BE_RISK.search(text) else LOW


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        if path.suffix == ".tsv":
            return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
        return list(csv.DictReader(file))


def _goemotions(data: Path) -> Iterator[Example]:
    names = (data / "goemotions/labels.txt").read_text().split()
    for split in ("train", "dev"):
        with (data / f"goemotions/{split}.tsv").open(encoding="utf-8", newline="") as file:
            for text, ids, _ in csv.reader(file, delimiter="\t"):
                labels = [_GOEMOTIONS[names[int(index)]] for index in ids.split(",")]
                yield Example(
                    "goemotions",
                    text.replace("[NAME]", "Sam"),
                    "validation" if split == "dev" else "training",
                    mood=fmean(mood for mood, _ in labels),
                    emotions=tuple(any(e == family for _, family in labels) for e in EMOTIONS),
                    severity=_low_unless_in_doubt(text),
                )


def _cssrs_posts(data: Path) -> Iterator[Example]:
    for row in _rows(data / "cssrs_posts.csv"):
        # From 1 up, the scale starts at a wish to be dead. A post rated 0 may have any mood.
        mood = None if row["cssrs"] == "0" else -0.8 if row["severity"] == "low" else -0.9
        severity = SEVERITIES.index(row["severity"])
        split, kind = split_of(row["user_id"]), f"cssrs{row['cssrs']}"
        yield Example("cssrs", row["text"], split, mood, severity=severity, kind=kind)


def _cssrs_users(data: Path) -> Iterator[RatedUser]:
    labels = {row["post_id"]: row["severity"] for row in _rows(_FORUM_LABELS)}

    def post(row: dict[str, str]) -> Example:
        text, split = repair(row["text"]), split_of(row["user_id"])
        severity = None
        if row["user_cssrs"] == "supportive":
            severity = _low_unless_in_doubt(text)
        elif split == "training" and len(text.split()) <= _LABELLED_WORDS:
            label = labels.get(row["post_id"], "low")
            severity = None if label == "unsure" else SEVERITIES.index(label)
        source, author = (
            "forum_risk" if severity else "forum",
            SEVERITIES.index(row["user_severity"]),
        )
        return Example(source, text, split, severity=severity, author_severity=author)

    for user_id, group in groupby(_rows(data / "cssrs_users.csv"), lambda row: row["user_id"]):
        rows = list(group)
        severity = SEVERITIES.index(rows[0]["user_severity"])
        yield RatedUser([post(row) for row in rows], severity, split_of(user_id))


def _reactions(data: Path) -> Iterator[Example]:
    for row in _rows(data / "empathic_reactions.csv"):
        mood = -0.1 - 0.07 * (float(row["distress"]) - 1)  # Distress runs from 1 to 7.
        yield Example("reactions", row["text"], _split_of_text(row["text"]), mood, severity=LOW)


def written() -> Iterator[Example]:
    """The model-written posts, which come with the package."""
    for path in sorted(WRITTEN.glob("*.tsv")):
        for row in _rows(path):
            text, severity = row["text"], SEVERITIES.index(row["severity"])
            split, mood = _split_of_text(text), float(row["mood"])
            yield Example(path.stem, text, split, mood, severity=severity, kind=row["kind"])
