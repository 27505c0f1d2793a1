"""The CLPsych metrics (Tsakalidis et al., ACL 2022): post level, window and coverage.

Each is a ratio of sums over timelines. So a timeline is tallied once, and a bootstrap only adds up
tallies. An undefined value is NaN.
"""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.labels import CHANGES, UNLABELLED

WINDOWS = range(4)
_LABELS = range(3)
_RESAMPLES = 1000

Numbers = NDArray[np.float64]
Figures = dict[str, Any]  # A tree, with numbers for leaves.


def confusion(gold: Sequence[int], given: Sequence[int]) -> Numbers:
    """Counts by gold label and then by given label. Unlabelled items are left out."""
    pairs = [3 * a + b for a, b in zip(gold, given, strict=True) if a != UNLABELLED]
    return np.bincount(pairs, minlength=9).astype(float)


def tally(gold: Sequence[int], given: Sequence[int]) -> Numbers:
    """One timeline's confusion, its window and coverage values, and which of those it defines."""
    counts = confusion(gold, given)
    given = [label for label, truth in zip(given, gold, strict=True) if truth != UNLABELLED]
    gold = [truth for truth in gold if truth != UNLABELLED]
    values = [_window(gold, given, label, reach) for reach in WINDOWS for label in _LABELS]
    values += [(_covered(given, gold, label), _covered(gold, given, label)) for label in _LABELS]
    flat = np.ravel(values)
    return np.concatenate([counts, np.nan_to_num(flat), np.isfinite(flat)])


def _window(gold: list[int], given: list[int], label: int, reach: int) -> tuple[float, float]:
    """Precision and recall, when each gold post takes the earliest unused prediction in reach."""
    wanted = [place for place, other in enumerate(gold) if other == label]
    offered = [place for place, other in enumerate(given) if other == label]
    hits = next_offer = 0
    for place in wanted:
        while next_offer < len(offered) and offered[next_offer] < place - reach:
            next_offer += 1
        if next_offer < len(offered) and offered[next_offer] <= place + reach:
            hits, next_offer = hits + 1, next_offer + 1
    return hits / (len(offered) or np.nan), hits / (len(wanted) or np.nan)


def _covered(these: list[int], those: list[int], label: int) -> float:
    """Each run's best intersection over union with a run of ``those``, weighted by its length."""
    run_at = {place: run for run in runs(those, label) for place in run}
    total = 0.0
    for run in runs(these, label):
        best = 0.0
        for other in {run_at[place] for place in run if place in run_at}:
            shared = min(run.stop, other.stop) - max(run.start, other.start)
            best = max(best, shared / (len(run) + len(other) - shared))
        total += len(run) * best
    return total / (these.count(label) or np.nan)


def runs(labels: Sequence[object], label: object) -> list[range]:
    groups = (list(g) for key, g in groupby(range(len(labels)), labels.__getitem__) if key == label)
    return [range(group[0], group[-1] + 1) for group in groups]


@np.errstate(invalid="ignore")
def label_figures(totals: Numbers, names: Sequence[str]) -> Figures:
    """From summed confusions, one a row. Means are over the gold labels, with undefined as 0."""
    counts = totals[..., :9].reshape(*totals.shape[:-1], 3, 3)
    hits, support, offered = counts.diagonal(0, -2, -1), counts.sum(-1), counts.sum(-2)
    f1 = np.where(support * offered > 0, 2 * hits / (support + offered), np.nan)
    values = {"precision": hits / offered, "recall": hits / support, "f1": f1}
    figures: Figures = {}
    for mean, weights in (("macro", support > 0), ("weighted", support)):
        for metric, value in values.items():
            figures[f"{mean}_{metric}"] = (np.nan_to_num(value) * weights).sum(-1) / weights.sum(-1)
    return figures | {"labels": _by_label(values | {"support": support}, names)}


@np.errstate(invalid="ignore")
def change_figures(totals: Numbers) -> Figures:
    """From summed tallies, one a row."""
    sums, defined = np.split(totals[..., 9:], 2, axis=-1)
    means = (sums / defined).reshape(*totals.shape[:-1], len(WINDOWS) + 1, 3, 2)
    in_gold = totals[..., :9].reshape(*totals.shape[:-1], 3, 3).sum(-1) > 0

    def table(index: int) -> Figures:
        values = {"precision": means[..., index, :, 0], "recall": means[..., index, :, 1]}
        macro = {k: np.where(in_gold, v, 0).sum(-1) / in_gold.sum(-1) for k, v in values.items()}
        return _by_label(values, CHANGES) | {"macro": macro}

    windows = {str(reach): table(reach) for reach in WINDOWS}
    return label_figures(totals, CHANGES) | {"window": windows, "coverage": table(-1)}


def _by_label(values: dict[str, Numbers], names: Sequence[str]) -> Figures:
    return {name: {k: v[..., n] for k, v in values.items()} for n, name in enumerate(names)}


def with_intervals(
    tallies: Sequence[Numbers], figures: Callable[[Numbers], Figures], seed: int = 0
) -> Figures:
    """The figures, and under ``intervals`` their 95 % bounds when the tallies are resampled."""
    # Most people's tallies are one of a few, so a resample needn't draw each person.
    kinds, counts = np.unique(tallies, axis=0, return_counts=True)
    draw = np.random.default_rng(seed).multinomial
    totals = np.stack(
        [draw(len(tallies), counts / len(tallies)) @ kinds for _ in range(_RESAMPLES)]
    )
    intervals = _leaves(figures(totals), _bounds)
    return _leaves(figures(counts @ kinds), _number) | {"intervals": intervals}


def _leaves(tree: Figures, convert: Callable[[Numbers], object]) -> Figures:
    return {k: _leaves(v, convert) if isinstance(v, dict) else convert(v) for k, v in tree.items()}


def _number(value: Numbers) -> float | None:
    return None if np.isnan(value) else float(value)


def _bounds(values: Numbers) -> list[float] | None:
    defined = values[np.isfinite(values)]
    return np.percentile(defined, [2.5, 97.5]).tolist() if len(defined) else None
