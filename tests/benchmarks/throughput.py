"""Posts a second, end to end, beside sentence-transformers' encoding alone.

python -m tests.benchmarks.throughput [POSTS.csv]
"""

import csv
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from sentence_transformers import SentenceTransformer

from tests.benchmarks.probes import peak_megabytes, scored, started_worker
from tests.outside import Broker, Site, wait_for
from tests.posts import DATASETS

ROUNDS = 3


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


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main(file=DATASETS / "cssrs_users.csv"):
    file = Path(file).resolve()
    with file.open(encoding="utf-8", newline="") as rows:
        texts = [row["text"] for row in csv.DictReader(rows)]
    peer = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    peer.encode(texts[:64])
    seconds = {"sentence-transformers": [], "worker through Kafka": [], "watershed run": []}
    theirs, kafka, embedded = seconds.values()
    megabytes = 0
    with tempfile.TemporaryDirectory() as scratch, Site(Path(scratch)) as host:
        broker = Broker(host).address
        for turn in range(ROUNDS):
            theirs.append(timed(lambda: peer.encode(texts)))
            elapsed, peak = through_kafka(host.folder / f"kafka{turn}", broker, file, len(texts))
            kafka.append(elapsed)
            megabytes = max(megabytes, peak)
            with Site(host.folder / f"run{turn}") as site:
                embedded.append(timed(lambda site=site: site.command("run", file)))
    print(f"{len(texts):,} posts, median of {ROUNDS} rounds")
    for name, times in seconds.items():
        rates = " ".join(f"{len(texts) / each:.0f}" for each in times)
        ratio = median(theirs) / median(times)
        print(f"{name:<22}{len(texts) / median(times):6.0f} posts/s {ratio:5.2f} times ({rates})")
    print(f"Worker's peak memory: {megabytes:.0f} MB")


if __name__ == "__main__":
    main(*sys.argv[1:])
