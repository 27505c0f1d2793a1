"""The time of the encoder and of all the rest, at full load on posts of about 100 tokens.

python -m tests.benchmarks.overhead
"""

import json
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks.probes import scored, started_worker
from tests.benchmarks.scale import installation
from tests.benchmarks.urgency import everyday
from tests.outside import Site, wait_for
from tests.posts import ROOT, post, write_jsonl

APP = "tests.benchmarks.metered"
POSTS = 15_000


def through_kafka(file, meter):
    with installation() as site:
        site.env["METER"] = str(meter)
        worker = started_worker(site, APP)
        site.command("send", file)
        wait_for(lambda: time.sleep(1) or scored(worker) == POSTS, 3600)
        worker.terminate()
        worker.wait()


def embedded(file, meter):
    with TemporaryDirectory() as scratch, Site(Path(scratch)) as site:
        site.env |= {"METER": str(meter), "PYTHONPATH": str(ROOT)}
        assert site.spawn("python", "-m", APP, "run", file, stdout=subprocess.DEVNULL).wait() == 0


def main(folder):
    """With short timelines, and with all but each person's first windows at their 122 posts."""
    meter = folder / "meter.json"
    for people in (3000, 8):
        texts = enumerate(everyday(POSTS))
        events = (post(f"user-{n % people}", n, text, n / people / 10) for n, text in texts)
        file = write_jsonl(folder / "posts.jsonl", events)
        for name, play in (("the worker", through_kafka), ("watershed run", embedded)):
            meter.unlink(missing_ok=True)
            play(file, meter)
            parts = json.loads(meter.read_text()).items()
            costs = ", ".join(f"{part} {seconds / POSTS * 1000:.2f}" for part, seconds in parts)
            print(f"{people:,} people, {name}, ms a post: {costs}", flush=True)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
