"""The ports that answered a scan, but whose conversations are not the scan's.

A port that sent a banner, or that the source then used, is judged as a conversation. It was still found open.
"""

from collections.abc import Iterator

import polars as pl

from outwood.analysis.behaviours.evidence import MOST_LISTED, REPLIED
from outwood.analysis.behaviours.view import BUCKET_SECONDS
from outwood.analysis.views.traffic.summaries import CONVERSATION
from outwood.common.large_tables import at_rows
from outwood.common.units import MICROSECONDS
from outwood.findings.record import Clue

# A connection is one of a scan's tries if it is this near to another: in seconds, or in the scan's usual pauses.
NEAR_SECONDS, NEAR_PAUSES = 10, 2

_SCAN = ["source", "proto"]
_HOST, _PORT = [*_SCAN, "destination"], [*_SCAN, "port"]
_IS_PROBE, _SECOND, _REACH = pl.col("owner").is_in(["scanner", "target"]), pl.col("second"), pl.col("reach")


def with_open_ports(table: pl.DataFrame, summaries: pl.DataFrame) -> pl.DataFrame:
    """Adds `found_open`: its source was answered there in the midst of a scan of that host. Both hold whole sources."""
    rows = table.lazy().with_row_index("row").filter(pl.col("pair_size") > 1, pl.col("proto").is_in(["tcp", "udp"]))
    probes = rows.filter("wide", _IS_PROBE).select(*CONVERSATION, second=pl.col("first") // MICROSECONDS).collect()
    used = rows.filter(~_IS_PROBE, REPLIED).select("row", *CONVERSATION).join(probes.lazy(), on=_HOST, how="semi")
    if probes.is_empty() or (candidates := used.collect()).is_empty():
        return table.with_columns(found_open=False)
    tries = _in_step(probes.join(candidates, on=_SCAN, how="semi")).lazy()
    found = (
        summaries.lazy()
        .select(*CONVERSATION, "bucket", "seconds", "failed", "strays", "count")
        .join(candidates.lazy(), on=CONVERSATION)
        .filter(REPLIED)
        .explode("seconds")
        .select("row", *CONVERSATION, second=pl.col("bucket").cast(pl.Int64) * BUCKET_SECONDS + pl.col("seconds"))
        .sort("second")
        .join_asof(tries, on="second", by=_HOST, strategy="nearest", coalesce=False, check_sortedness=False)
        .filter((_SECOND - pl.col("second_right")).abs() <= _REACH)
        .unique("row")
        .join(tries.select(*_PORT, tried=True).unique(), on=_PORT, how="left")
        # A scan tries the same ports on each host. One that it tried nowhere else is the source's ordinary work.
        .filter(pl.col("tried") | (2 * pl.sum("on_host").over(_PORT) >= pl.col("in_all")))
        .select("row", found_open=True)
    )
    return table.hstack(at_rows(table, found.collect()).fill_null(False))


def _in_step(probes: pl.DataFrame) -> pl.DataFrame:
    """In time order, each with its scan's `reach`. A lone failure at another time dates no scan."""
    pause = pl.col("pause")
    return (
        probes.sort("second")
        .with_columns(pause=_SECOND.diff().over(_SCAN))
        .with_columns(reach=(NEAR_PAUSES * pause.median().over(_SCAN)).clip(NEAR_SECONDS))
        .filter(pl.min_horizontal(pause, pause.shift(-1).over(_SCAN)) <= _REACH)
        .with_columns(on_host=pl.len().over(_HOST), in_all=pl.len().over(_SCAN))
    )


def with_ports_apart(probers: pl.DataFrame, conversations: pl.LazyFrame, key: tuple[str, ...]) -> pl.DataFrame:
    """Adds the `ports_apart` that each scanner found open, or that were found open on each target."""
    ports = pl.struct("port", pl.col("proto", "destination").cast(pl.String)).unique().sort()
    found = conversations.filter("found_open").group_by(key).agg(ports_apart=ports)
    return probers.join(found.collect(), on=key, how="left", maintain_order="left")


def _hosts_by_port(behaviours: pl.DataFrame) -> dict[str, list[str]]:
    ports = behaviours["ports_apart"].explode().drop_nulls().struct.unnest().unique().sort(pl.all())
    hosts = ports.group_by(pl.format("{}/{}", "port", "proto"), maintain_order=True).agg("destination")
    return dict(hosts.head(MOST_LISTED).iter_rows())


def answered(behaviours: pl.DataFrame) -> list[str]:
    return list(_hosts_by_port(behaviours))


def clues(behaviours: pl.DataFrame) -> Iterator[Clue]:
    places = [
        f"{port} on {hosts[0] if len(hosts) == 1 else f'{len(hosts):,} hosts'}"
        for port, hosts in _hosts_by_port(behaviours).items()
    ]
    if places:
        yield Clue("answered", f"{', '.join(places)}, in connections that are not among this finding's records")
