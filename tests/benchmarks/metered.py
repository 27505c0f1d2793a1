"""The worker and the command, which say at exit where their time went, from the first event."""

import atexit
import json
import os
import time
from pathlib import Path

from models.encoder_onnx import OnnxEncoder
from models.text import Chunker
from streams.ingest import Ingest
from streams.monitor import Monitor

os.environ["TOKENIZERS_PARALLELISM"] = "false"  # Or its time would be on threads of its own.
spent, starts, ends = {"network": [], "tokeniser": []}, [], []
ingest, score = Ingest.run, Monitor.score


def metered(function, name):
    def call(*arguments):
        start = time.thread_time()
        result = function(*arguments)
        spent[name].append(time.thread_time() - start)
        return result

    return call


def noting_the_start(self):
    starts.append((time.process_time(), time.monotonic()))
    ingest(self)


def noting_the_end(self):
    if tasks := score(self):
        ends.append(time.monotonic())
    return tasks


@atexit.register
def report():
    seconds = {name: sum(calls) for name, calls in spent.items()}
    encoding, (cpu, clock) = sum(seconds.values()), starts[0]
    seconds["the rest"] = time.process_time() - cpu - encoding
    # Beyond what an encoder that filled every core would take: so with the broker, and idle time.
    seconds["the rest by the clock"] = ends[-1] - clock - encoding / len(os.sched_getaffinity(0))
    Path(os.environ["METER"]).write_text(json.dumps(seconds))


OnnxEncoder._encode = metered(OnnxEncoder._encode, "network")
Chunker.__call__ = metered(Chunker.__call__, "tokeniser")
Ingest.run = noting_the_start
Monitor.score = noting_the_end

if __name__ == "__main__":
    from jobs.cli import main

    main()
else:
    from streams.worker import app as app
