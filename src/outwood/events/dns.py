"""DNS queries that could carry data, or that failed, as records like connections.

Each is from the client to its registered domain, by way of the resolver, with the protocol `dns`. So it is
summarised, compared and explained as any conversation through a proxy is.
"""

import polars as pl

from outwood.formats.batches import LINE
from outwood.entities.domains import registered
from outwood.events.enrichment import context, host_name, with_text

DNS_PORT = 53
# Fewer characters than this under a domain name a host, and have no room for data.
FEWEST_CHARACTERS = 12
# Reverse lookups, names that never leave the site, and a mail server's blocklists.
NO_ONES_DOMAIN = r"\.(?:arpa|local|localdomain|internal|lan|home|corp)$|^(?:\d{1,3}\.){4}|^(?:\w\.){32}"
NEEDS = ("query", "ts", "id.orig_h", "id.resp_h")


def _length(name: pl.Expr) -> pl.Expr:
    """In bytes on the wire. Zeek writes a byte that is not text as `\\xHH`."""
    return name.str.len_bytes().cast(pl.Int64) - 3 * name.str.count_matches(r"\\x[\da-f]{2}")


def lookups(rows: pl.DataFrame) -> pl.DataFrame:
    """In a conn log's columns, with `name` and `context`. Those yet to be checked are as they came."""
    if not set(NEEDS) <= set(rows.columns):
        return pl.DataFrame()
    query, failed = pl.col("query"), pl.col("failed")
    asked = (
        with_text(rows, "query", "rcode", "rcode_name", "id.resp_p", "trans_id")
        .lazy()
        .with_row_index("row")
        .with_columns(
            failed=pl.coalesce(pl.col("rcode_name").str.to_uppercase() == "NXDOMAIN", pl.col("rcode") == "3", False)
        )
        # Zeek logs NetBIOS and multicast lookups here too.
        .filter(pl.col("id.resp_p").cast(pl.Float64, strict=False).fill_null(DNS_PORT) == DNS_PORT)
        .filter(failed | (query.str.len_bytes() > FEWEST_CHARACTERS + len("a.bc")))
        .select("row", "trans_id", failed, query=host_name(query))
        .filter(~query.str.contains(NO_ONES_DOMAIN))
        .collect()
    )
    distinct = asked.select(query.unique())
    asked = (
        asked.join(distinct.with_columns(domain=registered(distinct["query"])), on="query", maintain_order="left")
        .with_columns(carried=(_length(query) - _length(pl.col("domain")) - 1).clip(0))
        .filter(pl.col("domain").is_not_null(), failed | (pl.col("carried") >= FEWEST_CHARACTERS))
    )
    kept = [name for name in (LINE, "ts", "uid", "id.orig_h", "id.orig_p", "id.resp_h") if name in rows]
    return rows[kept][asked["row"]].hstack(
        asked.select(
            pl.lit(DNS_PORT).alias("id.resp_p"),
            proto=pl.lit("udp"),
            orig_bytes="carried",
            history="trans_id",
            conn_state=pl.when(failed).then(pl.lit("REJ")).otherwise(pl.lit("SF")),
            name=pl.col("domain") + f":{DNS_PORT}",
            context=context(query=query),
        )
    )
