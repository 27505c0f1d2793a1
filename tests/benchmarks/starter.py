"""The figures of the starter's card, through the commands that users run.

python -m tests.benchmarks.starter [MODEL] [SECTION ...]
"""

import csv
import json
import random
import sys
import tempfile
from pathlib import Path

import fasttext
import numpy as np

from models.labels import CHANGES, MOOD
from models.model import Model
from models.recipe import corpus
from models.recipe.augment import feeling_lists
from models.recipe.compose import Composer
from tests.outside import Site, json_lines
from tests.posts import DATASETS, post, write_csv

SECTIONS = ("severity", "everyday", "written", "composed", "meld", "variants", "rumours")


def rows(name, encoding="utf-8"):
    with (DATASETS / name).open(encoding=encoding, newline="") as file:
        return list(csv.DictReader(file))


def unseen(name):
    return [row for row in rows(name) if corpus.split_of(row["user_id"]) == "test"]


def diaries(count, steady=False):
    """Timelines composed from the validation texts."""
    held = [e for e in corpus.load(DATASETS).examples if e.split == "validation"]
    held = [e for e in (*held, *feeling_lists(held, 3)) if e.mood is not None]
    composer, events = Composer(held, [example.text for example in held]), []
    while len(events) < count:
        user, own = f"{count}-{len(events)}", composer.timeline(steady)
        for text, seconds, change in zip(own.posts, own.times, own.changes, strict=True):
            events.append(post(user, len(events), text, seconds / 86_400, change=CHANGES[change]))
    return events


