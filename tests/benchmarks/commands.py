"""Seconds for each command, on 1,000 labelled posts and on 10,000.

python -m tests.benchmarks.commands
"""

import shlex
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from tests.outside import Broker, Site
from tests.posts import labelled, write_csv

SIZES = (1000, 10_000)
HIERARCHY = "hierarchy posts.csv --text text --target change --aux gender,age"
EMBEDDED = (
    "--help",
    "demo",
    "run posts.csv --labels",
    "sql 'FROM scores' --format csv",
    "doctor",
    "backtest posts.csv",
    "evaluate posts.csv",
    "train posts.csv --out model",
    f"{HIERARCHY} --plan",
    HIERARCHY,
    "jobs run snapshot",
    "jobs run retrain-timeline",
    "jobs run drift",
    "jobs history",
    "models promote model",
    "models list",
    "models rollback",
    "logins list",
    "forget user-0-1 --yes",
)


def main(host):
    seconds, broker = defaultdict(list), Broker(host).address
    for size in SIZES:
        rows = [
            row
            | {
                "text": f"{row['text']} ({n})",
                "gender": "fm"[n // 20 % 2],
                "age": 20 + n // 20 % 30,
            }
            for n, row in enumerate(labelled(size // 20, 20))
        ]
        for address, commands in ((None, EMBEDDED), (broker, ["send posts.csv"])):
            with Site(host.folder / f"{size}-{bool(address)}", address) as site:
                write_csv(site.folder / "posts.csv", rows)
                for command in commands:
                    started = time.perf_counter()
                    site.command(*shlex.split(command))
                    seconds[command].append(time.perf_counter() - started)
    print("".join(f"{size:>8,}" for size in SIZES))
    for command, own in seconds.items():
        print("".join(f"{each:8.1f}" for each in own), command)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Site(Path(scratch)) as host:
        main(host)
