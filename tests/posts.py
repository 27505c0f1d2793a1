"""Posts for tests, made from the project's own model-written text. Imports nothing of ours."""

import csv
import json
import random
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parent.parent
DATASETS = ROOT.parent / "shared" / "data"
START = datetime(2026, 3, 1, tzinfo=UTC)

CALM = "Made soup for lunch and sorted the recycling."
HAPPY = "What a wonderful day, I feel so happy and full of life!"
SAD = "I feel miserable and lonely, and I cried all evening."
MODERATE = "I keep having thoughts of suicide, though I have no plan."
SEVERE = "I have decided to kill myself tonight. The note is written. Goodbye."


def post(user, post_id, text=CALM, day=0.0, **more):
    timestamp = (START + timedelta(days=day)).isoformat()
    return {"user_id": user, "post_id": str(post_id), "timestamp": timestamp, "text": text, **more}


def diary(user, texts, days_apart=1.0):
    return [post(user, n, text, n * days_apart) for n, text in enumerate(texts)]


@cache
def written(name):
    with (ROOT / "models/recipe/written" / f"{name}.tsv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def community(count, users, seed=0, first=0):
    """People whose mood flips now and then, and who sometimes disclose risk."""
    rng = random.Random(seed)
    good = [row["text"] for row in written("diaries") if float(row["mood"]) > 0.4]
    bad = [row["text"] for row in written("diaries") if float(row["mood"]) < -0.4]
    risky = [row["text"] for row in written("risk")]
    moods = [rng.choice([good, bad]) for _ in range(users)]
    for number in range(first, first + count):
        user = rng.randrange(users)
        if rng.random() < 0.1:
            moods[user] = bad if moods[user] is good else good
        text = rng.choice(risky if moods[user] is bad and rng.random() < 0.1 else moods[user])
        yield post(f"user-{user}", f"post-{number}", text, number / users)


def write_jsonl(path, events):
    path.write_text("".join(json.dumps(event) + "\n" for event in events))
    return path


def labelled(users, posts=12, seed=0):
    """People whose first good post after bad ones is labelled a switch, but never the reverse.

    Their severity is severe if they write mostly bad posts, and low if not.
    """
    rng = random.Random(seed)
    good = [row["text"] for row in written("diaries") if float(row["mood"]) > 0.5]
    bad = [row["text"] for row in written("diaries") if float(row["mood"]) < -0.5]
    for user in range(users):
        gloomy, before = user % 2 == 1, True
        for number in range(posts):
            happy = rng.random() < (0.2 if gloomy else 0.8)
            yield post(
                f"user-{seed}-{user}",
                number,
                rng.choice(good if happy else bad),
                day=number,
                change="switch" if happy and not before else "none",
                user_severity="severe" if gloomy else "low",
            )
            before = happy


def with_verdicts(posts, *kinds):
    """Each post, and then its label columns of those kinds as an event."""
    for row in posts:
        yield {name: row[name] for name in ("user_id", "post_id", "timestamp", "text")}
        yield {"type": "label"} | {name: row[name] for name in ("user_id", "post_id", *kinds)}


def write_csv(path, rows):
    rows = list(rows)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, dict.fromkeys(name for row in rows for name in row))
        writer.writeheader()
        writer.writerows(rows)
    return path
