"""The layouts of the CLPsych shared tasks, read as our own columns."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from storage.errors import WatershedError
from storage.events import Rejection
from storage.headers import Columns
from storage.tables import Record, Records, Table

_CHANGES = {"0": "none", "is": "switch", "ie": "escalation"}
_RISKS = {"no": "low", "no risk": "low", "n/a": None, "nan": None, "none": None}
_TIMELINE = Columns(("postid", "date"), ("label", "title", "content"))
_MERGED = Columns(("Session_ID", "User_ID", "Content", "postid"), ("User_Risk", "label"))
_UNDATED_START = datetime.fromisoformat("2020-01-01T00:00Z")


def read(path: Path, encoding: str | None) -> Records | None:
    """The records, if the file or folder is in one of the layouts."""
    if path.is_dir():
        if indexes := sorted(path.glob("*users.json")):
            return (record for index in indexes for record in _of_2022(index, encoding))
        if timelines := sorted(path.glob("*.json")):
            return (record for timeline in timelines for record in _of_2026(timeline))
    elif path.is_file():
        with path.open("rb") as file:
            opening = file.read(2**16)
        if path.name.endswith("users.json") and b'"timelines"' in opening:
            return _of_2022(path, encoding)
        if path.suffix == ".json" and b'"posts"' in opening and b'"timeline_id"' in opening:
            return _of_2026(path) if b'"user_id"' not in opening else None
        if all(name in opening.partition(b"\n")[0] for name in (b"Session_ID", b"postid")):
            return _of_merged(path, encoding)
    return None


def _of_2022(index: Path, encoding: str | None) -> Records:
    files = {path.stem: path for path in index.parent.rglob("*.tsv")}
    for user_id, user in _json(index).items():
        if not isinstance(user, dict) or "timelines" not in user:
            raise WatershedError(f"{index.name} lists no timelines for {user_id}.")
        for timeline in map(str, user["timelines"]):
            if timeline not in files:
                raise WatershedError(f"{index.name} lists {timeline}.tsv, which isn't beside it.")
            for place, row in Table(files[timeline], _TIMELINE, encoding):
                yield (
                    f"{timeline}.tsv {place}",
                    _post(row, user_id, timeline, user.get("risk_level")),
                )


def _of_merged(path: Path, encoding: str | None) -> Records:
    """It has no dates, so each timeline's posts are set an hour apart."""
    hours: Counter[str] = Counter()
    for place, row in Table(path, _MERGED, encoding):
        if isinstance(row, Rejection):
            yield place, row
            continue
        timeline = row.get("Session_ID", "")
        hours[timeline] += 1
        date = _UNDATED_START + timedelta(hours=hours[timeline])
        dated = {**row, "date": date, "content": row.get("Content")}
        yield place, _post(dated, row.get("User_ID"), timeline, row.get("User_Risk"))


def _post(row: Record, user_id: str | None, timeline: str, risk: str | None) -> Record:
    if isinstance(row, Rejection):
        return row
    label, risk = row.get("label", "").lower(), str(risk).lower()
    return {
        "user_id": user_id,
        "timeline_id": timeline,
        "post_id": row.get("postid"),
        "timestamp": row.get("date"),
        "title": row.get("title"),
        "text": row.get("content"),
        "change": _CHANGES.get(label, label),
        "user_severity": _RISKS.get(risk, risk),
    }


def _of_2026(path: Path) -> Iterator[tuple[str, Record]]:
    """It names no users, so each timeline stands for one. A post with both labels is a switch."""
    timeline = _json(path)
    if not {"timeline_id", "posts"} <= timeline.keys():
        raise WatershedError(f"{path.name} is not a CLPsych timeline, with timeline_id and posts.")
    for number, post in enumerate(timeline["posts"], start=1):
        marks = post.get("Switch"), post.get("Escalation")
        change = "switch" if "S" in marks else "escalation" if "E" in marks else "none"
        fields = {
            "user_id": timeline["timeline_id"],
            "timeline_id": timeline["timeline_id"],
            "post_id": post.get("post_id"),
            "timestamp": post.get("date"),
            "text": post.get("post"),
            "change": None if marks == (None, None) else change,
        }
        yield f"{path.name} post {number}", fields


def _json(path: Path) -> Mapping[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise WatershedError(f"{path.name} is not valid JSON: {error}") from None
    if not isinstance(content, dict):
        raise WatershedError(f"{path.name} holds no JSON object, as a CLPsych file does.")
    return content
