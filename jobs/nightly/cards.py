"""The card that lies beside each version in the registry."""

from collections.abc import Iterator

from models.metrics import Figures
from models.registry import Record

_LIMITS = (
    "It ranks posts for human review, and does not diagnose. Its figures rest on responders' "
    "verdicts, and are not clinically validated."
)


def card_of(record: Record) -> str:
    facts = {
        "Registered": f"{record.created_at[:16].replace('T', ' ')} UTC, {record.origin}",
        "Trained from": record.base,
        "Snapshot": record.snapshot,
        "Seed": record.seed,
        "Compared with": record.rival,
        **record.settings,
    }
    lines = [f"# {record.version}", "", _LIMITS, ""]
    lines += [f"- {name}: {value}" for name, value in facts.items() if value is not None]
    if record.metrics:
        lines += [
            "",
            "## On the held-out people",
            "",
            *_table(record.metrics),
            "",
            "## The gate",
            "",
        ]
        lines += [f"- {objection}" for objection in record.objections] or ["It passed."]
    return "\n".join(lines) + "\n"


def _table(figures: Figures) -> Iterator[str]:
    yield "| | Of | Current | This one |\n|---|---|---|---|"
    for name, task in figures["tasks"].items():
        scores = f"{task['current_macro_f1']:.3f} | {task['candidate_macro_f1']:.3f}"
        yield f"| Macro-F1, {name} | {task['verdicts']:,} verdicts | {scores} |"
        for level, (before, after) in (task["severe_recall"] or {}).items():
            yield f"| Severe {name} called at least {level} | | {before:.1%} | {after:.1%} |"
    for kind, rate in figures.get("alert_rates", {}).items():
        shares = f"{rate['current']:.1%} | {rate['candidate']:.1%}"
        yield f"| Alerts, {kind} | {rate['posts']:,} unlabelled posts | {shares} |"
