"""Holds published files still while they are read.

DuckDB opens a Parquet file once for its footer, and again for its rows. If a publication replaces
it in between, the query fails or is wrong. An open descriptor keeps naming the file that it opened.
"""

import os
import resource
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from storage.store import quoted

_MOST_OPEN = 65_536


class Pins(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _MOST_OPEN if hard == resource.RLIM_INFINITY else min(hard, _MOST_OPEN)
        if 0 <= soft < wanted:  # Ten million posts are in some thousands of files.
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))

    def hold(self, files: Iterable[Path]) -> list[str]:
        """Their names until the block ends."""
        names = []
        for file in sorted(files):
            with suppress(FileNotFoundError):
                self.callback(os.close, descriptor := os.open(file, os.O_RDONLY))
                names.append(f"/dev/fd/{descriptor}")
        return names


def source(files: Iterable[str]) -> str:
    return f"read_parquet([{', '.join(map(quoted, files))}], hive_partitioning = false)"
