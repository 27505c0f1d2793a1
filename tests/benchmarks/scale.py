"""How the worker holds up as its data grows, with a trivial encoder.

python -m tests.benchmarks.scale soak [POSTS [PARTITIONS]]
python -m tests.benchmarks.scale takeover [POSTS]
"""

import shutil
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from tests.benchmarks.probes import peak_megabytes, scored, started_worker
from tests.outside import Broker, Site, wait_for
from tests.posts import ROOT, community, post

APP = "tests.benchmarks.trivial"
STEP = 50_000
USERS = 10_000


@contextmanager
def installation(**settings):
    with (
        TemporaryDirectory() as scratch,
        Site(Path(scratch)) as host,
        Site(host.folder / "site", Broker(host).address, **settings) as site,
    ):
        site.env["PYTHONPATH"] = str(ROOT)
        yield site


def feed(site, worker, first):
    site.produce(community(STEP, USERS, seed=first, first=first), linger_ms=50, batch_size=500_000)
    wait_for(lambda: scored(worker) == first + STEP, 3600)


def cost(site, worker, first):
    """The worker's CPU milliseconds for each post of the next step."""
    process = psutil.Process(worker.pid)
    before = sum(process.cpu_times()[:2])
    feed(site, worker, first)
    milliseconds = (sum(process.cpu_times()[:2]) - before) / STEP * 1000
    megabytes = process.memory_info().rss / 2**20
    print(f"{first + STEP:>9,} posts  {milliseconds:.3f} ms a post  {megabytes:.0f} MB", flush=True)
    return milliseconds


def soak(posts=1_000_000, partitions=4):
    """The same 10,000 people throughout, so that their timelines grow as the store does."""
    with installation(partitions=partitions) as site:
        worker = started_worker(site, APP)
        costs = [cost(site, worker, first) for first in range(0, int(posts), STEP)]
        print(f"Peak memory: {peak_megabytes(worker):.0f} MB")
    # A shared machine's speed drifts over minutes, so the start is measured again beside the end.
    with installation(partitions=partitions) as site:
        again = cost(site, started_worker(site, APP), 0)
    print(
        f"End over start: {costs[-1] / costs[0]:.2f}. Over a fresh start: {costs[-1] / again:.2f}"
    )


def takeover(posts=100_000):
    """From a SIGKILL until a worker with no cache has scored a new post, at default timeouts."""
    with installation(partitions=1) as site:
        del site.env["WATERSHED_SESSION_TIMEOUT_SECONDS"]
        worker = started_worker(site, APP)
        for first in range(0, int(posts), STEP):
            feed(site, worker, first)
        worker.kill()
        start = time.perf_counter()
        shutil.rmtree(site.data / "cache")
        site.produce([post("user-0", "new")])
        successor = started_worker(site, APP)
        wait_for(lambda: scored(successor))
        print(f"Takeover of {int(posts):,} posts: {time.perf_counter() - start:.1f} s")
        print(successor.log.read_text().splitlines()[-1])
        print(f"Posts encoded by the successor: {scored(successor):.0f}")
        site.wait_for_count("scores", int(posts) + 1)


if __name__ == "__main__":
    {"soak": soak, "takeover": takeover}[sys.argv[1]](*sys.argv[2:])
