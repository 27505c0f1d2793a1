"""The mean fastText vector of a text, from a ``.bin`` file or a ``.vec`` file, zipped or not."""

import re
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import fasttext
import numpy as np
import pyarrow as pa
import pyarrow.csv
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from models.bundle import ModelError
from models.labels import Floats

_WORD = re.compile(r"\w+")


class WordVectors:
    def __init__(self, path: Path) -> None:
        zipped = path.with_name(f"{path.name}.zip")
        path = path if path.exists() or not zipped.exists() else zipped
        if not path.is_file():
            raise ModelError(
                f"There are no word vectors at {path}. The paper's are wiki-news-300d-1M.vec.zip "
                "on fasttext.cc. Name a .vec, .vec.zip or .bin file with --word-vectors."
            )
        try:
            self.width, self._find = _open_bin(path) if path.suffix == ".bin" else _open_vec(path)
        except (ValueError, BadZipFile, pa.ArrowException):
            raise ModelError(f"{path} is not a whole fastText file.") from None

    def __call__(self, text: str) -> Floats:
        words = (word for word in _WORD.findall(text) if word not in ENGLISH_STOP_WORDS)
        known = [vector for vector in map(self._find, words) if vector is not None]
        return np.mean(known, axis=0) if known else np.zeros(self.width, np.float32)


def _open_bin(path: Path) -> tuple[int, Callable[[str], Floats | None]]:
    model = fasttext.load_model(str(path))
    return model.get_dimension(), model.get_word_vector


def _open_vec(path: Path) -> tuple[int, Callable[[str], Floats | None]]:
    """fastText can't load its own text format. Posts are in lower case, so only such words stay."""
    vectors: dict[str, Floats] = {}
    with ExitStack() as stack:
        if path.suffix == ".zip":
            archive = stack.enter_context(ZipFile(path))
            file = stack.enter_context(
                archive.open(max(archive.filelist, key=lambda f: f.file_size))
            )
        else:
            file = stack.enter_context(path.open("rb"))
        count, width = map(int, file.readline().split())
        types = {"f0": pa.string()} | {f"f{n + 1}": pa.float32() for n in range(width)}
        for batch in pyarrow.csv.open_csv(
            file,
            pyarrow.csv.ReadOptions(autogenerate_column_names=True, block_size=2**24),
            pyarrow.csv.ParseOptions(delimiter=" ", quote_char=False),
            pyarrow.csv.ConvertOptions(column_types=types, include_columns=list(types)),
        ):
            count -= len(batch)
            words = batch["f0"].to_pylist()
            kept = [row for row, word in enumerate(words) if word == word.lower()]
            rows = np.column_stack([column.to_numpy() for column in batch.columns[1:]])[kept]
            vectors.update(zip((words[row] for row in kept), rows, strict=True))
    if count:
        raise ValueError("the file is cut short")
    return width, vectors.get
