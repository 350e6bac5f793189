"""Events as they are stored, with real timestamps and addresses as text, and the way back."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import polars as pl

from outwood.logs.events.kind import Events, from_zone
from outwood.logs.reading.converted_folder import FILE_NUMBER, LOCAL_TIME, LOG, STILL_OPEN

TIMESTAMP = pl.Datetime("us", "UTC")
ORIGIN_TYPES: dict[str, Any] = {FILE_NUMBER: pl.UInt32, LOG: pl.String, STILL_OPEN: pl.Boolean}


@cache
def schema_of(events: Events) -> dict[str, Any]:
    """With the further fields, which are text."""
    seen = dict(events.empty().schema)
    return seen | {name: pl.String for name in events.fields if name not in seen and events.apart is not None}


def plain(kind: Any) -> Any:
    """Categories are stored as text, which any program and any later release can read."""
    if isinstance(kind, pl.List):
        return pl.List(plain(kind.inner))
    if isinstance(kind, pl.Struct):
        return pl.Struct({each.name: plain(each.dtype) for each in kind.fields})
    return pl.String if kind in (pl.Categorical, pl.Enum, pl.Null) else kind


def as_stored(events: Events, rows: pl.DataFrame, zone: str) -> pl.DataFrame:
    schema = schema_of(events) | ORIGIN_TYPES
    stored = completed(rows.lazy(), {name: plain(kind) for name, kind in schema.items()})
    if events.local_time:
        stored = stored.with_columns(from_zone(pl.col("ts"), zone), pl.col("ts").alias(LOCAL_TIME))
    return (stored.cast({"ts": TIMESTAMP}) if "ts" in schema else stored).collect()


def as_events(events: Events, stored: pl.LazyFrame) -> pl.LazyFrame:
    if LOCAL_TIME in stored.collect_schema():
        stored = stored.with_columns(ts=LOCAL_TIME).drop(LOCAL_TIME)
    return completed(stored, schema_of(events))


def completed(rows: pl.LazyFrame, schema: Mapping[str, Any]) -> pl.LazyFrame:
    """With these columns first. An earlier release may have known fewer."""
    held = rows.collect_schema()
    typed = ((pl.col(name) if name in held else pl.lit(None)).cast(kind).alias(name) for name, kind in schema.items())
    return rows.with_columns(typed).select(*schema, pl.exclude(*schema))
