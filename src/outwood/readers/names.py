"""Host names for addresses, from dns, ssl and http logs."""

import polars as pl

from outwood.readers.values import trimmed

# A client states the name that it wants in ssl and http. One dns answer may serve many names.
TRUST = {"ssl": 2, "http": 1, "dns": 0}
LONGEST_NAME = 253
SIGHTINGS = pl.Schema({"address": pl.String, "name": pl.String, "log": pl.String, "count": pl.UInt32})


def sightings(rows: pl.DataFrame, log: str) -> pl.DataFrame:
    """How often each name was seen for each address."""
    name_column = {"dns": "query", "ssl": "server_name", "http": "host"}[log]
    address_column = "answers" if log == "dns" else "id.resp_h"
    if name_column not in rows or address_column not in rows:
        return SIGHTINGS.to_frame()
    addresses = rows[address_column]
    if addresses.dtype != pl.List:
        addresses = addresses.cast(pl.String).str.extract_all(r"[^\s,\[\]\"']+")
    name = trimmed(rows[name_column]).str.to_lowercase().str.replace(r"(?::\d+|\.)$", "")
    return (
        pl.DataFrame({"address": addresses, "name": name.str.slice(0, LONGEST_NAME)})
        .explode("address")
        .drop_nulls()
        .filter(~pl.col("name").str.contains(r"^(?:[\d.]*|\[.*\])$"))
        .group_by("address", "name")
        .agg(log=pl.lit(log), count=pl.len())
        .cast(SIGHTINGS)
    )


def merged(seen: pl.DataFrame) -> pl.DataFrame:
    return seen.group_by("address", "name", "log").agg(pl.sum("count"))


def best_names(seen: pl.DataFrame) -> pl.DataFrame:
    """One name for each address, with the log that gave it."""
    return (
        merged(seen)
        .sort(pl.col("log").replace_strict(TRUST), "count", "name", descending=[True, True, False])
        .unique("address", keep="first", maintain_order=True)
        .drop("count")
    )
