"""Whom a subject dealt with, and which of those are new or rare."""

from collections.abc import Callable
from typing import Any, NamedTuple

import polars as pl

from outwood.findings.profile import Peer, PeerGroup
from outwood.logs.entities.machines import Machines
from outwood.logs.entities.spellings import ADDRESS_LIKE

MOST_PEERS, MOST_SERVICES = 15, 3
# Among fewer hosts and accounts, every peer would be rare.
FEWEST_ACTORS = 5

# People's activity is the account's doing. Elsewhere a host and the account on it must not count as two.
ACTOR = pl.when("at_machine").then("user").otherwise(pl.coalesce("source", "user"))
_ACTS, _IS_REACHED = pl.col("is_source") | pl.col("is_user"), pl.col("is_destination") | pl.col("is_name")


class Relation(NamedTuple):
    title: str
    rows: pl.Expr
    """Of the subject's contacts, which say in `is_source` and the like where it stands."""
    peer: pl.Expr
    is_account: bool = False
    may_be_rare: bool = False


PLACE = pl.coalesce("name", "destination")
RELATIONS = (
    Relation("Reached", _ACTS & ~pl.col("lookup"), PLACE, may_be_rare=True),
    Relation("Looked up", _ACTS & pl.col("lookup"), pl.col("name"), may_be_rare=True),
    Relation("Reached by", _IS_REACHED & ~(pl.col("lookup") & pl.col("is_name")), pl.col("source")),
    Relation("Looked up by", pl.col("is_name") & pl.col("lookup"), pl.col("source")),
    Relation("Served from", pl.col("is_name") & ~pl.col("lookup"), pl.col("destination")),
    Relation("Worked from", pl.col("is_user"), pl.col("source")),
    Relation("From", pl.col("is_text"), pl.col("source")),
    Relation("To", pl.col("is_text"), PLACE, may_be_rare=True),
    Relation("Accounts", ~pl.col("is_user"), pl.col("user"), is_account=True),
)


def rare_places(contacts: pl.DataFrame) -> pl.Series:
    """Those that only one host or account dealt with."""
    # A resolver only passes its clients' questions on.
    resolvers = contacts.lazy().filter("lookup").select("destination").unique().collect()["destination"]
    relayed = pl.col("lookup") & pl.col("source").is_in(resolvers.implode())
    pairs = contacts.lazy().filter(~relayed).select(actor=ACTOR, peer=PLACE).drop_nulls().unique().collect()
    alone = pairs.group_by("peer").len().filter(len=1)["peer"]
    return alone if pairs["actor"].n_unique() >= FEWEST_ACTORS else alone.clear()


def peers_of(
    relation: Relation,
    own: pl.DataFrame,
    rare: pl.Series,
    machines: Machines,
    new_since: int | None,
    shown: Callable[[str, bool, int], tuple[str, str | None]],
    moment: Callable[[int], str],
) -> PeerGroup:
    """`shown` gives a peer as it may be printed, with its name at a time."""
    rows = own.lazy().filter(relation.rows).with_columns(peer=relation.peer).drop_nulls("peer")
    rows = rows.with_columns(rare=pl.col("peer").is_in(rare.implode()) if relation.may_be_rare else False)
    rows = rows if relation.is_account else _by_address(rows, machines)
    peers = (
        rows.group_by("peer")
        .agg(pl.sum("sent", "received"), pl.all("rare"), records=pl.len(), first=pl.min("ts"), last=pl.max("ts"))
        .with_columns(new=pl.col("first") > new_since if new_since else pl.lit(False))
        .collect()
    )
    if peers.is_empty():
        return PeerGroup(title=relation.title, count=0, busiest=[], unusual=[])
    busiest = _busiest(peers)
    unusual = _busiest(peers.filter(pl.col("new") | pl.col("rare")).join(busiest, on="peer", how="anti"))
    services = _services(rows.filter(pl.col("peer").is_in(pl.concat([busiest, unusual])["peer"].implode())))

    def described(row: dict[str, Any]) -> Peer:
        party, name = shown(row["peer"], relation.is_account, row["last"])
        return Peer(
            party=party,
            name=name,
            services=services.get(row["peer"], []),
            first_seen=moment(row["first"]),
            last_seen=moment(row["last"]),
            **{each: row[each] for each in ("records", "sent", "received", "new", "rare")},
        )

    return PeerGroup(
        title=relation.title,
        count=len(peers),
        busiest=list(map(described, busiest.iter_rows(named=True))),
        unusual=list(map(described, unusual.iter_rows(named=True))),
    )


def _by_address(rows: pl.LazyFrame, machines: Machines) -> pl.LazyFrame:
    """A machine that one log names and another gives by address is one peer. A name that was asked for stays."""
    peers = rows.select(pl.col("peer").unique()).collect()["peer"].cast(pl.String)
    is_address = peers.str.contains(ADDRESS_LIKE)
    if is_address.all() or not is_address.any():
        return rows
    by_name = pl.col("peer").is_in(peers.filter(~is_address).implode()) & pl.col("peer").ne_missing(pl.col("name"))
    named = rows.filter(by_name).collect()
    held = machines.at(named["peer"], named["ts"])["address"]
    one = held.zip_with(held.is_in(peers.implode()), named["peer"].cast(pl.String)).cast(pl.Categorical)
    return pl.concat([rows.filter(~by_name), named.with_columns(peer=one).lazy()])


def _busiest(peers: pl.DataFrame) -> pl.DataFrame:
    # Ties go by time, since the order of the real names would give stand-ins away.
    by = ["records", "sent", "first", "last"]
    return peers.top_k(MOST_PEERS, by=by).sort(by, descending=True)


def _services(rows: pl.LazyFrame) -> dict[str, list[str]]:
    """Each peer's busiest ports, and how many more there are."""
    port = pl.col("port").cast(pl.String)
    service = pl.when("icmp").then(pl.lit("icmp")).when("udp").then(port + "/udp").otherwise(port)
    ports = (
        rows.drop_nulls("port")
        .group_by("peer", "port", "udp", "icmp")
        .len()
        .sort("len", "port", descending=[True, False])
        .group_by("peer")
        .agg(service.unique(maintain_order=True).alias("all"))
        .select("peer", pl.col("all").list.head(MOST_SERVICES), more=pl.col("all").list.len().cast(int) - MOST_SERVICES)
    )
    return {peer: some + [f"and {more:,} more"] * (more > 0) for peer, some, more in ports.collect().iter_rows()}
