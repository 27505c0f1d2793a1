"""Three workers under every fault, checked against an undisturbed run. Imports nothing of ours.

In full: python -m tests.chaos
"""

import random
import signal
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.outside import Broker, Site, alert_ids, metric, wait_for
from tests.posts import community


class Fleet:
    """Keeps three workers running, as a supervisor would."""

    def __init__(self, site, broker, rng):
        self.site, self.broker, self.rng = site, broker, rng
        self.workers = [site.worker() for _ in range(3)]

    def revive(self):
        self.workers = [w if w.poll() is None else self.site.worker() for w in self.workers]

    def pause(self, seconds):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self.revive()
            time.sleep(0.2)

    def victim(self):
        """A worker that owns partitions."""

        def owners():
            self.revive()
            return [w for w in self.workers if metric(w, "watershed_partitions")]

        return self.rng.choice(wait_for(owners, 180))

    def sigkill(self, victim):
        victim.kill()
        victim.wait()

    def sigterm(self, victim):
        victim.terminate()
        victim.wait(120)

    def freeze(self, victim):
        victim.send_signal(signal.SIGSTOP)
        self.pause(14)  # The session timeout is 6 s.
        victim.send_signal(signal.SIGCONT)

    def delete_files(self, victim):
        self.sigkill(victim)
        for path in self.site.data.rglob("timelines.duckdb*"):
            path.unlink(missing_ok=True)

    def restart_broker(self, _):
        self.broker.stop()
        self.broker.start()


def run(folder, posts, kills, seed):
    rng = random.Random(seed)
    events = list(community(posts, users=posts // 40, seed=seed))
    faults = ["sigkill"] * kills + ["sigterm", "freeze", "delete_files", "restart_broker"]
    rng.shuffle(faults)
    with Site(folder / "kafka") as host:
        broker = Broker(host)
        with Site(folder / "calm", broker.address) as calm:
            worker = calm.worker()
            wait_for(lambda: metric(worker, "watershed_partitions"))
            calm.produce(events)
            calm.wait_for_count("scores", posts, 600)
            worker.terminate()
            worker.wait()
            expected_alerts, expected_rows = calm.alerts(), calm.contents()

        with Site(folder / "rough", broker.address, tick_posts=32) as rough:
            fleet = Fleet(rough, broker, rng)
            share = -(-posts // len(faults))
            for turn, fault in enumerate(faults):
                victim = fleet.victim()
                rough.produce(events[turn * share : (turn + 1) * share])
                time.sleep(rng.uniform(0, 0.5))
                getattr(fleet, fault)(victim)
            wait_for(lambda: fleet.revive() or rough.contents() == expected_rows, 300)
            sent = {(e["user_id"], e["post_id"], e["text"]) for e in events}
            assert sorted(rough.sql("SELECT user_id, post_id, text FROM posts")) == sorted(sent)
            assert alert_ids(rough.alerts()) == alert_ids(expected_alerts)
            assert len(set(alert_ids(expected_alerts))) == len(expected_alerts)
    return Counter(alert["kind"] for alert in expected_alerts)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        kinds = run(Path(scratch), posts=20_000, kills=10, seed=1)
    print(f"No post lost, and each alert once: {dict(kinds)}")
