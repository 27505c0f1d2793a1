"""The plan and the findings as tables, for the terminal and the page alike."""

from collections.abc import Iterator, Sequence

from jobs.tables import Table, group_table, number
from models.groups import SMALLEST_GROUP
from models.metrics import Figures


def plan_tables(plan: Figures) -> Iterator[Table]:
    target, tasks = plan["target"], plan["tasks"]
    yield Table(
        f"Lift with {target}",
        ["Task", "Class", "Rows", target, "Lift", "95 % interval"],
        [
            [
                name,
                group,
                f"{task['rows'][group]:,}",
                main,
                f"{lift:.4f}",
                _span(bounds[main], ".2f"),
            ]
            for name, task in tasks.items()
            for group, bounds in task["intervals"]["lift"].items()
            for main, lift in task["lift"][group].items()
        ],
        f"Classes of under {SMALLEST_GROUP} people are not shown.",
    )
    yield Table(
        "I-Score",
        ["Task", "I-Score", "95 % interval", "Missing"],
        [
            [
                name,
                f"{task['i_score']:.2%}",
                _span(task["intervals"]["i_score"], ".2%"),
                f"{task['missing']:,}",
            ]
            for name, task in sorted(tasks.items(), key=lambda item: item[1]["i_score"])
        ],
        f"The positive class is {plan['positive']}. To name another, use --positive."
        if plan["positive"]
        else f"Each class of {target} is the positive one in turn, and this is the mean.",
    )
    yield Table("Suggested orders", ["Order"], [[chain(order)] for order in plan["suggested"]])


def search_tables(found: Figures) -> Iterator[Table]:
    yield Table(
        f"Each model's F1 on {found['target']}, over {found['folds']} test folds",
        ["Model", "Macro-F1", "SD", "Weighted F1"],
        [[name, *_scores(scores)] for name, scores in found["models"].items()],
        "In each fold, the hierarchical model has the order that did best on validation rows. "
        f"Over all folds that is {chain(found['order'])}."
        + " On a frozen encoder, flat multitask equals single-task."
        * found["frozen"],
    )
    yield Table(
        "McNemar's test",
        ["Model", "Against", "Only it right", "Only the other right", "p"],
        [
            [
                t["model"],
                t["against"],
                f"{t['only_model_right']:,}",
                f"{t['only_other_right']:,}",
                f"{t['p']:.3f}",
            ]
            for t in found["mcnemar"]
        ],
    )
    yield Table(
        "Orders, by test macro-F1",
        ["Rank", "Order", "Macro-F1", "SD", "Weighted F1", "Validation", "Suggested"],
        [
            [
                f"{o['rank']:g}",
                chain(o["order"]),
                *_scores(o),
                f"{o['validation_macro_f1']:.4f}",
                "yes" * o["suggested"],
            ]
            for o in found["orders"]
        ],
        _against_chance(found["suggestion"], len(found["orders"])),
    )
    columns = ("slope", "standard_error", "p", "r_squared")
    yield Table(
        f"OLS of the macro-F1 of {found['target']} on each other task's, over the orders",
        ["Task", "Slope", "Standard error", "p", "R squared"],
        [
            [name, *(number(fit and fit[c], 3) for c in columns)]
            for name, fit in found["ols"].items()
        ],
    )
    flag = found["positive"] or "any class but the commonest"
    yield group_table(f"The hierarchical model on {found['target']}: {flag}", found["groups"])


def chain(order: Sequence[str]) -> str:
    return ", ".join(order)


def _scores(scores: Figures) -> list[str]:
    return [f"{scores[name]:.4f}" for name in ("macro_f1", "macro_f1_sd", "weighted_f1")]


def _span(bounds: Sequence[float] | None, form: str) -> str:
    return f"{bounds[0]:{form}} to {bounds[1]:{form}}" if bounds else "-"


def _against_chance(suggestion: Figures | None, orders: int) -> str:
    if not suggestion:
        return "To rank the suggested orders among all, use --all-orders." * (orders > 2)
    return (
        f"The suggested orders rank {', '.join(f'{rank:g}' for rank in suggestion['ranks'])} of "
        f"{orders}, and their best scores {suggestion['best_macro_f1']:.4f}. The best of as many "
        f"random orders would on average rank {suggestion['random_best_rank']:.1f} and score "
        f"{suggestion['random_best_macro_f1']:.4f}, and be at least as good "
        f"{suggestion['random_as_good']:.0%} of the time."
    )
