"""The figures of a timeline model as tables."""

from collections.abc import Iterator, Mapping, Sequence

from jobs.tables import Table, group_table, number, with_interval
from jobs.terminal import counted
from models.labels import CHANGES, SEVERITIES
from models.metrics import WINDOWS, Figures

_NAMES = {"majority": "Majority", "tfidf": "TF-IDF"}


def evaluation_tables(figures: Figures) -> Iterator[Table]:
    if change := figures["change"]:
        rows = {"Live": change["live"], "Hindsight": change["hindsight"]} | change["baselines"]
        yield label_table(f"Change, on {counted(change['posts'], 'post')}", rows, CHANGES)
        yield span_table(rows)
        if change["groups"]:
            yield group_table("Any change, live", change["groups"])
    for key, unit in (("severity", "user"), ("post_severity", "post")):
        if severity := figures[key]:
            title = f"Severity, of {counted(severity[f'{unit}s'], unit)}"
            table = label_table(title, {"Model": severity} | severity["baselines"], SEVERITIES)
            if (share := severity.get("severe_alerted")) is not None:
                table = table._replace(note=f"{share:.1%} of the severe posts raise an alert.")
            yield table
            if severity["groups"]:
                yield group_table(f"A moderate or severe {unit}", severity["groups"])


def label_table(title: str, rows: Mapping[str, Figures], labels: Sequence[str]) -> Table:
    def cells(name: str, row: Figures) -> list[str]:
        pairs = (_pair(row["labels"][label]) for label in labels)
        macro = with_interval(row["macro_f1"], row["intervals"]["macro_f1"], 3)
        return [_NAMES.get(name, name), macro, number(row["weighted_f1"], 3), *pairs]

    headings = ["", "Macro-F1 (95 %)", "Weighted", *(f"{label} P/R" for label in labels)]
    return Table(title, headings, [cells(name, row) for name, row in rows.items()])


def span_table(rows: Mapping[str, Figures]) -> Table:
    def cells(name: str, row: Figures) -> list[str]:
        spans = (*row["window"].values(), row["coverage"])
        return [_NAMES.get(name, name), *(_pair(span["macro"]) for span in spans)]

    return Table(
        "Change, within a window of posts and by coverage: macro P/R",
        ["", *(f"Window {reach}" for reach in WINDOWS), "Coverage"],
        [cells(name, row) for name, row in rows.items()],
    )


def _pair(figures: Figures) -> str:
    return f"{number(figures['precision'])}/{number(figures['recall'])}"
