"""The ``drift`` job: the last day's scores and alerts, against the four weeks before."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
from scipy.stats import binomtest, fisher_exact, ks_2samp

from jobs.nightly.result import Result, Skipped
from jobs.nightly.snapshot import require_published
from storage import views
from streams.settings import Settings

_REFERENCE_DAYS = 28
_FEWEST_REFERENCE, _FEWEST_TODAY = 200, 50
# A move must be both beyond chance and large enough to matter.
_CHANCE = 0.001
_RATIO, _VOLUME_RATIO, _DISTANCE = 1.5, 3, 0.15

_SCORES = {"mood": "mood", "chance of a change": "change"}
_RATES = {"change alerts": "moved", "severity alerts": "risky", "unassessed posts": "unread"}
_POSTS = """
    SELECT epoch(timestamp) AS time, mood, p_switch + p_escalation AS change,
        not_assessed IS NOT NULL AS unread,
        (user_id, post_id) IN (SELECT user_id, post_id FROM alerts WHERE kind = 'change') AS moved,
        (user_id, post_id) IN (SELECT user_id, post_id FROM alerts WHERE kind = 'severity') AS risky
    FROM scores WHERE timestamp > ? AND timestamp <= ?
"""


def run(settings: Settings) -> Result:
    require_published(settings)
    now = datetime.now(UTC)
    dawn = now - timedelta(days=1)
    with views.connect(settings.folder) as db:
        reference, today = (
            db.sql(_POSTS, params=span).to_arrow_table()
            for span in ([dawn - timedelta(days=_REFERENCE_DAYS), dawn], [dawn, now])
        )
    if len(reference) < _FEWEST_REFERENCE:
        raise Skipped(
            f"It needs {_FEWEST_REFERENCE} posts from the {_REFERENCE_DAYS} days before the last, "
            f"and has {len(reference)}."
        )
    days = max(1, (dawn.timestamp() - reference["time"].to_numpy().min()) / 86_400)
    moves = list(_volume(len(today), len(reference), days))
    if len(today) >= _FEWEST_TODAY:
        moves += [*_scores(today, reference), *_rates(today, reference)]
    elif not moves:
        raise Skipped(f"It needs {_FEWEST_TODAY} posts from the last day, and has {len(today)}.")
    if moves:
        return Result("warning", " ".join(moves))
    return Result("done", f"The last day's {len(today):,} posts are like those before.")


def _volume(today: int, reference: int, days: float) -> Iterator[str]:
    unlikely = binomtest(today, today + reference, 1 / (days + 1)).pvalue < _CHANCE
    if unlikely and _far_apart(today, reference / days, _VOLUME_RATIO):
        yield f"Posts a day moved from {reference / days:,.0f} to {today:,}."


def _scores(today: pa.Table, reference: pa.Table) -> Iterator[str]:
    for name, column in _SCORES.items():
        new, old = (posts[column].drop_null().to_numpy() for posts in (today, reference))
        if len(new) and len(old):
            test = ks_2samp(new, old, method="asymp")
            if test.pvalue < _CHANCE and test.statistic >= _DISTANCE:
                yield f"The {name} moved: its mean from {old.mean():.2f} to {new.mean():.2f}."


def _rates(today: pa.Table, reference: pa.Table) -> Iterator[str]:
    for name, column in _RATES.items():
        new, old = (posts[column].to_numpy() for posts in (today, reference))
        counts = [np.bincount(flags, minlength=2) for flags in (new, old)]
        if fisher_exact(counts).pvalue < _CHANCE and _far_apart(new.mean(), old.mean(), _RATIO):
            yield f"The share of {name} moved from {old.mean():.1%} to {new.mean():.1%}."


def _far_apart(one: float, other: float, ratio: float) -> bool:
    return max(one, other) >= ratio * min(one, other)
