"""The SQL views over the published Parquet. Readers use these, and never a live DuckDB file."""

import glob
from dataclasses import dataclass
from uuid import uuid4

import duckdb

from storage.alerts import Alert
from storage.errors import WatershedError
from storage.folder import DataFolder
from storage.rows import Label, Post, RaisedAlert, Row, Score, StoredDeadLetter, User
from storage.store import quoted


@dataclass(frozen=True)
class View:
    rows: type[Row]
    columns: str
    condition: str = "true"


VIEWS = (
    View(
        Post,
        "user_id, post_id, timestamp, title, text, url, edited_at, timeline_id",
        condition="NOT deleted",
    ),
    View(
        Score,
        "user_id, post_id, timestamp, change, p_switch, p_escalation, mood, post_severity, "
        "severity, hindsight_change, model_version, not_assessed",
    ),
    View(User, "user_id, severity, last_post_at, monitoring, training"),
    View(RaisedAlert, ", ".join(Alert.model_fields)),
    View(Label, "user_id, post_id, change, severity, user_severity"),
    View(StoredDeadLetter, "cause, origin, rejected_at"),
)


def connect(folder: DataFolder) -> duckdb.DuckDBPyConnection:
    if not (folder.owner() and folder.views.exists()):
        raise WatershedError(
            f"Nothing is published in {folder.root} yet. Start `watershed run` or a worker, or "
            "set WATERSHED_DATA to its folder."
        )
    # No spill folder: it would put post text in the current directory.
    db = duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""})
    db.execute("SET TimeZone = 'UTC'")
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
    for view in VIEWS:
        files = quoted(f"{published}/{view.rows.table}/*.parquet")
        source = f"read_parquet({files}, hive_partitioning = false)"
        db.execute(f"CREATE VIEW {view.rows.table} AS FROM {source}")
