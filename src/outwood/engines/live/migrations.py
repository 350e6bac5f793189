"""Brings the state of earlier releases to today's format."""

from typing import Any

import polars as pl

from outwood.storage.bundle import Tables


def from_version_1(progress: dict[str, Any], tables: Tables) -> tuple[dict[str, Any], Tables]:
    """It had one window and one clock, in which DNS lookups stood as connections with the protocol "dns"."""
    progress, tables = dict(progress), dict(tables)
    clock = {name: progress.pop(name) for name in ("began", "judged_at", "unjudged")}
    progress["clocks"] = dict.fromkeys(("connections", "lookups"), clock | {"latest": clock["judged_at"]})
    progress["emitted"] = {key: [*value, "connections"] for key, value in progress["emitted"].items()}
    for name in tables.keys() & {"unlabelled", "open"}:
        tables[f"{name}/flow"] = tables.pop(name)
    for name in tables.keys() & {"summaries", "aside"}:
        table, is_lookup = tables.pop(name), pl.col("proto") == "dns"
        domain = pl.col("name").str.strip_suffix(":53")
        tables[f"{name}/connections"] = table.filter(~is_lookup)
        tables[f"{name}/lookups"] = table.filter(is_lookup).with_columns(
            address="destination", destination=domain, host=domain, relayed=True
        )
    return progress, tables
