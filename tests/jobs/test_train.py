import json

import pytest

from models.bundle import STARTER, Bundle, ModelError
from models.model import Model
from models.paper.profile import VARIANTS
from storage.errors import WatershedError
from tests.checkpoints import paper_flags
from tests.outside import json_lines
from tests.posts import (
    CALM,
    HAPPY,
    SAD,
    SEVERE,
    diary,
    labelled,
    post,
    write_csv,
    write_jsonl,
    written,
)


def without(rows, *names):
    return [{key: value for key, value in row.items() if key not in names} for row in rows]


@pytest.mark.parametrize("start", [[], ["--scratch"]])
def test_training_learns_a_communitys_own_labels(watershed, tmp_path, start):
    rows = list(labelled(80))
    rows[::7] = without(rows[::7], "change", "user_severity")
    watershed("train", write_csv(tmp_path / "train.csv", rows), "--out", "model", *start)
    unseen = write_csv(tmp_path / "test.csv", labelled(40, seed=1))
    before = watershed("evaluate", unseen, "--json")
    after = watershed("evaluate", unseen, "--json", "--model", "model")
    assert after["change"]["live"]["macro_f1"] > max(0.9, before["change"]["live"]["macro_f1"])
    assert after["severity"]["macro_f1"] > 0.85 > before["severity"]["macro_f1"]


def test_one_seed_gives_one_model(watershed, tmp_path):
    file = write_csv(tmp_path / "train.csv", labelled(15))
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        watershed("train", file, "--out", name, "--seed", seed, "--epochs", 2)
    a, b, c = (Bundle.load(tmp_path / name) for name in "abc")
    assert a.version == b.version != c.version
    assert a.encoder_version == Bundle.load(STARTER).encoder_version


@pytest.mark.parametrize("start", [[], ["--scratch"]])
def test_a_task_without_labels_stays_as_it_was(watershed, tmp_path, make_bench, start):
    rows = without(labelled(60), "user_severity")
    watershed("train", write_csv(tmp_path / "train.csv", rows), "--out", "model", *start)
    bench = make_bench(Model.load(tmp_path / "model"))
    alerts = bench.play(*diary("a", [SAD, HAPPY, CALM] * 5), post("b", "last", SEVERE))
    assert [alert for alert in alerts if alert[1] in ("moderate", "severe")] == [("last", "severe")]


@pytest.mark.parametrize("start", [[], ["--scratch"]])
def test_post_labels_that_lack_severe_posts_do_not_erase_them(watershed, tmp_path, start):
    rows = [
        post(f"u{n}", n, row["text"], severity="moderate" if float(row["mood"]) < -0.5 else "low")
        for n, row in enumerate(written("diaries"))
    ]
    watershed("train", write_csv(tmp_path / "train.csv", rows), "--out", "model", *start)
    encode = Model.load(tmp_path / "model").encode
    assert [found.severity for found in encode([HAPPY, SAD, SEVERE])] == [0, 1, 2]
    severe = encode([row["text"] for row in written("forum_long") if row["severity"] == "severe"])
    assert sum(found.severity > 0 for found in severe) > 0.9 * len(severe)


def test_people_who_refuse_training_are_left_out(watershed, tmp_path):
    rows, refusing = list(labelled(15)), list(labelled(5, seed=1))
    refusals = [
        {"type": "profile", "user_id": row["user_id"], "training": False} for row in refusing
    ]
    for name, events in (("a", rows), ("b", refusing + rows + refusals)):
        watershed("train", write_jsonl(tmp_path / "in.jsonl", events), "--out", name, "--epochs", 1)
    assert Bundle.load(tmp_path / "a").version == Bundle.load(tmp_path / "b").version


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (without(labelled(8), "change", "user_severity"), "No post .* has a change"),
        (labelled(4), "change labels for 5 people, not 4"),
        ([post(n, n, severity="low") for n in range(9)], "Every severity label is the same"),
    ],
)
def test_labels_that_cannot_be_learned_say_why(watershed, tmp_path, rows, message):
    with pytest.raises(ModelError, match=message):
        watershed("train", write_csv(tmp_path / "train.csv", rows), "--out", "model")
    assert [path.name for path in tmp_path.iterdir()] == ["train.csv"]


def test_a_folder_in_use_is_never_overwritten(watershed, tmp_path):
    with pytest.raises(WatershedError, match="already holds something"):
        watershed("train", write_csv(tmp_path / "train.csv", labelled(8)), "--out", tmp_path)


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_paper_variant_trains_and_takes_over_a_monitor(
    watershed, checkpoints, tmp_path, make_bench, model, variant
):
    file = write_csv(tmp_path / "train.csv", labelled(10, posts=5))
    flags = ["--variant", variant, *paper_flags(checkpoints), "--epochs", 2]
    watershed("train", file, "--out", "model", *flags)
    paper, posts = Model.load(tmp_path / "model"), diary("a", [CALM, HAPPY, SAD, SAD, SEVERE, CALM])
    assert paper.version.startswith(variant)

    query = "SELECT p_switch, post_severity FROM scores ORDER BY post_id"
    unbroken, restarted = make_bench(model), make_bench(model)
    for bench in (unbroken, restarted):
        bench.play(*posts[:2])
        bench.model = paper
        bench.restart()
        bench.play(*posts[2:4])
    restarted.restart()
    assert ("4", "severe") in unbroken.play(posts[4])
    restarted.play(posts[4])
    assert unbroken.sql(query) == restarted.sql(query)
    restarted.model = model
    restarted.restart()
    restarted.play(posts[5])
    assert len(restarted.sql(query)) == 6


def test_a_paper_model_runs_in_the_worker(watershed, checkpoints, tmp_path, cluster):
    file = write_csv(tmp_path / "train.csv", labelled(10, posts=5))
    watershed("train", file, "--out", "model", *paper_flags(checkpoints), "--epochs", 1)
    cluster.set(model=tmp_path / "model")
    cluster.worker()
    cluster.command("send", write_csv(tmp_path / "new.csv", diary("a", [CALM, SEVERE])))
    cluster.wait_for_count("scores", 2)
    alerts = json_lines(cluster.command("alerts", "--no-follow").stdout)
    assert ("1", "severe") in [(alert["post_id"], alert["label"]) for alert in alerts]
    assert alerts[0]["model_version"].startswith("multitask-attn-score")


def test_one_command_gives_the_papers_tables(watershed, checkpoints, tmp_path):
    users = {}
    for row in labelled(50, posts=8):
        name = row["user_id"]
        users[name] = {"timelines": [name], "risk_level": row["user_severity"].title()}
        cells = [row["post_id"], row["timestamp"], {"none": "0", "switch": "IS"}[row["change"]]]
        with (tmp_path / f"{name}.tsv").open("a") as file:
            file.write("postid\tdate\tlabel\ttitle\tcontent\n" * (row["post_id"] == "0"))
            file.write("\t".join([*cells, "", row["text"]]) + "\n")
    (tmp_path / "train_users.json").write_text(json.dumps(users))
    tables = watershed("reproduce", tmp_path, *paper_flags(checkpoints), "--json")
    for table in tables.values():
        assert list(table) == ["majority", "tfidf", *VARIANTS]
    assert sum(label["support"] for label in tables["severity"]["tfidf"]["labels"].values()) == 10
    for variant in VARIANTS:
        assert tables["severity"][variant]["macro_f1"] > tables["severity"]["majority"]["macro_f1"]
