"""How a job ends."""

from typing import NamedTuple

from storage.job_runs import Outcome


class Result(NamedTuple):
    outcome: Outcome
    reason: str


class Skipped(Exception):  # noqa: N818
    """There is nothing to do yet. The message says what is needed."""
