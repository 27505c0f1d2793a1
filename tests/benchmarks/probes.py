"""Reading a running worker's figures from outside."""

import re
from pathlib import Path

from tests.outside import metric, wait_for


def started_worker(site, app="streams"):
    worker = site.worker(app=app)

    def all_ready():
        log = worker.log.read_text()
        assert worker.poll() is None, log
        return 0 < log.count("is ready") == metric(worker, "watershed_partitions")

    wait_for(all_ready)
    return worker


def scored(worker):
    assert worker.poll() is None, worker.log.read_text()
    return metric(worker, "watershed_score_latency_seconds_count")


def peak_megabytes(worker):
    status = Path(f"/proc/{worker.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024
