"""Where a command's results go. Each is checked before the work, and not after it."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from storage.errors import WatershedError


def check_destination(path: Path, source: Path) -> None:
    if path.is_dir() or not path.absolute().parent.is_dir():
        raise WatershedError(f"The report can't be written to {path}. Name a file in a folder.")
    if path.exists() and source.exists() and path.samefile(source):
        raise WatershedError(f"The report would overwrite {source}. Name another file.")


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A folder to fill, which appears at ``path`` only once it is whole."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise WatershedError(f"{path} already holds something. Give --out a new folder.")
    path.absolute().parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=f".{path.name}-", dir=path.absolute().parent))
    try:
        (scratch / "new").mkdir()  # With the usual permissions, which mkdtemp's own lacks.
        yield scratch / "new"
        (scratch / "new").replace(path.absolute())
    finally:
        shutil.rmtree(scratch)
