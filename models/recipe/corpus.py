"""The starter's training text, and the rules that turn each source's labels into ours."""

import csv
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from statistics import fmean

from models.labels import EMOTIONS, LOW, SEVERITIES
from models.recipe.repairs import repair

WRITTEN = Path(__file__).with_name("written")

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
    held_out: bool
    mood: float | None = None
    emotions: tuple[bool, ...] | None = None
    severity: int | None = None


@dataclass(frozen=True)
class RatedUser:
    texts: list[str]
    severity: int
    supportive: bool
    held_out: bool


@dataclass(frozen=True)
class Corpus:
    examples: list[Example]
    users: list[RatedUser]


def load(data: Path) -> Corpus:
    users = list(_cssrs_users(data))
    forum = [
        Example("supporters", text, user.held_out, severity=_low_unless_in_doubt(text))
        if user.supportive
        else Example("forum", text, user.held_out)
        for user in users
        for text in user.texts
    ]
    rated = [*_goemotions(data), *_cssrs_posts(data), *_reactions(data), *_written()]
    return Corpus(rated + forum, users)


def _held_out(key: str, one_in: int = 5) -> bool:
    return zlib.crc32(key.encode()) % one_in == 0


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
                    held_out=split == "dev",
                    mood=fmean(mood for mood, _ in labels),
                    emotions=tuple(any(e == family for _, family in labels) for e in EMOTIONS),
                    severity=_low_unless_in_doubt(text),
                )


def _cssrs_posts(data: Path) -> Iterator[Example]:
    for row in _rows(data / "cssrs_posts.csv"):
        # From 1 up, the scale starts at a wish to be dead. A post rated 0 may have any mood.
        mood = None if row["cssrs"] == "0" else -0.8 if row["severity"] == "low" else -0.9
        severity = SEVERITIES.index(row["severity"])
        yield Example("cssrs", row["text"], _held_out(row["user_id"]), mood, severity=severity)


def _cssrs_users(data: Path) -> Iterator[RatedUser]:
    for user_id, group in groupby(_rows(data / "cssrs_users.csv"), lambda row: row["user_id"]):
        rows = list(group)
        yield RatedUser(
            [repair(row["text"]) for row in rows],
            SEVERITIES.index(rows[0]["user_severity"]),
            rows[0]["user_cssrs"] == "supportive",
            _held_out(user_id),
        )


def _reactions(data: Path) -> Iterator[Example]:
    for row in _rows(data / "empathic_reactions.csv"):
        mood = -0.1 - 0.07 * (float(row["distress"]) - 1)  # Distress runs from 1 to 7.
        yield Example("reactions", row["text"], _held_out(row["text"]), mood, severity=LOW)


def _written() -> Iterator[Example]:
    for path in sorted(WRITTEN.glob("*.tsv")):
        for row in _rows(path):
            yield Example(
                path.stem,
                row["text"],
                _held_out(row["text"], one_in=8),
                float(row["mood"]),
                severity=SEVERITIES.index(row["severity"]),
            )
