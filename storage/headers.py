"""Which of a file's columns holds which field."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from storage.errors import WatershedError


@dataclass(frozen=True, eq=False)
class Columns:
    required: Sequence[str]
    optional: Sequence[str] = ()
    aliases: Mapping[str, Sequence[str]] = field(default_factory=dict)  # The best name first.
    chosen: Mapping[str, str] = field(default_factory=dict)  # By the user. They outrank the rest.
    unless: str | None = None  # With this column, no other is required.
    remedy: str = ""

    def missing(self, header: Sequence[str]) -> list[str]:
        """The columns that a row lacks to be the header."""
        names = set(map(plain, header))
        required = () if self.unless and plain(self.unless) in names else self.required
        needed = dict.fromkeys([*required, *(name for name in self.chosen if self.chosen[name])])
        return [self.chosen.get(n) or n for n in needed if names.isdisjoint(self._names(n))]

    def places(self, header: Sequence[str]) -> dict[str, int]:
        """The index of each field that the header has."""
        return _places(self, tuple(header))

    def _names(self, name: str) -> list[str]:
        if name in self.chosen:
            return [plain(self.chosen[name])] if self.chosen[name] else []
        taken = set(map(plain, self.chosen.values()))
        return [n for n in map(plain, (name, *self.aliases.get(name, ()))) if n not in taken]


@lru_cache(maxsize=256)  # Each JSON record is a header of its own.
def _places(columns: Columns, header: tuple[str, ...]) -> dict[str, int]:
    names, places = [plain(name) for name in header], {}
    for name in (*columns.required, *columns.optional):
        found = [candidate for candidate in columns._names(name) if candidate in names]
        if not found:
            continue
        if name not in columns.chosen and header.count(name) == 1:
            places[name] = header.index(name)
            continue
        if names.count(found[0]) > 1:
            raise WatershedError(f"There are two columns named {name}. Remove one.")
        # Any id or time will serve, but the wrong text would be scored without a sign of it.
        if name == "text" and len(found) > 1 and found[0] != name:
            raise WatershedError(f"The text may be in {' or '.join(found)}. {columns.remedy}")
        places[name] = names.index(found[0])
    return places


def plain(name: str) -> str:
    """``User ID``, ``userId`` and ``user_id`` are one name."""
    return re.sub(r"[\W_]+", "", name.casefold())
