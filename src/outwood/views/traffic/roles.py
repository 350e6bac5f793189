"""What no one shard can know: how many hosts there are, how many use each port, and the role of each."""

from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from outwood.entities import protocols
from outwood.views.traffic.conversations import INBOUND, INTERNAL, OUTBOUND

DNS = (pl.col("proto") == "udp") & (pl.col("port") == protocols.DNS_PORT)
WEB = OUTBOUND & pl.col("port").is_in(protocols.WEB_PORTS)

# A host that fits several has the first.
ROLES = pl.Enum(["proxy", "resolver", "monitor", "server"])
FEWEST_RESOLVER_CLIENTS = 3
# Workstations serve a few neighbours too, and more of them where there are more neighbours.
SERVER_SHARE, SERVER_CLIENTS = 0.01, (5, 20)
# A server that goes to this many web servers does so for others.
PROXY_SITES = 100
MONITORED_HOSTS = 15

COUNTS = ("clients", "port_users", "served", "reach")


def count_hosts(conversations: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Over a shard of whole sources, so that the counts of shards add up."""
    everything, relayed = conversations.lazy(), pl.col("relayed")
    ordinary = everything.filter(pl.col("owner") == "conversation")
    use = pl.when(DNS).then(pl.lit("resolver")).when(relayed).then(pl.lit("proxy")).otherwise(pl.lit("server"))
    answering = ((INTERNAL | INBOUND) & (pl.col("carried") > 0)) | (INTERNAL & DNS) | relayed
    served = ordinary.filter(answering, ~pl.col("broadcast")).select("source", "address", role=use.cast(ROLES))
    polled = INTERNAL & pl.col("persistent") & (pl.col("bulky") == 0)
    reach = (
        everything.filter(WEB | polled)
        .group_by("source")
        .agg(sites=(WEB & ~relayed).sum(), polled=pl.col("destination").filter(polled).n_unique())
    )
    tables = pl.collect_all([
        ordinary.filter(~INBOUND).select(pl.col("source").n_unique()),
        ordinary.group_by("proto", "port").agg(hosts=pl.col("source").n_unique()),
        served.group_by("address", "role").agg(hosts=pl.col("source").n_unique()),
        reach.filter((pl.col("sites") >= PROXY_SITES) | (pl.col("polled") >= MONITORED_HOSTS)),
    ])  # fmt: skip
    return dict(zip(COUNTS, tables, strict=True))


@dataclass(frozen=True)
class Census:
    local_clients: int
    port_users: pl.DataFrame
    roles: pl.DataFrame
    """By `address`, for the hosts that have one: `role`, and whether it is known to `relay` by name."""
    resolvers: pl.Series

    @staticmethod
    def of(shards: Iterable[list[pl.DataFrame]]) -> "Census":
        """From each shard's `COUNTS`."""
        counted, ports, served, reach = map(pl.concat, zip(*shards, strict=True))
        clients = int(counted["source"].sum())
        role, hosts = pl.col("role"), pl.col("hosts")
        uses = served.group_by("address", "role").agg(hosts.sum())
        least = min(max(SERVER_SHARE * clients, SERVER_CLIENTS[0]), SERVER_CLIENTS[1])
        uses = uses.filter(hosts >= pl.when(role == "server").then(least).otherwise(FEWEST_RESOLVER_CLIENTS))
        callers = reach.rename({"source": "address"})
        found = {
            "proxy": callers.filter(pl.col("sites") >= PROXY_SITES).join(uses.filter(role="server"), on="address"),
            "monitor": callers.filter(pl.col("polled") >= MONITORED_HOSTS),
        }
        roles = [table.select("address", role=pl.lit(name, ROLES), relay=False) for name, table in found.items()]
        return Census(
            clients,
            ports.group_by("proto", "port").agg(port_users=hosts.sum()),
            pl.concat([uses.select("address", role, relay=role == "proxy"), *roles])
            .group_by(pl.col("address").cast(pl.String))
            .agg(role.min(), pl.any("relay")),
            uses.filter(role="resolver")["address"].cast(pl.String),
        )

    @staticmethod
    def unknown() -> "Census":
        roles = pl.DataFrame(schema={"address": pl.String, "role": ROLES, "relay": pl.Boolean})
        return Census(0, pl.DataFrame(), roles, roles["address"])

    def with_roles(self, table: pl.DataFrame) -> pl.DataFrame:
        """Adds each source's `role` and `relay`, and how many `servers`, of any role, there are."""
        roles = self.roles.select("role", "relay", source=pl.col("address").cast(pl.Categorical))
        return table.join(roles, on="source", how="left", maintain_order="left").with_columns(
            pl.col("relay").fill_null(False), servers=pl.lit(len(roles), pl.UInt32)
        )
