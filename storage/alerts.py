"""The two messages that Watershed sends. Neither holds post text or demographics."""

import hashlib
import json
from datetime import datetime
from typing import Literal

from pydantic import BaseModel

SCHEMA_VERSION = 1

Kind = Literal["change", "severity"]
Direction = Literal["worsening", "improving"]


class Alert(BaseModel):
    alert_id: str
    kind: Kind
    user_id: str
    post_id: str
    timestamp: datetime
    label: str
    probability: float
    direction: Direction | None = None
    hindsight: bool | None = None
    evidence: list[str]
    backfill: bool
    model_version: str
    schema_version: int = SCHEMA_VERSION

    def to_json(self) -> str:
        return self.model_dump_json(include=set(Alert.model_fields), exclude_none=True)


class DeadLetter(BaseModel):
    cause: str
    origin: str
    rejected_at: datetime
    schema_version: int = SCHEMA_VERSION

    def to_json(self) -> str:
        return self.model_dump_json(include=set(DeadLetter.model_fields))


def alert_id(user_id: str, post_id: str, kind: Kind, label: str) -> str:
    return hashlib.sha256(json.dumps([user_id, post_id, kind, label]).encode()).hexdigest()[:32]
