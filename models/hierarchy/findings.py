"""What a search shows: scores, tests between the models, and how good the suggested orders are."""

from collections.abc import Sequence
from math import comb

import numpy as np
from sklearn.metrics import f1_score
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.tools import add_constant

from models.groups import by_group, flag_counts
from models.hierarchy.dataset import MAIN
from models.hierarchy.iscore import Order
from models.hierarchy.search import SINGLE, Search
from models.labels import UNLABELLED, Labels
from models.metrics import Figures


def findings(search: Search, suggested: Sequence[Order]) -> Figures:
    names = [task.name for task in search.data.tasks]
    given = {
        "single-task" if wiring == SINGLE else "flat": search.predicted[index, MAIN]
        for index, wiring in enumerate(search.wirings)
        if not wiring.chained
    }
    given = {"single-task": given["flat"]} if len(given) == 1 else given
    given["hierarchical"] = search.chosen_predictions()
    models = {name: _scores(search, MAIN, classes) for name, classes in given.items()}
    pairs = [(one, other) for n, one in enumerate(given) for other in list(given)[:n]]

    orders = [
        {
            "order": [names[task] for task in search.wirings[index].order],
            "suggested": search.wirings[index].order in suggested,
            "validation_macro_f1": float(search.validation_f1[index].mean()),
            **_scores(search, MAIN, search.predicted[index, MAIN]),
            "auxiliary_macro_f1": {
                names[task]: _scores(search, task, search.predicted[index, task])["macro_f1"]
                for task in range(1, len(names))
            },
        }
        for index in search.hierarchies
    ]
    orders.sort(key=lambda order: order["macro_f1"], reverse=True)
    for order in orders:  # Equal scores share the mean of their ranks.
        ranks = [n for n, other in enumerate(orders, 1) if other["macro_f1"] == order["macro_f1"]]
        order["rank"] = float(np.mean(ranks))
    return {
        "order": [names[task] for task in search.order],
        "models": models,
        "mcnemar": [
            {"model": one, "against": other} | _mcnemar(search, given[one], given[other])
            for one, other in pairs
        ],
        "orders": orders,
        "suggestion": _against_chance(orders) if len(orders) > len(suggested) else None,
        "ols": {name: _ols(orders, name) for name in names[1:]},
        "groups": _groups(search, given["hierarchical"]),
    }


def _scores(search: Search, index: int, given: Labels) -> Figures:
    """Means over the test folds."""
    task = search.data.tasks[index]
    folds = [task.known & (search.folds == fold) for fold in np.unique(search.folds[task.known])]

    def each(average: str) -> list[float]:
        return [f1_score(task.labels[rows], given[rows], average=average) for rows in folds]

    macro = each("macro")
    scores = {"macro_f1": float(np.mean(macro)), "macro_f1_sd": float(np.std(macro))}
    return scores | ({"weighted_f1": float(np.mean(each("weighted")))} if index == MAIN else {})


def _mcnemar(search: Search, one: Labels, other: Labels) -> Figures:
    main = search.data.tasks[MAIN]
    right = ((classes == main.labels)[main.known] for classes in (one, other))
    table = flag_counts(*right).reshape(2, 2)
    p = float(mcnemar(table, exact=True).pvalue)
    return {"only_model_right": int(table[1, 0]), "only_other_right": int(table[0, 1]), "p": p}


def _against_chance(ranked: Sequence[Figures]) -> Figures:
    """The best suggested order, and the expected best of as many drawn at random."""
    suggested = [order for order in ranked if order["suggested"]]
    total, drawn = len(ranked), len(suggested)
    chances = [comb(total - rank, drawn - 1) / comb(total, drawn) for rank in range(1, total + 1)]
    scores = np.array([order["macro_f1"] for order in ranked])
    return {
        "ranks": [order["rank"] for order in suggested],
        "best_macro_f1": suggested[0]["macro_f1"],
        "random_best_rank": (total + 1) / (drawn + 1),
        "random_best_macro_f1": float(scores @ chances),
        "random_as_good": float((scores >= suggested[0]["macro_f1"]) @ chances),
    }


def _ols(orders: Sequence[Figures], task: str) -> Figures | None:
    """The main task's score on an auxiliary task's, over the orders."""
    main = [order["macro_f1"] for order in orders]
    other = [order["auxiliary_macro_f1"][task] for order in orders]
    if len(orders) < 3 or len(set(main)) == 1 or len(set(other)) == 1:
        return None
    fit = OLS(main, add_constant(other)).fit()
    values = fit.params[1], fit.bse[1], fit.pvalues[1], fit.rsquared
    return dict(zip(("slope", "standard_error", "p", "r_squared"), map(float, values), strict=True))


def _groups(search: Search, given: Labels) -> Figures:
    """With no positive class, every class but the commonest is a flag."""
    data, main = search.data, search.data.tasks[MAIN]
    if data.positive is None:
        commonest = np.bincount(main.labels[main.known]).argmax()
        gold, flagged = main.labels != commonest, given != commonest
    else:
        gold, flagged = main.labels == data.positive, given == data.positive
    figures: Figures = {}
    for task in data.tasks[1:]:
        rows: dict[tuple[int, int], list[int]] = {}
        for row in np.flatnonzero(main.known & (task.labels != UNLABELLED)).tolist():
            rows.setdefault((data.people[row], task.labels[row]), []).append(row)
        counts = [flag_counts(gold[own], flagged[own]) for own in rows.values()]
        figures |= by_group({task.name: [task.classes[code] for _, code in rows]}, counts)
    return figures
