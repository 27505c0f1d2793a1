import json
import random

import pytest
from safetensors.numpy import load_file

from models.bundle import ModelError
from models.hierarchy.model import HierarchicalModel
from storage.errors import WatershedError
from tests.outside import json_lines
from tests.posts import HAPPY, SAD, write_csv, written

# Positives of total in each class, from Chen, Huang and Chen (2023).
FLU = {
    "region": {
        "midwest": (101, 227),
        "northeast": (134, 427),
        "south": (164, 412),
        "west": (103, 268),
    },
    "gender": {"female": (358, 835), "male": (144, 499)},
    "age": {25: (360, 775), 40: (142, 559)},
}
MUSIC = {
    "region": {0: (4001, 4641), 1: (7979, 9822), 2: (7668, 8956), 3: (7387, 8577)},
    "gender": {0: (5746, 6665), 1: (21289, 25331)},
    "age": {0: (5791, 6922), 1: (21244, 25074)},
}
COLUMNS = ["--text", "entry", "--target", "cheerful", "--aux", "gender,age"]


@pytest.mark.parametrize(
    ("counts", "scores"),
    [
        (FLU, {"region": "10.69%", "gender": "18.62%", "age": "27.97%"}),
        (MUSIC, {"age": "0.63%", "gender": "1.28%", "region": "2.29%"}),
    ],
)
def test_the_papers_counts_give_its_scores_and_orders(watershed, tmp_path, counts, scores):
    lines = ["did\tcontent\ttime\tuid\tcountry\tregion\tgender\tage\tlabel"]
    for label in (1, 0):
        columns = (
            [
                name
                for name, (yes, total) in task.items()
                for _ in range(yes if label else total - yes)
            ]
            for task in counts.values()
        )
        for facts in zip(*columns, strict=True):
            cells = [len(lines), '"an open quote', "x", len(lines), "x", *facts, label]
            lines.append("\t".join(map(str, cells)))
    lines += ["0\tnothing known\tx\tx\tx\tx\tx\tx\t1"] * 30
    (tmp_path / "paper.tsv").write_text("\n".join(lines))

    shown = [
        line.split() for line in watershed("hierarchy", "paper.tsv", "--plan").stdout.split("\n")
    ]
    assert [row[:2] for row in shown if row[1:2] and "%" in row[1]] == list(
        map(list, scores.items())
    )
    orders = watershed("hierarchy", "paper.tsv", "--plan", "--json")["suggested"]
    assert orders == [[*list(scores)[:n], "label", *list(scores)[n:]] for n in range(4)]
    assert [path.name for path in tmp_path.iterdir()] == ["paper.tsv"]


@pytest.fixture
def rows():
    rng = random.Random(0)
    return [
        {
            "entry": row["text"],
            "cheerful": "yes" if float(row["mood"]) > 0 else "no",
            "gender": "rare" if n < 19 else rng.choice(["f", "<i>$m", ""]),
            "age": rng.randrange(18, 50),
        }
        for n, row in enumerate(written("diaries"))
        if abs(float(row["mood"])) > 0.3
    ]


def test_a_search_reports_and_saves_a_model_that_predicts(
    watershed, checkpoints, tmp_path, rows, open_report
):
    file = write_csv(tmp_path / "rows.csv", rows)
    options = ["--encoder", checkpoints / "bert", "--all-orders", "--epochs", 3, "--out", "model"]
    found = watershed("hierarchy", file, *COLUMNS, *options, "--json")
    assert list(found["models"]) == ["single-task", "hierarchical"]
    assert found["models"]["hierarchical"]["macro_f1"] > 0.7
    assert [order["suggested"] for order in found["orders"]].count(True) == 3
    assert sum(order["rank"] for order in found["orders"]) == 21
    best = max(order["validation_macro_f1"] for order in found["orders"])
    assert found["order"] in [
        o["order"] for o in found["orders"] if o["validation_macro_f1"] == best
    ]
    assert found["suggestion"]["random_best_rank"] == 7 / 4
    assert list(found["groups"]["gender"]) == ["<i>$m", "f"]

    text = open_report(tmp_path / "hierarchy.html").inner_text("main")
    assert all(
        part in text for part in ("McNemar", "OLS", "<i>$m", "False alarms", "random orders")
    )
    assert "rare" not in text

    assert HierarchicalModel.load("model").predict([HAPPY, SAD]) == ["yes", "no"]
    new = write_csv(tmp_path / "new.csv", [{"text": SAD}])
    [answer] = json_lines(watershed("hierarchy", new, "--predict", "model").stdout)
    assert (answer["label"], set(answer["probabilities"])) == ("no", {"yes", "no"})
    saved = json.loads((tmp_path / "model/hierarchy.json").read_text())
    assert not any(word in json.dumps([answer, saved]) for word in ("gender", "age", "over 30"))


def test_fine_tuning_compares_single_flat_and_hierarchical(watershed, checkpoints, tmp_path, rows):
    options = ["--encoder", checkpoints / "bert", "--profile", "paper", "--epochs", 1, "--folds", 3]
    file = write_csv(tmp_path / "rows.csv", rows)
    found = watershed("hierarchy", file, *COLUMNS[:-1], "age", *options, "--out", "model", "--json")
    assert list(found["models"]) == ["single-task", "flat", "hierarchical"]
    assert (len(found["mcnemar"]), found["frozen"]) == (3, False)
    weights = [
        path / "model.safetensors" for path in (checkpoints / "bert", tmp_path / "model/encoder")
    ]
    before, after = (load_file(path)["encoder.layer.0.output.dense.weight"] for path in weights)
    assert (before != after).any()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda n, row: {k.replace("gender", "sex"): v for k, v in row.items()},
            "no column gender",
        ),
        (lambda n, row: row | {"age": 20}, "task age needs two classes"),
        (lambda n, row: row if 20 < n < 29 else {}, "Too few rows for 5 folds"),
        (lambda n, row: row | {"cheerful": "yes"}, "task cheerful needs two classes"),
        (
            lambda n, row: row | {"cheerful": 30 < n < 35},
            "Too few rows for 5 folds: the class true",
        ),
    ],
)
def test_bad_input_is_named_before_any_training(watershed, tmp_path, rows, spoil, message):
    file = write_csv(tmp_path / "rows.csv", [spoil(n, row) for n, row in enumerate(rows)])
    with pytest.raises((WatershedError, ModelError), match=message):
        watershed("hierarchy", file, *COLUMNS, "--encoder", tmp_path / "never-loaded")
