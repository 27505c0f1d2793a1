"""Teaches triage a community's own way of writing."""

from models.bundle import STARTER, Bundle, Weights
from models.gate import is_held_out
from models.labels import LOW, SEVERITIES
from models.triage import fit_triage
from storage.snapshots import Snapshot

_FEWEST_EACH, _MOST_EACH = 100, 20_000
# A verdict where there is one, and elsewhere what the full model said.
_RATED = f"""
    WITH rated AS (
        SELECT user_id, post_id, coalesce(l.severity, post_severity) AS level
        FROM scores LEFT JOIN labels l USING (user_id, post_id) WHERE post_severity IS NOT NULL
        QUALIFY row_number() OVER (PARTITION BY level ORDER BY hash(user_id, post_id))
            <= {_MOST_EACH}
    )
    SELECT user_id, left(concat_ws(' ', title, text), 4000), level
    FROM rated JOIN posts USING (user_id, post_id) ORDER BY user_id, post_id
"""


def retrained_triage(snapshot: Snapshot, base: Bundle, seed: int) -> Weights:
    """The mean of the base's weights and new ones, so that it keeps what it knew."""
    with snapshot.connect() as db:
        rows = [row[1:] for row in db.sql(_RATED).fetchall() if not is_held_out(row[0])]
    known, levels = (
        base.triage or Bundle.load(STARTER).triage,
        [SEVERITIES.index(r[1]) for r in rows],
    )
    if min(low := levels.count(LOW), len(levels) - low) < _FEWEST_EACH:
        return known
    learned = fit_triage([text for text, _ in rows], levels, seed)
    return {name: (known[name] + learned[name]) / 2 for name in known}
