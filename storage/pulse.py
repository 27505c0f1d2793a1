"""The sign of life that each partition's monitor leaves beside its Parquet."""

from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel

from storage.folder import DataFolder


class Pulse(BaseModel):
    at: datetime
    waiting: int  # Events that are not yet scored, in Kafka or in the store.
    oldest: datetime | None
    model_version: str


def pulse_file(folder: DataFolder, partition: int) -> Path:
    return folder.published / f".pulse-{partition}"


def pulses(folder: DataFolder) -> list[Pulse]:
    files = folder.published.glob(".pulse-*")
    return [Pulse.model_validate_json(file.read_bytes()) for file in files]


def stall(folder: DataFolder, seconds: float) -> str | None:
    """What to tell responders, if new posts may be going unread."""
    if not (found := pulses(folder)):
        return "No monitor has started, so new posts are not being read."
    now = datetime.now(UTC)
    if (now - (silent := min(pulse.at for pulse in found))).total_seconds() > seconds:
        return (
            f"The monitor has been silent since {silent:%d %b %H:%M} UTC. New posts may be unread."
        )
    if (now - (oldest := min(pulse.oldest or now for pulse in found))).total_seconds() > seconds:
        return f"The monitor is behind. Posts since {oldest:%d %b %H:%M} UTC may be unread."
    return None
