"""What the logs as a whole tell of the site, for any view to draw on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date

import polars as pl

from outwood.logs.entities import networks
from outwood.logs.entities.accounts import Accounts
from outwood.logs.entities.background import Background
from outwood.logs.entities.hosts import Hosts
from outwood.logs.entities.machines import Machines
from outwood.logs.entities.networks import Inside
from outwood.logs.entities.site_knowledge import SiteKnowledge
from outwood.site_settings import SiteSettings

# A host that fits several has the first.
ROLES = pl.Enum(["proxy", "resolver", "monitor", "server"])


@dataclass(frozen=True)
class Census:
    local_clients: int
    port_users: pl.DataFrame
    roles: pl.DataFrame
    """By `address`, for the hosts that have one: `role`, and whether it is known to `relay` by name."""
    resolvers: pl.Series
    spreaders: pl.DataFrame = field(default_factory=pl.DataFrame)
    """For each `destination` that uses a remote `port` of several machines: when it `began`, and how many `onward`."""

    @staticmethod
    def unknown() -> "Census":
        roles = pl.DataFrame(schema={"address": pl.String, "role": ROLES, "relay": pl.Boolean})
        return Census(0, pl.DataFrame(), roles, roles["address"])

    def with_roles(self, table: pl.DataFrame) -> pl.DataFrame:
        """Adds each source's `role` and `relay`, and how many `servers`, of any role, there are."""
        roles = self.roles.select("role", "relay", source=pl.col("address").cast(pl.Categorical))
        return table.join(roles, on="source", how="left", maintain_order="left").with_columns(
            pl.col("relay").fill_null(False),
            servers=pl.lit(len(roles), pl.UInt32),
        )


@dataclass(frozen=True)
class Network:
    """What connections tell of the site. It is small, so every shard of every view can have it."""

    inside: Inside
    census: Census
    spans: pl.DataFrame
    """When each inside `source` was first and last seen."""
    visited: pl.Series
    """The domains of the names that connections went to."""
    controllers: pl.DataFrame = field(default_factory=lambda: Background()["controllers"], kw_only=True)
    """The `address` of each domain controller, and whether it `prompts` for passwords."""
    leavers: Mapping[str, date | None] = field(default_factory=dict, kw_only=True)
    """Their last days, by account."""
    accounts: Accounts = field(default_factory=Accounts, kw_only=True)
    machines: Machines = field(default_factory=Machines, kw_only=True)
    declared: SiteSettings = field(default_factory=SiteSettings, kw_only=True)

    @property
    def knowledge(self) -> SiteKnowledge:
        return SiteKnowledge(self.declared, self.machines, self.accounts)

    @staticmethod
    def unknown(inside: Inside | None = None) -> "Network":
        spans = pl.DataFrame(schema={"source": pl.String, "host_first": pl.Int64, "host_last": pl.Int64})
        return Network(
            inside or Inside(networks.PRIVATE, pl.Series([], dtype=pl.String)), Census.unknown(), spans, spans["source"]
        )

    def with_host_facts(self, table: pl.DataFrame, entity: str) -> pl.DataFrame:
        """Adds when the `entity` was first and last seen, and for a source, its role."""
        own = {"host_first": pl.col("first").min().over(entity), "host_last": pl.col("last").max().over(entity)}
        if entity != "source":
            return table.with_columns(**own)
        known = table.join(self.spans.cast({"source": pl.Categorical}), on="source", how="left", maintain_order="left")
        return self.census.with_roles(known).with_columns(
            host_first=pl.min_horizontal("host_first", own["host_first"]),
            host_last=pl.max_horizontal("host_last", own["host_last"]),
        )


@dataclass(frozen=True)
class Site:
    network: Network
    hosts: Hosts
