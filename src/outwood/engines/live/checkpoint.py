"""What a watch saves between runs, and the checks that it passes before it is used again."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, get_args, get_origin, get_type_hints

import polars as pl

from outwood.engines.copies import KEYS
from outwood.engines.live.cursors import Cursor
from outwood.engines.live.window import SET_ASIDE_AT, as_text
from outwood.entities.background import TABLES
from outwood.events.enrichment import LABELS
from outwood.settings import Settings
from outwood.sources.reader import ZeekReader
from outwood.storage.bundle import Tables
from outwood.views.traffic.summaries import summarise

# Every state file has had these. A column that came later is filled in: with 0 if it is a count.
_CONNECTION = """ts uid source source_port destination port proto service duration orig_bytes resp_bytes conn_state
    local_orig local_resp missed_bytes orig_pkts resp_pkts orig_ip_bytes resp_ip_bytes name context"""
_SUMMARY_WHOLE = """source destination proto bucket variety count failed carried strays sent received packets replies
    size_sum size_squares bulky bulky_bytes one_sided gapped first last end longest largest source_flagged
    destination_flagged seconds largest_at"""
_SUMMARY = f"""{_SUMMARY_WHOLE} port name lowest_source_port highest_source_port service prominence obscurity
    largest_uid smallest_uid context"""
_CONNECTION_WHOLE = "ts source destination proto"


@dataclass
class Progress:
    """What a checkpoint holds, besides the window."""

    cursors: dict[str, Cursor] = field(default_factory=dict)
    emitted: dict[str, tuple[int, int]] = field(default_factory=dict)
    """By id: the worst severity emitted, and the logs' time when it was last found."""
    output_size: int = 0
    began: int = 0
    judged_at: int = 0
    records: int = 0
    skipped: int = 0
    unjudged: int = 0
    copies: int = 0


def checked(saved: Any, kind: Any) -> Any:
    """What JSON held, as a value of this type. Anything else raises one of the errors that mean damage."""
    shape, inner = get_origin(kind) or kind, get_args(kind)
    if is_dataclass(kind) and isinstance(kind, type) and isinstance(saved, dict):
        hints = get_type_hints(kind)
        made = kind(**{name: checked(value, hints[name]) for name, value in saved.items()})
        # Only a field whose default is negative can be.
        if any(isinstance(each.default, int) and getattr(made, each.name) < each.default for each in fields(kind)):
            raise ValueError
        return made
    if shape is dict and isinstance(saved, dict):
        return {key: checked(value, inner[1]) for key, value in saved.items()}
    if shape is list and isinstance(saved, list):
        return [checked(value, inner[0]) for value in saved]
    if shape is tuple and isinstance(saved, list):
        return tuple(checked(value, part) for value, part in zip(saved, inner, strict=True))
    if shape is float and type(saved) is int:
        return saved
    if type(saved) is not shape or (shape is int and abs(saved) >= 2**62):
        raise TypeError
    return saved


def checked_progress(saved: Any, kind: type[Progress]) -> Progress:
    progress: Progress = checked(saved, kind)
    if not {"cursors", "emitted", "output_size", "judged_at", "records"} <= set(saved):
        raise LookupError
    for key, cursor in progress.cursors.items():
        cursor.header.encode("latin-1")
        if cursor.tail_size > cursor.offset or "offset" not in saved["cursors"][key]:
            raise ValueError
    return progress


def checked_tables(tables: Tables) -> Tables:
    """The tables with the columns and types that fresh ones have."""
    row = {"ts": 1e9, "id.orig_h": "10.0.0.1", "id.resp_h": "10.0.0.2", "id.resp_p": 1, "proto": "tcp"}
    connections = as_text(ZeekReader(Settings()).connections(pl.DataFrame([row])))
    connection = connections.schema, _CONNECTION, _CONNECTION_WHOLE
    summary = dict(summarise(connections).schema)
    layouts: dict[str, tuple[Mapping[str, Any], str, str]] = {
        "summaries": (summary, _SUMMARY, _SUMMARY_WHOLE),
        "aside": ({**summary, SET_ASIDE_AT: pl.Float64}, f"{_SUMMARY} {SET_ASIDE_AT}", _SUMMARY_WHOLE),
        "unlabelled": connection,
        "open": connection,
        "seen": (KEYS, "group socket identity", "group socket identity"),
        "labels": (LABELS, " ".join(LABELS), "uid"),
        **{name: (table.columns, " ".join(table.columns), "") for name, table in TABLES.items()},
    }
    return {name: _fitted(table, *layouts[name]) for name, table in tables.items()}


def _fitted(table: pl.DataFrame, schema: Mapping[str, Any], needed: str, whole: str) -> pl.DataFrame:
    if not set(needed.split()) <= set(table.columns) or any(table[name].has_nulls() for name in whole.split()):
        raise ValueError
    kinds = pl.Schema(schema)
    if any(table.schema[name].is_numeric() != kind.is_numeric() for name, kind in kinds.items() if name in table):
        raise TypeError
    counts = "count" in kinds
    return table.select(
        (pl.col(name) if name in table else pl.lit(0 if counts and kind.is_numeric() else None)).cast(kind).alias(name)
        for name, kind in kinds.items()
    )
