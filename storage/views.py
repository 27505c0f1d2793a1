"""What is published as Parquet, and the SQL views over it. Readers never open a live file."""

import glob
from dataclasses import dataclass
from uuid import uuid4

import duckdb

from storage import job_runs
from storage.alerts import Alert
from storage.errors import WatershedError
from storage.folder import DataFolder
from storage.rows import Label, Post, RaisedAlert, Row, Score, StoredDeadLetter, User, Vectors
from storage.store import quoted


@dataclass(frozen=True)
class View:
    name: str
    rows: type[Row]  # A change to one of these makes its segment stale.
    query: str  # Of the rows whose ids are ``{within}`` one segment.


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
    ),
)


def open_memory() -> duckdb.DuckDBPyConnection:
    # No spill folder: it would put post text in the current directory.
    db = duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""})
    db.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")
    return db


def is_published(folder: DataFolder) -> bool:
    return bool(folder.owner()) and folder.views.exists()


def connect(folder: DataFolder) -> duckdb.DuckDBPyConnection:
    if not is_published(folder):
        raise WatershedError(
            f"Nothing is published in {folder.root} yet. Start `watershed run` or a worker, or "
            "set WATERSHED_DATA to its folder."
        )
    db = open_memory()
    _create_views(db, folder)
    return db


def write_catalog(folder: DataFolder) -> None:
    """A DuckDB file that holds only the views, for the stock shell and for notebooks."""
    draft = folder.root / f"draft-{uuid4().hex}.duckdb"
    with duckdb.connect(draft) as db:
        _create_views(db, folder)
    draft.replace(folder.views)


def _create_views(db: duckdb.DuckDBPyConnection, folder: DataFolder) -> None:
    published = glob.escape(str(folder.published.resolve()))
    job_runs.ensure_published(folder)
    for name in (*(view.name for view in VIEWS), "job_runs"):
        create_view(db, name, f"{published}/{name}/*.parquet")


def create_view(db: duckdb.DuckDBPyConnection, name: str, files: str) -> None:
    source = f"read_parquet({quoted(files)}, hive_partitioning = false)"
    db.execute(f"CREATE VIEW {name} AS FROM {source}")