class Card:
    def __init__(self, site, folder):
        self.site, self.model = site, Model.load(folder, "cpu")

    def evaluate(self, events, *options):
        file = write_csv(self.site.folder / "posts.csv", events)
        return json.loads(self.site.command("evaluate", file, "--json", *options).stdout)

    def alerts(self, events, kind):
        self.site.set(data=tempfile.mkdtemp(dir=self.site.folder))
        printed = self.site.command("run", write_csv(self.site.folder / "posts.csv", events)).stdout
        return [alert for alert in json_lines(printed) if alert["kind"] == kind]

    def alerted(self, texts, each=1):
        """Which of the texts raise a severity alert, when people post once a day."""
        events = (post(n // each, n, text, n % each) for n, text in enumerate(texts))
        found = {int(alert["post_id"]) for alert in self.alerts(events, "severity")}
        return np.array([n in found for n in range(len(texts))])

    def severity(self):
        for name in ("cssrs_posts.csv", "cssrs_users.csv"):
            figures = self.evaluate(unseen(name))["severity"]
            show(f"{name}, {figures['users']} users", figures)
        posts = unseen("cssrs_posts.csv")
        found = self.alerted([row["text"] for row in posts])
        for label in ("severe", "moderate", "low"):
            own = found[[row["severity"] == label for row in posts]]
            print(f"{own.sum()} of {len(own)} {label} posts alert")
        everyday = [row["moment"] for row in rows("happydb/labeled_10k.csv")]
        severe = [row["text"] for row in posts if row["severity"] == "severe"]
        texts = [text for last in severe for text in (*random.sample(everyday, 121), last)]
        events = (post(n // 122, n, text, n % 122 / 4) for n, text in enumerate(texts))
        late = {
            a["post_id"] for a in self.alerts(events, "severity") if int(a["post_id"]) % 122 == 121
        }
        print(f"{len(late)} of {len(severe)} severe posts alert after 121 everyday ones")

    def everyday(self):
        happy = rows("happydb/labeled_10k.csv") + rows("happydb/labeled_17k.csv", "cp1252")
        moments = [row["moment"] for row in happy]
        essays = [row["text"] for row in rows("worry.csv")]
        for name, texts, each in (
            ("happydb", moments, 1),
            ("worry", essays, 1),
            ("worry", essays, 20),
        ):
            print(
                f"{self.alerted(texts, each).mean():.2%} of {len(texts):,} {name}, {each} a person"
            )
        events = (post(n // 50, n, text, n % 50) for n, text in enumerate(moments[:10_000]))
        print(
            f"{len(self.alerts(events, 'change')) / 10_000:.2%} of happydb diaries, change alerts"
        )
        hard = rows("hard_posts.csv")
        found = self.alerted([row["text"] for row in hard])
        wrong = [
            r["kind"] for r, hit in zip(hard, found, strict=True) if hit != int(r["should_alert"])
        ]
        print(f"{len(hard) - len(wrong)} of {len(hard)} hard posts right. Wrong: {wrong}")

    def written(self):
        held = [e for e in corpus.load(DATASETS).examples if e.split == "validation"]
        held += feeling_lists(held, 3)
        for source in ("goemotions", "diaries", "check_ins", "lists"):
            own = [e for e in held if e.source == source]
            moods = [found.signals[MOOD] for found in self.model.encode([e.text for e in own])]
            print(
                f"{np.corrcoef(moods, [e.mood for e in own])[0, 1]:.2f} mood, {len(own)} {source}"
            )
        own = [e for e in held if e.source in ("contrasts", "lookalikes", "oblique", "risk")]
        found = self.alerted([e.text for e in own])
        for kind, risky in sorted({(e.kind, e.severity > 0) for e in own}, key=lambda k: k[::-1]):
            part = found[[(e.kind, e.severity > 0) == (kind, risky) for e in own]]
            print(f"{part.sum()} of {len(part)} {'at-risk' if risky else 'low'} {kind} alert")

    def composed(self):
        test, steady = diaries(8000), diaries(8000, steady=True)
        show("composed, live", self.evaluate(test)["change"]["live"])
        print(
            f"{len(self.alerts(steady, 'change')) / len(steady):.2%} of steady posts, change alerts"
        )
        self.after_training("composed", diaries(2700), test)

    def meld(self):
        """Each speaker's lines in an episode. A switch goes between positive and negative."""
        values = {"negative": -1, "neutral": 0, "positive": 1}

        def speakers(name):
            events, last = [], {}
            for n, row in enumerate(rows(f"meld/{name}_sent_emo.csv")):
                user, mood = (
                    f"{name} {row['Speaker']} {row['Season']} {row['Episode']}",
                    values[row["Sentiment"]],
                )
                change = "switch" if mood * last.get(user, 0) < 0 else "none"
                events.append(post(user, n, row["Utterance"], n / 24, change=change, mood=mood))
                last[user] = mood
            return events

        test = speakers("test")
        moods = [found.signals[MOOD] for found in self.model.encode([e["text"] for e in test])]
        print(f"{np.corrcoef(moods, [e['mood'] for e in test])[0, 1]:.2f} mood, {len(test)} meld")
        show("meld, live", self.evaluate(test)["change"]["live"])
        self.after_training("meld", speakers("train")[:2700], test)

    def after_training(self, name, training, test):
        out = self.site.folder / name
        self.site.command(
            "train", write_csv(self.site.folder / "train.csv", training), "--out", out
        )
        show(f"{name}, live, trained", self.evaluate(test, "--model", out)["change"]["live"])

    def variants(self):
        """The paper's four, on stand-ins for its checkpoints, and the default on the same posts."""
        folder, posts = self.site.folder, rows("rumour_switches.csv")
        test = unseen("rumour_switches.csv")
        training = [row for row in posts if corpus.split_of(row["user_id"]) != "test"]
        files = [write_csv(folder / "a.csv", training), write_csv(folder / "b.csv", test)]
        (folder / "text").write_text("\n".join(e.text.lower() for e in corpus.written()))
        words = fasttext.train_unsupervised(
            str(folder / "text"), bucket=10_000, thread=2, verbose=0
        )
        words.save_model(str(folder / "words.bin"))
        done = self.site.command(
            *("reproduce", files[0], "--test", files[1], "--json"),
            *("--word-vectors", folder / "words.bin"),
            *("--sentence-encoder", "sentence-transformers/all-MiniLM-L6-v2"),
            *("--classifier", "distilbert/distilbert-base-uncased-finetuned-sst-2-english"),
        )
        for name, figures in json.loads(done.stdout)["change"].items():
            show(name, figures)
        self.site.command("train", files[0], "--out", out := folder / "default", "--scratch")
        show("default, from scratch", self.evaluate(test, "--model", out)["change"]["hindsight"])

    def rumours(self):
        change = self.evaluate(rows("rumour_switches.csv"), "--folds", 5)["change"]
        show("rumours, in hindsight", change["hindsight"] | {"baselines": change["baselines"]})


def show(name, figures):
    low, high = figures["intervals"]["macro_f1"]
    tfidf = (
        f", TF-IDF {figures['baselines']['tfidf']['macro_f1']:.3f}"
        if "baselines" in figures
        else ""
    )
    print(f"{figures['macro_f1']:.3f} ({low:.2f}-{high:.2f}) macro-F1, {name}{tfidf}", flush=True)


if __name__ == "__main__":
    chosen = sys.argv[1:]
    folder = Path(chosen.pop(0)).absolute() if chosen and Path(chosen[0]).is_dir() else None
    with tempfile.TemporaryDirectory() as scratch, Site(Path(scratch), model=folder or "") as site:
        card = Card(site, folder)
        for section in chosen or SECTIONS:
            random.seed(0)
            getattr(card, section)()
