"""All 24 orders by five folds on happydb, frozen: the whole command, then together and one by one.

python -m tests.benchmarks.hierarchy
"""

import tempfile
import time
from pathlib import Path

import numpy as np

from models.hierarchy.dataset import Dataset
from models.hierarchy.fitting import Fitter
from models.hierarchy.heads import Wiring
from models.hierarchy.iscore import all_orders
from models.hierarchy.profile import Profile
from storage.annotated import read_annotated
from tests.outside import Site
from tests.posts import DATASETS

FILE = DATASETS / "happydb/labeled_10k.csv"
TASKS = ["social", "gender", "age", "parenthood"]


def seconds(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


if __name__ == "__main__":
    options = [
        "--text",
        "moment",
        "--target",
        TASKS[0],
        "--aux",
        ",".join(TASKS[1:]),
        "--all-orders",
    ]
    with tempfile.TemporaryDirectory() as scratch, Site(Path(scratch)) as site:
        whole, done = seconds(lambda: site.command("hierarchy", FILE, *options))
    print(f"{done.stdout}\n{whole:.0f} s the whole command", flush=True)

    rows = read_annotated(FILE, "moment", TASKS, None, None)
    data = Dataset.of(rows.texts, TASKS[0], rows.columns)
    folds, wirings = data.folds(5, 0), [Wiring(order, True) for order in all_orders(4)]
    encoding, fitter = seconds(lambda: Fitter(data, Profile(), "cpu", 0))

    def train(groups, fold):
        held = folds == (fold + 1) % 5
        split = np.flatnonzero((folds != fold) & ~held), np.flatnonzero(held)
        return seconds(lambda: [list(fitter.fit(group, *split)) for group in groups])[0]

    times = [(train([wirings], fold), train([[w] for w in wirings], fold)) for fold in range(5)]
    together, alone = np.sum(times, axis=0)
    overall = (alone + encoding) / (together + encoding)
    print(f"{encoding:.0f} s encoding, {together:.0f} s together, {alone:.0f} s one by one")
    print(f"{alone / together:.1f} times, or {overall:.1f} with encoding")
