"""The interpreter's settings, for a process that runs a monitor."""

import gc
import sys


def tune_interpreter() -> None:
    # A commit takes the GIL back dozens of times, and by default waits 5 ms for it each time.
    sys.setswitchinterval(0.0005)
    # Rows hold no cycles, and by default each batch of them has every module searched for one.
    gc.freeze()
    gc.set_threshold(50_000)
