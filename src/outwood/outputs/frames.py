"""Findings as a table with typed columns, for a notebook or for SQL."""

from collections.abc import Sequence
from typing import Any

import polars as pl
from msgspec import inspect

from outwood.findings.fields import field_types
from outwood.findings.record import Finding

PLAIN: dict[type, type] = {inspect.IntType: int, inspect.FloatType: float, inspect.BoolType: bool}
TIMES = ("first_seen", "last_seen")


def findings_frame(findings: Sequence[Finding]) -> pl.DataFrame:
    """With the fields of their JSON. Times are in UTC, and a mapping is a list of its `key`s and `value`s."""
    frame = pl.DataFrame(
        pl.Series(name, [_value(getattr(each, name), kind) for each in findings], _dtype(kind))
        for name, kind in field_types().items()
    )
    return frame.with_columns(pl.col(TIMES).str.to_datetime("%+", time_unit="us", time_zone="UTC"))


def _set(kind: inspect.Type) -> inspect.Type:
    """The type of an optional value that is there."""
    others = [each for each in getattr(kind, "types", [kind]) if not isinstance(each, inspect.NoneType)]
    return others[0] if len(others) == 1 else kind


def _dtype(kind: inspect.Type) -> Any:
    match kind := _set(kind):
        case inspect.ListType():
            return pl.List(_dtype(kind.item_type))
        case inspect.DictType():
            return pl.List(pl.Struct({"key": pl.String, "value": _dtype(kind.value_type)}))
        case inspect.StructType():
            return pl.Struct({field.name: _dtype(field.type) for field in kind.fields})
    return pl.DataType.from_python(PLAIN.get(type(kind), str))


def _value(value: Any, kind: inspect.Type) -> Any:
    if value is None:
        return None
    match kind := _set(kind):
        case inspect.ListType():
            return [_value(each, kind.item_type) for each in value]
        case inspect.DictType():
            return [{"key": key, "value": _value(each, kind.value_type)} for key, each in value.items()]
        case inspect.StructType():
            return {field.name: _value(getattr(value, field.name), field.type) for field in kind.fields}
    return PLAIN.get(type(kind), str)(value)
