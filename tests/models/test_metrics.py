import json

import numpy as np
import pytest

from models.groups import by_group, flag_counts
from models.labels import UNLABELLED
from models.metrics import change_figures, tally, with_intervals

NAMES = {"0": "none", "IS": "switch", "IE": "escalation"}


def figures_of(*timelines):
    codes = {mark: code for code, mark in enumerate(".SE")} | {"?": UNLABELLED}
    tallies = [tally(*([codes[mark] for mark in marks] for marks in pair)) for pair in timelines]
    return with_intervals(tallies, change_figures)


def test_windows_and_coverage_by_hand():
    found = figures_of(("...S..EEEE", "....S.EE.."), ("....", "...."))
    assert found["labels"]["escalation"] == pytest.approx(
        {"precision": 1, "recall": 0.5, "f1": 2 / 3, "support": 4}
    )
    assert [found["window"][reach]["switch"]["recall"] for reach in "01"] == [0, 1]
    assert found["coverage"]["escalation"] == {"precision": 0.5, "recall": 0.5}
    assert found["macro_f1"] == pytest.approx((16 / 20 + 0 + 2 / 3) / 3)


def test_unlabelled_posts_and_absent_labels_count_for_nothing():
    found = figures_of((".?S?", ".ESE"))
    assert found["macro_f1"] == found["coverage"]["macro"]["recall"] == 1
    assert found["labels"]["escalation"]["f1"] is None


def test_intervals_resample_people_and_not_their_posts():
    many = figures_of(*[(".S", ".S"), (".S", "..")] * 200)["intervals"]["labels"]["switch"]
    two = figures_of((".S" * 200, ".S" * 200), (".S" * 200, ".." * 200))["intervals"]["labels"]
    assert many["recall"] == pytest.approx([0.451, 0.549], abs=0.01)
    assert two["switch"]["recall"] == [0, 1]


def test_small_groups_are_not_shown():
    found = flag_counts([True, True, False, False], [True, False, False, False])
    groups = by_group({"gender": ["f"] * 20 + ["x"] * 19 + [None] * 30}, [found] * 69)["gender"]
    assert list(groups) == ["f"]
    assert (groups["f"]["recall"], groups["f"]["false_alarm_rate"]) == (0.5, 0)


def leaves(expected, ours):
    for key, value in expected.items():
        if isinstance(value, dict):
            yield from leaves(value, ours[NAMES.get(key, key) if "none" in ours else key])
        else:
            yield 0 if value == "ZeroDivisionError" else value, ours[key]


def test_every_value_of_the_organisers(datasets):
    cases = json.loads((datasets / "clpsych_metric_cases.json").read_text())
    marks = {"0": ".", "IS": "S", "IE": "E"}
    timelines = {
        case["name"]: [[marks[mark] for mark in case[side]] for side in ("gold", "predicted")]
        for case in cases["cases"]
    }
    compared = []
    for case in cases["cases"] + cases["corpora"]:
        ours = figures_of(*(timelines[name] for name in case.get("timelines", [case["name"]])))
        ours["post_level"] = ours["labels"]
        ours["post_level_macro_undefined_as_0"] = {
            name: ours[f"macro_{name}"] for name in ("precision", "recall", "f1")
        }
        ours["derived_macro"] = {
            "window": {reach: table["macro"] for reach, table in ours["window"].items()},
            "coverage": ours["coverage"]["macro"],
        }
        compared += leaves(case["expected"], ours)
    expected, found = np.array(compared, float).T
    assert len(compared) > 700
    np.testing.assert_allclose(found, expected, atol=1e-11)
