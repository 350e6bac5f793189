"""The hosts, ports, totals and evidence of findings, gathered from the shards that hold their conversations."""

from functools import partial
from typing import Any

import polars as pl

from outwood.views.feature import View
from outwood.views.traffic.destinations import routes_of
from outwood.views.traffic.summaries import CONVERSATION, IS_LOOKUP
from outwood.shards import ROWS, Shards, Tables
from outwood.events.enrichment import HAS_NOTICE

MOST_LISTED = 20
MOST_EVIDENCE = 10

SUMMARIES, ROUTES = "summaries", "routes"
EVIDENCE = ("bucket", "prominence", "largest_uid", "smallest_uid", "context")
MEMBER = (*CONVERSATION, "routed", "count", "failed", "strays", "sent", "received", "first", "last", "end")

_TOTALS = [pl.sum("count", "sent", "received"), pl.min("first"), pl.max("last", "end")]
_STRENGTH = [pl.max("score"), pl.sum("count")]
_LISTS = {
    "source": ["source"],
    "destination": ["destination"],
    "address": ["address"],
    "service": ["proto", "port"],
    "answered": ["proto", "port"],
}


def members(behaviours: dict[View, pl.DataFrame], tables: Tables) -> pl.DataFrame:
    """The conversations behind these behaviours, each with its behaviour's other columns."""
    rows = tables[ROWS].lazy()
    parts = [
        rows.filter(pl.col("owner") == view.name)
        .join(table.lazy(), on=view.key)
        .select(*MEMBER, pl.exclude(*MEMBER, "owner"))
        for view, table in behaviours.items()
    ]
    return pl.concat(parts).collect()


def by_route(conversations: pl.DataFrame, by_source: Shards) -> pl.DataFrame:
    """A row for each route of these conversations."""
    return routes_of(conversations, _routes(conversations, by_source))


def _routes(conversations: pl.DataFrame, by_source: Shards) -> pl.DataFrame:
    keys = conversations.filter("routed").select(CONVERSATION).unique()
    return pl.concat(by_source.gather(lambda held: held[ROUTES].join(keys, on=CONVERSATION)))


def gather_facts(
    behaviours: dict[View, pl.DataFrame], by_source: Shards, by_destination: Shards
) -> dict[str, dict[str, Any]]:
    shards = list(by_destination.gather(partial(_shard_facts, behaviours)))
    tables = {name: pl.concat(shard[name] for shard in shards) for name in shards[0]}
    strongest = _strongest_conversations(tables["strongest"]).select("finding", "place", *CONVERSATION)
    hours = pl.concat(by_source.gather(lambda held: held[SUMMARIES].join(strongest, on=CONVERSATION)))
    tables |= _by_name(tables["routed"], by_source, tables["address"])
    facts = tables["totals"].group_by("finding").agg(_TOTALS)
    for part in [
        *(_listed(tables[name], name) for name in [*_LISTS, "domain", "via"]),
        _evidence(hours),
        _contexts(hours),
    ]:
        facts = facts.join(part, on="finding", how="left")
    return {row["finding"]: row for row in facts.iter_rows(named=True)}


def _by_name(routed: pl.DataFrame, by_source: Shards, addresses: pl.DataFrame) -> Tables:
    """The lists that come from routes. Behind a relay, the name is all that is known of an address."""
    routes = routed.join(_routes(routed, by_source), on=CONVERSATION)
    address = pl.when("relayed").then("destination").otherwise("address")
    return {
        "address": pl.concat([addresses, routes.select("finding", address.alias("address"), "score", "count")]),
        "domain": routes.rename({"host": "domain"}).drop_nulls("domain"),
        "via": routes.filter("relayed").rename({"address": "via"}),
    }


def _shard_facts(behaviours: dict[View, pl.DataFrame], tables: Tables) -> Tables:
    rows = members(behaviours, tables)
    replied = rows.filter(pl.col("failed") + pl.col("strays") < pl.col("count"), pl.col("proto") != "icmp", ~IS_LOOKUP)
    chosen = {"answered": replied, "address": rows.filter(~pl.col("routed")).with_columns(address="destination")}
    lists = {name: chosen.get(name, rows).group_by("finding", *key).agg(_STRENGTH) for name, key in _LISTS.items()}
    routed = rows.filter("routed").select("finding", "score", "routed", *CONVERSATION)
    return lists | {
        "routed": routed,
        "totals": rows.group_by("finding").agg(_TOTALS),
        "strongest": _strongest_conversations(rows),
    }


def _strongest_conversations(rows: pl.DataFrame) -> pl.DataFrame:
    order = [pl.col("score"), pl.col("count") - pl.col("failed"), pl.col("count"), *map(pl.col, CONVERSATION)]
    kept = [*CONVERSATION, "score", "count", "failed"]
    chosen = (
        rows.with_row_index().group_by("finding").agg(pl.col("index").top_k_by(order, MOST_EVIDENCE))["index"].explode()
    )
    top = rows.select("finding", *kept)[chosen.drop_nulls()].sort(order, descending=True)
    return top.with_columns(place=pl.int_range(pl.len()).over("finding"))


def _listed(parts: pl.DataFrame, name: str) -> pl.DataFrame:
    key, proto = _LISTS.get(name, [name]), pl.col("proto").cast(pl.String)
    service = pl.when(proto.is_in(["tcp", "udp"])).then(pl.format("{}/{}", "port", proto)).otherwise(proto)
    merged = (
        parts.group_by("finding", *key)
        .agg(_STRENGTH)
        .sort("score", "count", *key, descending=[True, True, *[False] * len(key)])
    )
    top = merged.with_columns(total=pl.len().over("finding")).group_by("finding", maintain_order=True).head(MOST_LISTED)
    spelled = top.with_columns((service if "port" in key else pl.col(name).cast(pl.String)).alias(name))
    return spelled.group_by("finding").agg(name, pl.first("total").alias(f"{name}_count"))


def _contexts(hours: pl.DataFrame) -> pl.DataFrame:
    """Those with a notice first, and then the strongest conversation's earliest."""
    ordered = hours.drop_nulls("context").sort(~HAS_NOTICE, "place", "bucket", "context")
    return ordered.group_by("finding").agg(contexts=pl.col("context").unique(maintain_order=True).head(MOST_LISTED))


def _evidence(hours: pl.DataFrame) -> pl.DataFrame:
    """Each strong conversation's largest connection, then others from across its hours."""
    turn = pl.col("prominence").rank("min", descending=True).over("finding", "place")
    uids = pl.concat(
        hours.select("finding", "place", uid=column, turn=turn, spare=spare)
        for spare, column in enumerate(["largest_uid", "smallest_uid"])
    )
    return (
        uids.drop_nulls("uid")
        .sort("spare", "turn", "place", "uid")
        .group_by("finding")
        .agg(evidence=pl.col("uid").unique(maintain_order=True).head(MOST_EVIDENCE))
    )
