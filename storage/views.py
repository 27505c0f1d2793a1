"""What is published as Parquet, and the SQL views over it. Readers never open a live file."""

import glob
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from uuid import uuid4

import duckdb

from storage import job_runs
from storage.alerts import Alert
from storage.errors import WatershedError
from storage.folder import DataFolder
from storage.pins import Pins, source
from storage.rows import Label, Post, RaisedAlert, Row, Score, StoredDeadLetter, User, Vectors

SEGMENT_ROWS = 8192


@dataclass(frozen=True)
class View:
    name: str
    rows: type[Row]  # A change to one of these makes its segment stale.
    query: str  # Of the rows whose ids are ``{within}`` one segment.
    segment_rows: int = SEGMENT_ROWS


def _view(rows: type[Row], columns: str, condition: str = "true", name: str = "") -> View:
    query = f"SELECT {columns} FROM {rows.table} WHERE id {{within}} AND {condition}"
    return View(name or rows.table, rows, query)


_FACTS = ("region", "gender", "age")

VIEWS = (
    _view(
        Post, "user_id, post_id, timestamp, title, text, url, edited_at, timeline_id", "NOT deleted"
    ),
    _view(
        Score,
        "user_id, post_id, timestamp, change, p_switch, p_escalation, mood, post_severity, "
        "severity, hindsight_change, model_version, not_assessed",
    ),
    _view(User, "user_id, severity, last_post_at, monitoring, training"),
    _view(RaisedAlert, ", ".join(Alert.model_fields)),
    _view(Label, "user_id, post_id, change, severity, user_severity"),
    _view(StoredDeadLetter, "cause, origin, rejected_at"),
)
_NAMES = (*(view.name for view in VIEWS), "job_runs")
# Published for snapshots and the console.
PRIVATE = (
    _view(
        User,
        "id AS number, user_id, "
        + ", ".join(f"if(monitoring AND training, {f}, NULL) AS {f}" for f in _FACTS),
        name="profiles",
    ),
    _view(
        RaisedAlert,
        "id AS number, author, coalesce(direction, label) AS reason, backfill, raised_at",
        name="arrivals",
    ),
    View(
        "features",
        Vectors,
        "SELECT id AS number, user_id, post_id, encoder_version, vectors, signals FROM features f "
        "JOIN scores s USING (id) WHERE f.id {within} AND s.id {within}",
        SEGMENT_ROWS // 4,  # Its rows are the largest, and it changes with every post.
    ),
)


def open_memory() -> duckdb.DuckDBPyConnection:
    db = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "enable_external_file_cache": False,  # It goes by a file's name, which a pin reuses.
            "temp_directory": "",  # A spill would put post text in the current directory.
        }
    )
    db.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")
    return db


def is_published(folder: DataFolder) -> bool:
    return bool(folder.owner()) and folder.views.exists()


@contextmanager
def connect(folder: DataFolder) -> Iterator[duckdb.DuckDBPyConnection]:
    """The views, as they are published now."""
    if not is_published(folder):
        raise WatershedError(
            f"Nothing is published in {folder.root} yet. Start `watershed run` or a worker, or "
            "set WATERSHED_DATA to its folder."
        )
    job_runs.ensure_published(folder)
    with Pins() as pins, open_memory() as db:
        for name in _NAMES:
            create_view(db, name, pins.hold(folder.files(name)))
        yield db


def write_catalog(folder: DataFolder) -> None:
    """A DuckDB file that holds only the views, for the stock shell and for notebooks."""
    job_runs.ensure_published(folder)
    draft, published = folder.root / f"draft-{uuid4().hex}.duckdb", folder.published.resolve()
    with duckdb.connect(draft) as db:
        for name in _NAMES:
            create_view(db, name, [f"{glob.escape(str(published))}/{name}/*.parquet"])
    draft.replace(folder.views)


def create_view(db: duckdb.DuckDBPyConnection, name: str, files: Iterable[str]) -> None:
    db.execute(f"CREATE VIEW {name} AS FROM {source(files)}")
