"""The nightly jobs and the console at a million posts, under ``watershed up --embedded``.

python -m tests.benchmarks.site [FOLDER]
"""

import json
import random
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from statistics import median

import httpx

from tests.benchmarks import million
from tests.benchmarks.probes import peak_megabytes
from tests.outside import Site, free_port, wait_for
from tests.posts import SEVERE

JOBS = ("snapshot", "retrain_timeline", "retrain_hierarchy", "drift")


def run_job(site, name):
    started = time.perf_counter()
    process = site.spawn("watershed", "jobs", "run", name, stdout=subprocess.PIPE, text=True)
    megabytes = 0
    while process.poll() is None:
        with suppress(TypeError):  # It has just ended.
            megabytes = peak_megabytes(process)
        time.sleep(0.2)
    said = process.stdout.read().strip()
    print(f"{time.perf_counter() - started:.0f} s, {megabytes:,.0f} MB: {said}")


def seconds_to_alert(site, web, token):
    """From sending a severe post until its alert can be read in SQL, which publishing delays."""
    user, started = f"probe-{time.time_ns()}", time.perf_counter()
    event = {"user_id": user, "post_id": 0, "timestamp": datetime.now(UTC).isoformat()}
    web.post("/events", json=event | {"text": SEVERE}, headers={"Authorization": f"Bearer {token}"})
    wait_for(lambda: site.sql(f"SELECT 1 FROM alerts WHERE user_id = '{user}'"))
    return time.perf_counter() - started


def time_pages(web):
    [token] = re.findall(r'name="csrf_token" value="(.*?)"', web.get("/sign-in").text)
    web.post("/sign-in", data={"name": "bench", "password": "0123456789", "csrf_token": token})
    print(re.findall(r"[\d,]+ open", web.get("/").text)[0], "cases")
    person = "/people/0-{}"
    for path in ("/", person, f"{person}/mood.svg", "/sample", "/unread", "/status", "/audit"):
        times = [web.get(path.format(n * 487)).raise_for_status().elapsed for n in range(20)]
        ms = [1000 * took.total_seconds() for took in times]
        print(
            f"{ms[0]:5.0f} ms first, {median(ms):5.0f} median, {max(ms[1:]):5.0f} at most: {path}"
        )


def cases_open(site):
    with closing(sqlite3.connect(site.data / "operations.sqlite")) as db:
        marks = dict(db.execute("SELECT * FROM marks"))
    return (marks.get("next alert 0") or 0) >= site.count("alerts")


def main(folder):
    port = free_port()
    with (
        Site(folder, **{f"{job}_cron": "off" for job in JOBS}) as site,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=90, trust_env=False) as web,
    ):
        if not site.data.exists():
            million.build(site.data)
        print(json.dumps({view: site.count(view) for view in ("posts", "alerts", "labels")}))
        site.command("logins", "add", "bench", input="0123456789")
        token = site.command("logins", "token").stdout.strip()
        up = site.spawn("watershed", "up", "--embedded", "--port", port)
        site.callback(lambda: (up.terminate(), up.wait()))
        wait_for(lambda: cases_open(site), 300)
        time.sleep(10)
        time_pages(web)
        for job in ("snapshot", "retrain-timeline"):
            with ThreadPoolExecutor() as pool:
                running, delays = pool.submit(run_job, site, job), []
                while not running.done():
                    delays.append(seconds_to_alert(site, web, token))
                    time.sleep(random.uniform(0, 3))  # Or each would meet publishing alike.
                running.result()
            print(f"  {len(delays)} alerts beside it, in SQL after {max(delays):.1f} s at most")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch).absolute())
