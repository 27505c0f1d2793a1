"""The ``snapshot`` job, and how the others come by one."""

from jobs.nightly.result import Result, Skipped
from jobs.terminal import counted
from storage import snapshots, views
from storage.snapshots import Snapshot
from streams.settings import Settings


def run(settings: Settings) -> Result:
    require_published(settings)
    manifest = snapshots.take(settings.folder)
    snapshots.prune(settings.folder, *settings.snapshot_limits)
    counts = (counted(manifest.rows[f"{noun}s"], noun) for noun in ("user", "post", "label"))
    return Result("done", f"{manifest.name}: {', '.join(counts)}.")


def newest(settings: Settings) -> Snapshot:
    """It takes one if there is none, as after an erasure."""
    snapshots.prune(settings.folder, *settings.snapshot_limits)
    if not snapshots.listed(settings.folder):
        run(settings)
    return snapshots.listed(settings.folder)[-1]


def require_published(settings: Settings) -> None:
    if not views.is_published(settings.folder):
        raise Skipped(f"No monitor has published anything in {settings.folder.root} yet.")
