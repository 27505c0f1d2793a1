"""Texts with columns of labels, as the hierarchical model reads them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from storage.errors import WatershedError
from storage.events import MAX_TEXT_CHARACTERS, Rejection
from storage.files import ALIASES
from storage.headers import Columns, plain
from storage.tables import Table

# The layout of Chen, Huang and Chen (2023): tab-separated, never quoted, and x where it is missing.
_PAPER_HEADER = {b"did", b"content", b"uid", b"region", b"gender", b"age", b"label"}
PAPER_TARGET = "label"
PAPER_AUXILIARIES = ("region", "gender", "age")


@dataclass
class Annotated:
    places: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    authors: list[str | None] = field(default_factory=list)
    columns: dict[str, list[object]] = field(default_factory=dict)
    rejected: list[tuple[str, str]] = field(default_factory=list)  # Each place, and the cause.


def in_paper_layout(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.readline(1000).removeprefix(b"\xef\xbb\xbf")
    return set(header.strip().split(b"\t")) >= _PAPER_HEADER


def read_annotated(
    path: Path, text: str | None, labels: Sequence[str], author: str | None, encoding: str | None
) -> Annotated:
    """The text and the author are found by their usual names, unless they are named."""
    names = [plain(name) for name in (*labels, *filter(None, (text, author)))]
    if twice := [name for name in names if names.count(name) > 1]:
        raise WatershedError(f"The column {twice[0]} is named twice. Give each one role.")
    keys = {f"label {number}": name for number, name in enumerate(labels)}
    chosen = keys | {k: name for k, name in (("text", text), ("user_id", author)) if name}
    remedy = "Check --text, --target, --aux and --author against its header."
    wanted = Columns(("text", *keys), ("user_id",), ALIASES, chosen, remedy=remedy)
    is_paper = in_paper_layout(path)

    found = Annotated(columns={name: [] for name in labels})
    for place, row in Table(path, wanted, encoding, quoted=not is_paper):
        if isinstance(row, Rejection):
            found.rejected.append((place, row.cause))
        elif not (body := str(row.get("text") or "").strip()):
            found.rejected.append((place, "it has no text"))
        elif len(body) > MAX_TEXT_CHARACTERS:
            found.rejected.append((place, f"its text is over {MAX_TEXT_CHARACTERS:,} characters"))
        else:
            given = {key: value for key, value in row.items() if not (is_paper and value == "x")}
            found.places.append(place)
            found.texts.append(body)
            found.authors.append(str(given["user_id"]) if "user_id" in given else None)
            for key, name in keys.items():
                found.columns[name].append(given.get(key))
    return found
