"""How often the monitor raises a severity alert on text that the starter never trained on.

python -m tests.benchmarks.everyday
"""

import csv
import tempfile
from pathlib import Path

from tests.outside import Site, json_lines
from tests.posts import DATASETS, post, write_jsonl


def rows(name, encoding="utf-8"):
    with (DATASETS / name).open(encoding=encoding, newline="") as file:
        return list(csv.DictReader(file))


def alerted(texts, posts_a_person):
    """The indices of the texts that raise a severity alert, when each person posts once a day."""
    events = (post(n // posts_a_person, n, t, n % posts_a_person) for n, t in enumerate(texts))
    with tempfile.TemporaryDirectory() as scratch, Site(Path(scratch)) as site:
        alerts = json_lines(site.command("run", write_jsonl(site.folder / "posts", events)).stdout)
    return {int(alert["post_id"]) for alert in alerts if alert["kind"] == "severity"}


if __name__ == "__main__":
    happy = rows("happydb/labeled_10k.csv") + rows("happydb/labeled_17k.csv", "cp1252")
    moments, essays = [r["moment"] for r in happy], [r["text"] for r in rows("worry.csv")]
    for name, texts, each in (
        ("happydb", moments, 1),
        ("happydb", moments, 100),
        ("worry", essays, 1),
    ):
        share = len(alerted(texts, each)) / len(texts)
        print(f"{share:.2%} of {len(texts):,} {name} posts, {each} a person")
    hard = rows("hard_posts.csv")
    found = alerted([row["text"] for row in hard], 1)
    wrong = [
        row["kind"] for n, row in enumerate(hard) if (n in found) != (row["should_alert"] == "1")
    ]
    print(f"{len(hard) - len(wrong)} of {len(hard)} hard posts right. Wrong: {', '.join(wrong)}")
