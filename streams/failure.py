"""How a worker fails: at once, in one line, and without a word of any post."""

import logging
import os
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

import aiokafka.errors
import duckdb

from models.bundle import ModelError
from storage.errors import WatershedError

_REPEAT_SECONDS = 30


def describe(error: BaseException) -> str:
    """Any other library's message may quote a post, so for those give only the type and place."""
    if isinstance(error, WatershedError | ModelError):
        return str(error)
    if "No space left on device" in str(error):
        return "The disk is full. Nothing is lost: free some space, and start again."
    if isinstance(error, aiokafka.errors.KafkaError):
        return f"Kafka failed: {error}. Nothing is lost: check the broker, and start again."
    if isinstance(error, OSError | duckdb.IOException):
        return f"{type(error).__name__}: {error}"
    frames = "".join(traceback.format_tb(error.__traceback__))
    return f"Unexpected {type(error).__name__}. Please report it, with these lines:\n{frames}"


@contextmanager
def exit_on_failure() -> Iterator[None]:
    """End the process. Faust would acknowledge the failed events, and carry on without them."""
    try:
        yield
    except Exception as error:
        try:
            print(f"Error: {describe(error)}", file=sys.stderr, flush=True)
        finally:
            os._exit(1)


class Repeats(logging.Filter):
    """During an outage the Kafka clients log the same few lines hundreds of times a second."""

    def __init__(self) -> None:
        super().__init__()
        self._quiet_until: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.name.startswith(("aiokafka", "faust")) or record.levelno < logging.WARNING:
            return True
        source, now = (record.pathname, record.lineno), time.monotonic()
        if now < self._quiet_until.get(source, 0):
            return False
        self._quiet_until[source] = now + _REPEAT_SECONDS
        return True
