"""Reading a running worker's figures from outside."""

import re
from pathlib import Path

from tests.outside import metric, wait_for


def started_worker(site, app="streams"):
    worker = site.worker(app=app)
    wait_for(
        lambda: (
            0 < worker.log.read_text().count("is ready") == metric(worker, "watershed_partitions")
        ),
        600,
    )
    return worker


def scored(worker):
    assert worker.poll() is None, worker.log.read_text()
    return metric(worker, "watershed_score_latency_seconds_count")


def peak_megabytes(worker):
    status = Path(f"/proc/{worker.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024
