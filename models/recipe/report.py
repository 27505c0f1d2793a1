"""The model card's figures, on the part of the corpus that training never saw."""

from collections.abc import Sequence

import numpy as np
from sklearn.metrics import f1_score

from models.labels import LOW, MOOD, NO_CHANGE, SEVERE, Floats
from models.model import Model
from models.recipe.compose import Composer, Timeline
from models.recipe.corpus import Corpus, Example, RatedUser
from models.timeline import DAY, Reading, WindowLimits

_TIMELINES = 300


def report(model: Model, corpus: Corpus) -> dict[str, float]:
    examples = [example for example in corpus.examples if example.held_out]
    features = model.encode([example.text for example in examples])
    signals = np.stack([post.signals for post in features])
    figures = _post_figures(examples, signals, np.array([post.severity for post in features]))

    users = [user for user in corpus.users if user.held_out]
    figures[f"user severity macro-F1, {len(users)} users"] = _macro_f1(
        [user.severity for user in users], [_user_severity(model, user) for user in users]
    )

    composer = Composer(examples, signals)
    changing = [composer.timeline(change_rate=0.12) for _ in range(_TIMELINES)]
    steady = [composer.timeline(change_rate=0) for _ in range(_TIMELINES)]
    figures["live change macro-F1, composed timelines"] = _macro_f1(
        [change for timeline in changing for change in timeline.changes or []],
        [change for timeline in changing for change in _live_changes(model, timeline)],
    )
    figures["share of posts marked as a change, steady timelines"] = float(
        np.mean([c != NO_CHANGE for timeline in steady for c in _live_changes(model, timeline)])
    )
    return figures


def _post_figures(examples: list[Example], signals: Floats, given: np.ndarray) -> dict[str, float]:
    source = np.array([example.source for example in examples])
    rated = np.array([example.severity for example in examples], float)
    moods = np.array([example.mood for example in examples], float)
    cssrs = source == "cssrs"
    figures = {f"severity macro-F1, {cssrs.sum()} cssrs": _macro_f1(rated[cssrs], given[cssrs])}
    for name in dict.fromkeys(source):
        for label, level in (("low", LOW), ("severe", SEVERE)):
            if (rows := (source == name) & (rated == level)).any():
                share = float(np.mean(given[rows] != LOW))
                figures[f"share moderate or worse, {rows.sum()} {label} {name}"] = share
    for name in ("goemotions", "diaries"):
        rows = source == name
        correlation = np.corrcoef(moods[rows], signals[rows, MOOD])[0, 1]
        figures[f"mood correlation, {rows.sum()} {name}"] = float(correlation)
    return figures


def _read(model: Model, signals: Floats, times: list[float], end: int) -> Reading:
    span = slice(WindowLimits().start(times, end), end + 1)
    return model.read(signals[span], times[span])


def _live_changes(model: Model, timeline: Timeline) -> list[int]:
    ends = range(len(timeline.times))
    live = [_read(model, timeline.signals, timeline.times, end).change[-1] for end in ends]
    return model.thresholds.changes_of(np.stack(live))


def _user_severity(model: Model, user: RatedUser) -> int:
    """The last window's severity, or the worst post's if that is higher, at a post a day."""
    posts = model.encode(user.texts)
    times = [day * DAY for day in range(len(posts))]
    reading = _read(model, np.stack([post.signals for post in posts]), times, len(posts) - 1)
    return model.thresholds.window_severity_of(reading.severity, max(p.severity for p in posts))


def _macro_f1(gold: Sequence[int] | np.ndarray, given: Sequence[int] | np.ndarray) -> float:
    return float(f1_score(gold, given, average="macro"))
