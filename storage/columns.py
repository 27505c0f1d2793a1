"""A row class as Arrow columns, which is how rows enter and leave DuckDB."""

from collections.abc import Sequence
from datetime import datetime
from functools import cache
from types import NoneType
from typing import Any, Literal, TypeVar, get_args, get_origin

import pyarrow as pa
import pyarrow.compute
from pydantic import BaseModel, TypeAdapter

Model = TypeVar("Model", bound=BaseModel)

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
    records = pa.array([vars(row) for row in rows], pa.struct(_schema(kind)))
    return pa.Table.from_batches([pa.RecordBatch.from_struct_array(records)])


def from_arrow(kind: type[Model], table: pa.Table) -> list[Model]:
    as_text = pa.table(list(map(_times_as_text, table.columns)), table.column_names)
    maps = "strict" if any(map(pa.types.is_map, table.schema.types)) else None
    return _adapter(kind).validate_python(as_text.to_pylist(maps_as_pydicts=maps))


def _times_as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Pydantic parses a time far sooner than Arrow builds one, or even writes one with a zone."""
    if not pa.types.is_timestamp(column.type):
        return column
    in_utc = column.cast(pa.timestamp("us")).cast(pa.string())
    return pyarrow.compute.binary_join_element_wise(in_utc, "Z", "")


@cache
def _adapter(kind: Any) -> TypeAdapter[list[Any]]:
    return TypeAdapter(list[kind])
