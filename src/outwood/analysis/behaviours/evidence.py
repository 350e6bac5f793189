"""The hosts, ports, totals and evidence of findings, gathered from the shards that hold their members."""

from functools import partial
from typing import Any

import polars as pl
import polars.selectors as cs

from outwood.analysis.behaviours.view import SUMMARIES, BaseView
from outwood.common.large_tables import by_pieces
from outwood.common.shards import Shards, Tables
from outwood.logs.events.enrichment import HAS_WARNING

MOST_LISTED = 20
MOST_EVIDENCE = 10
MOST_CLUES_A_TOPIC = 3
FEWEST_TO_SIFT = 5000

EVIDENCE = ("bucket", "prominence", "largest_uid", "smallest_uid", "context")
TOTALS = ("count", "failed", "strays", "sent", "received", "first", "last", "end")
"""What every member has."""
REPLIED = pl.col("failed") + pl.col("strays") < pl.col("count")

_TOTALS = [pl.sum("count", "sent", "received"), pl.min("first"), pl.max("last", "end")]
_STRENGTH = [pl.max("score"), pl.sum("count")]
_ANSWERED = pl.col("replied") & pl.col("proto").cast(pl.String).is_in(["tcp", "udp", "other"])
# For each list, the columns that make an entry. Behind a relay, the name is all that is known of an address.
_LISTS: dict[str, dict[str, pl.Expr]] = {
    **{name: {name: pl.col(name)} for name in ("source", "destination", "user")},
    "address": {"address": pl.when("relayed").then("destination").otherwise("address")},
    "domain": {"domain": pl.col("host")},
    "via": {"via": pl.when("relayed").then("address")},
    "service": {"proto": pl.col("proto"), "port": pl.col("port")},
    "answered": {"proto": pl.when(_ANSWERED).then("proto"), "port": pl.col("port")},
}


def gather_facts(
    view: BaseView, keys: pl.DataFrame, by_entity: Shards, by_peer: Shards, certificates: pl.DataFrame
) -> dict[str, dict[str, Any]]:
    unit = view.digests[0].unit
    tables = by_peer.fold(partial(_shard_facts, view, keys), _stacked, _shortened)
    strongest = _strongest(tables["strongest"], unit).select("finding", "place", *unit)
    hours = pl.concat(by_entity.gather(lambda held: held[SUMMARIES].join(strongest, on=unit, nulls_equal=True)))
    facts = tables["totals"].group_by("finding").agg(_TOTALS)
    for part in [*(tables[name] for name in _LISTS), _evidence(hours), _clues(hours, certificates)]:
        facts = facts.join(part, on="finding", how="left")
    lists = [*_LISTS, "evidence", "clues"]
    facts = facts.with_columns(pl.col(lists).fill_null([]), pl.col("^.*_count$").fill_null(0))
    return {row["finding"]: row for row in facts.iter_rows(named=True)}


def _stacked(one: Tables, other: Tables) -> Tables:
    return {name: pl.concat([one[name], other[name]]) for name in one}


def _shortened(tables: Tables) -> Tables:
    return tables | {name: _listed(tables[name], name) for name in _LISTS}


def _shard_facts(view: BaseView, keys: pl.DataFrame, tables: Tables) -> Tables:
    members = view.members(keys, tables).with_columns(replied=REPLIED)
    routes = view.routes(members, tables).lazy()
    lists = [
        routes.select("finding", "score", "count", **entry)
        .drop_nulls(list(entry))
        .group_by("finding", *entry)
        .agg(_STRENGTH)
        for entry in _LISTS.values()
    ]
    return dict(zip(_LISTS, pl.collect_all(lists), strict=True)) | {
        "totals": members.group_by("finding").agg(_TOTALS),
        "strongest": _strongest(members, view.digests[0].unit),
    }


def _among_best(rows: pl.DataFrame, amount: pl.Expr, most: int) -> pl.DataFrame:
    """Those that may be a finding's `most` best, by score and then amount. Addresses are slow to break ties with."""
    if len(rows) < FEWEST_TO_SIFT:
        return rows
    merit = pl.col("merit")
    rows = rows.with_columns(merit=pl.col("score").rank("dense").cast(pl.Int64) * 2**40 + amount)
    return rows.filter((merit >= merit.top_k(most).min().over("finding")).fill_null(True)).drop("merit")


def _strongest(rows: pl.DataFrame, unit: tuple[str, ...]) -> pl.DataFrame:
    order = [pl.col("score"), pl.col("count") - pl.col("failed"), pl.col("count"), *map(pl.col, unit)]
    rows = _among_best(rows.select("finding", *unit, "score", "count", "failed"), order[1], MOST_EVIDENCE)
    chosen = (
        rows.with_row_index().group_by("finding").agg(pl.col("index").top_k_by(order, MOST_EVIDENCE))["index"].explode()
    )
    top = rows[chosen.drop_nulls()].sort(order, descending=True)
    return top.with_columns(place=pl.int_range(pl.len()).over("finding"))


def _listed(parts: pl.DataFrame, name: str) -> pl.DataFrame:
    key, proto = list(_LISTS[name]), pl.col("proto").cast(pl.String)
    service = pl.when(proto.is_in(["tcp", "udp"])).then(pl.format("{}/{}", "port", proto)).otherwise(proto)
    merged = by_pieces(parts, key, lambda rows: rows.group_by("finding", *key).agg(_STRENGTH))
    merged = _among_best(merged.with_columns(total=pl.len().over("finding")), pl.col("count"), MOST_LISTED)
    merged = merged.cast({cs.categorical(): pl.String}).sort(
        "score", "count", *key, descending=[True, True, *[False] * len(key)]
    )
    top = merged.group_by("finding", maintain_order=True).head(MOST_LISTED)
    spelled = top.with_columns((service if "port" in key else pl.col(name).cast(pl.String)).alias(name))
    return spelled.group_by("finding").agg(name, pl.first("total").alias(f"{name}_count"))


def _clues(hours: pl.DataFrame, certificates: pl.DataFrame) -> pl.DataFrame:
    """A few on each topic: from connections with a warning first, and then the strongest conversation's earliest."""
    topic, text = pl.col("topic"), pl.col("text")
    signer = pl.when("self_signed").then(pl.lit(", self-signed")).otherwise(", issued by " + pl.col("issuer"))
    described = certificates.select(text="key", described=pl.col("subject") + signer.fill_null(""))
    entries = (
        hours.drop_nulls("context")
        .sort(~HAS_WARNING, "place", "bucket", "context")
        .select("finding", "context")
        .explode("context")
        .unnest("context")
        .join(described.group_by("text").max(), on="text", how="left", maintain_order="left")
        .select("finding", topic, text=pl.when(topic == "certificate").then("described").otherwise(text))
        .filter(text != "", topic != "tls_client")
        .unique(maintain_order=True)
    )
    few = entries.group_by("finding", "topic").head(MOST_CLUES_A_TOPIC).sort("topic", maintain_order=True)
    return few.group_by("finding").agg(clues=pl.struct(topic, text.str.replace_all("\n", " ", literal=True)))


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
