"""What no one shard can know: how many hosts there are, and how many use each port and resolver."""

from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from outwood.features import protocols
from outwood.features.conversations import INBOUND, INTERNAL

DNS = (pl.col("proto") == "udp") & (pl.col("port") == protocols.DNS_PORT)
FEWEST_RESOLVER_CLIENTS = 3

Counts = tuple[int, pl.DataFrame, pl.DataFrame]


def count_hosts(conversations: pl.DataFrame) -> Counts:
    """Over a shard of whole sources, so that the counts of shards add up."""
    ordinary = conversations.select("source", "destination", "proto", "port", "direction", "owner").filter(
        pl.col("owner") == "conversation"
    )
    return (
        ordinary.filter(~INBOUND)["source"].n_unique(),
        ordinary.group_by("proto", "port").agg(hosts=pl.col("source").n_unique()),
        ordinary.filter(DNS & INTERNAL).group_by("destination").agg(hosts=pl.len()),
    )


@dataclass(frozen=True)
class Census:
    local_clients: int
    port_users: pl.DataFrame
    resolvers: pl.Series

    @staticmethod
    def of(shards: Iterable[Counts]) -> "Census":
        clients, ports, resolvers = zip(*shards, strict=True)
        asked = pl.concat(resolvers).group_by("destination").agg(pl.sum("hosts"))
        return Census(
            sum(clients),
            pl.concat(ports).group_by("proto", "port").agg(port_users=pl.sum("hosts")),
            asked.filter(pl.col("hosts") >= FEWEST_RESOLVER_CLIENTS)["destination"].cast(pl.String),
        )
