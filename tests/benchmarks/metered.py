"""The worker and the command, which say at exit where their CPU time went, from the first event."""

import atexit
import json
import os
import time
from pathlib import Path

from models.encoder_onnx import OnnxEncoder
from models.text import Chunker
from streams.ingest import Ingest

os.environ["TOKENIZERS_PARALLELISM"] = "false"  # Or its time would be on threads of its own.
spent, starts, ingest = {"network": [], "tokeniser": []}, [], Ingest.run


def metered(function, name):
    def call(*arguments):
        start = time.thread_time()
        result = function(*arguments)
        spent[name].append(time.thread_time() - start)
        return result

    return call


def noting_the_start(self):
    starts.append(time.process_time())
    ingest(self)


@atexit.register
def report():
    seconds = {name: sum(calls) for name, calls in spent.items()}
    seconds["the rest"] = time.process_time() - starts[0] - sum(seconds.values())
    Path(os.environ["METER"]).write_text(json.dumps(seconds))


OnnxEncoder._encode = metered(OnnxEncoder._encode, "network")
Chunker.__call__ = metered(Chunker.__call__, "tokeniser")
Ingest.run = noting_the_start

if __name__ == "__main__":
    from jobs.cli import main

    main()
else:
    from streams.worker import app as app
