"""Keeps the text that was masked beside an event, for the one place that shows it: records that a user asks for."""

import polars as pl

from outwood.logs.events.kind import Events

AS_LOGGED = "as logged"
"""The event's `secret` fields as JSON, or null where nothing was masked. No view reads it."""


def with_originals(events: Events, logged: pl.DataFrame, masked: pl.DataFrame) -> pl.DataFrame:
    kept = pl.repeat(None, len(masked), dtype=pl.String, eager=True).alias(AS_LOGGED)
    places = pl.select(pl.any_horizontal(logged[name] != masked[name] for name in events.secret)).to_series().arg_true()
    if len(places):
        kept = kept.scatter(places, logged.select(events.secret)[places].to_struct().struct.json_encode())
    return masked.with_columns(kept)


def without_originals(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.drop(AS_LOGGED, strict=False)


def unmasked(events: Events, rows: pl.DataFrame) -> pl.DataFrame:
    if AS_LOGGED not in rows:
        return rows
    logged = pl.col(AS_LOGGED).str.json_decode(pl.Struct(dict.fromkeys(events.secret, pl.String)))
    return rows.with_columns(pl.coalesce(logged.struct.field(name), name) for name in events.secret).drop(AS_LOGGED)
