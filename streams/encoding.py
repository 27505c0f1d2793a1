"""The slow half of scoring, which touches no stored state and so needs no lock."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from models.encoder import Encoder
from models.heads import Features
from models.legibility import why_unreadable
from storage.rows import Task

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class NotAssessed:
    reason: str
    failure: str | None = None  # The cause for a dead letter, if the scorer is at fault.


Encoded = Features | NotAssessed


def encode(encoder: Encoder, tasks: Sequence[Task]) -> dict[int, Encoded]:
    """For each task that has a text, by its id: the features, or why there are none."""
    texts = {task.id: task.text for task in tasks if task.action in ("score", "score_outdated")}
    return encode_texts(encoder, texts)


def encode_texts(encoder: Encoder, texts: dict[int, str]) -> dict[int, Encoded]:
    try:
        return _encode(encoder, texts)
    except Exception:
        encoder(["Is it one post that fails, or every post?"])  # If every post, stop here.
    encoded: dict[int, Encoded] = {}
    for seq, text in texts.items():
        try:
            encoded |= _encode(encoder, {seq: text})
        except Exception as error:
            cause = f"the scorer failed with {type(error).__name__}"  # Its message may quote text.
            log.error("A post was not assessed: %s", cause)
            encoded[seq] = NotAssessed("scorer_failed", cause)
    return encoded


def _encode(encoder: Encoder, texts: dict[int, str]) -> dict[int, Encoded]:
    reasons = {seq: why_unreadable(text) for seq, text in texts.items()}
    readable = [seq for seq, reason in reasons.items() if not reason]
    encoded: dict[int, Encoded] = {s: NotAssessed(why) for s, why in reasons.items() if why}
    encoded.update(zip(readable, encoder([texts[seq] for seq in readable]), strict=True))
    return encoded
