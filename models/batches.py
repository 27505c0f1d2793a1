"""Batches in which every sequence has one length."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple


class Batch(NamedTuple):
    length: int
    members: list[int]  # Where they stood among the lengths.


def by_length(lengths: Iterable[int], budget: int) -> Iterator[Batch]:
    """A batch's lengths add up to no more than the budget, unless one alone does."""
    groups = defaultdict(list)
    for index, length in enumerate(lengths):
        groups[length].append(index)
    for length, members in groups.items():
        rows = max(1, budget // length)
        for start in range(0, len(members), rows):
            yield Batch(length, members[start : start + rows])
