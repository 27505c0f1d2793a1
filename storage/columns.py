"""A row class as Arrow columns, which is how rows enter DuckDB."""

from collections.abc import Sequence
from datetime import datetime
from functools import cache
from types import NoneType
from typing import Any, Literal, get_args, get_origin

import pyarrow as pa
from pydantic import BaseModel

_ARROW_TYPES = {
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    str: pa.string(),
    bytes: pa.binary(),
    datetime: pa.timestamp("us", "UTC"),
    list[str]: pa.list_(pa.string()),
    dict[str, int]: pa.map_(pa.string(), pa.int64()),
}


@cache
def _schema(kind: type[BaseModel]) -> pa.Schema:
    return pa.schema((name, _arrow_type(f.annotation)) for name, f in kind.model_fields.items())


def _arrow_type(annotation: Any) -> pa.DataType:
    if NoneType in get_args(annotation):
        annotation = get_args(annotation)[0]
    return _ARROW_TYPES[str if get_origin(annotation) is Literal else annotation]


def to_arrow(kind: type[BaseModel], rows: Sequence[BaseModel]) -> pa.Table:
    return pa.Table.from_pylist([vars(row) for row in rows], _schema(kind))
