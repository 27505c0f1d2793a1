"""Posts a second, end to end, beside the peers' encoding alone.

python -m tests.benchmarks.throughput [POSTS.csv]
"""

import csv
import random
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import fmean, median

from tests.benchmarks import peers
from tests.benchmarks.probes import peak_megabytes, scored, started_worker
from tests.outside import Broker, Site, wait_for
from tests.posts import DATASETS, community, post, write_csv, written

ROUNDS = 3
INT8 = "int8 ONNX Runtime"


def through_kafka(folder, broker, file, count):
    """From the start of `watershed send` until the last score and alert are committed."""
    with Site(folder, broker) as site:
        worker = started_worker(site)
        start = time.perf_counter()
        site.command("send", file)
        wait_for(lambda: scored(worker) == count, 3600)
        seconds = time.perf_counter() - start
        site.wait_for_count("scores", count)
        return seconds, peak_megabytes(worker)


def compare(host, broker, file):
    with file.open(encoding="utf-8", newline="") as rows:
        texts = [row["text"] for row in csv.DictReader(rows)]
    # The peers' cost is the same for each post, so a sample gives their rate.
    sample = random.Random(0).sample(texts, len(texts))
    encoders = {
        "paper profile's architecture": (peers.paper(), sample[:12]),
        "sentence-transformers": (peers.sentence_transformers(), sample[:800]),
        INT8: (peers.int8(sample[-200:]), sample[:2000]),
    }
    rates, megabytes = defaultdict(list), 0
    for turn in range(ROUNDS):
        for name, (encode, part) in encoders.items():
            posts = sum(map(len, part)) / fmean(map(len, texts))  # As posts of the mean length.
            rates[name].append(posts / peers.timed(encode, part))
        folder = host.folder / f"{file.stem}-{turn}"
        seconds, peak = through_kafka(folder / "kafka", broker, file, len(texts))
        rates["worker through Kafka"].append(len(texts) / seconds)
        megabytes = max(megabytes, peak)
        with Site(folder / "run") as site:
            rates["watershed run"].append(len(texts) / peers.timed(site.command, "run", file))
    words = fmean(len(text.split()) for text in texts)
    print(f"\n{file.name}: {len(texts):,} posts of {words:.0f} words, median of {ROUNDS} rounds")
    for name, own in rates.items():
        ratio, each = median(own) / median(rates[INT8]), " ".join(f"{rate:.0f}" for rate in own)
        print(f"{name:<30}{median(own):7.1f} posts/s {ratio:5.2f} times int8 ({each})")
    print(f"Worker's peak memory: {megabytes:.0f} MB", flush=True)


def usual_files(folder):
    long = DATASETS / "cssrs_users.csv"
    if not long.exists():
        texts = [row["text"] for row in written("forum_long")] * 8
        long = write_csv(
            folder / "long.csv", (post(n % 400, n, t, n / 400) for n, t in enumerate(texts))
        )
    return [long, write_csv(folder / "short.csv", community(20_000, users=1000))]


def main(*files):
    with tempfile.TemporaryDirectory() as scratch, Site(Path(scratch)) as host:
        broker = Broker(host).address
        for file in files or usual_files(host.folder):
            compare(host, broker, Path(file).resolve())


if __name__ == "__main__":
    main(*sys.argv[1:])
