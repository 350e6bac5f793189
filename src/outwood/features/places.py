"""Which addresses are inside the network, and so which way each conversation runs."""

import ipaddress
import socket
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

PRIVATE = ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7")
# These never cross a router, so they are inside whatever the settings say.
ON_LINK = ("0.0.0.0/32", "127.0.0.0/8", "169.254.0.0/16", "255.255.255.255/32", "::/127", "fe80::/10")
MULTICAST = ("224.0.0.0/4", "ff00::/8")

DIRECTIONS = pl.Enum(["outbound", "inbound", "internal", "unplaced"])

# A sensor sees traffic because one end is local. So when most pairs of hosts have no known local
# end, a network that takes part in nearly all of those is assumed to be the sensor's own.
ASSUMED_SHARE = 0.8
FEWEST_PAIRS_TO_ASSUME = 10
# The usual size of a site's range: how to find that much of an address, and how to write the network.
SITE_PREFIXES = ((r"^(\d+\.\d+)\.", "{}.0.0/16"), (r"^([23]\w{3}:\w+:\w*):", "{}::/48"))


@dataclass(frozen=True)
class Inside:
    networks: tuple[str, ...]
    flagged: pl.Series
    """Addresses that Zeek marked as local."""
    assumed: tuple[str, ...] = ()

    def warnings(self) -> list[str]:
        return [
            f"Assumed that {each} is inside; if not, set local_networks in the --config file." for each in self.assumed
        ]

    def among(self, table: pl.DataFrame) -> pl.Series:
        """The table's sources and destinations that are inside, each once."""
        addresses = pl.concat([table["source"].unique(), table["destination"].unique()]).unique()
        networks = (*self.networks, *self.assumed, *ON_LINK, *MULTICAST)
        return addresses.filter(within(addresses, networks) | addresses.cast(pl.String).is_in(self.flagged.implode()))


def find_inside(conversations: pl.DataFrame, local_networks: Sequence[str], known: Inside | None = None) -> Inside:
    if local_networks:
        return Inside(tuple(local_networks), pl.Series([], dtype=pl.String))
    ends = [conversations.lazy().filter(f"{end}_flagged").select(address=end) for end in ("source", "destination")]
    inside = Inside(PRIVATE, pl.concat(ends).unique().collect().to_series().cast(pl.String))
    if known:
        return Inside(known.networks, pl.concat([inside.flagged, known.flagged]).unique(), known.assumed)
    pairs = conversations.lazy().filter(~pl.col("source_flagged"), ~pl.col("destination_flagged"))
    pairs_left = pairs.select("source", "destination").unique().collect()
    unplaced = pairs_left.filter(~pl.any_horizontal(pl.all().is_in(inside.among(pairs_left).implode())))
    if len(unplaced) < FEWEST_PAIRS_TO_ASSUME:
        return inside
    everyone = conversations.select("source", "destination").unique().cast(pl.String)
    assumed = (_dominant_network(unplaced.cast(pl.String), everyone, *family) for family in SITE_PREFIXES)
    return Inside(PRIVATE, inside.flagged, tuple(filter(None, assumed)))


def _dominant_network(unplaced: pl.DataFrame, everyone: pl.DataFrame, prefix: str, spelling: str) -> str | None:
    """Within one address family, the site that nearly every unplaced pair touches, if there is one."""
    sites = unplaced.select(pl.all().str.extract(prefix).str.strip_chars_end(":")).drop_nulls()
    if len(sites) < FEWEST_PAIRS_TO_ASSUME or 2 * len(sites) <= everyone["source"].str.contains(prefix).sum():
        return None
    touched = pl.concat([sites["source"], sites.filter(pl.nth(0) != pl.nth(1))["destination"]])
    counts = touched.value_counts().filter(pl.col("count") >= ASSUMED_SHARE * len(sites))
    return spelling.format(counts.item(0, 0)) if len(counts) == 1 else None


def with_directions(conversations: pl.DataFrame, inside: Inside) -> pl.DataFrame:
    """Adds `direction`, and `broadcast` for destinations from which no answer is due."""
    local = inside.among(conversations)
    groups = local.filter(within(local, MULTICAST) | local.cast(pl.String).str.ends_with(".255"))
    source, destination = (pl.col(end).is_in(local.implode()) for end in ("source", "destination"))
    code = pl.when(source & destination).then(2).when(source).then(0).when(destination).then(1).otherwise(3)
    return conversations.with_columns(
        direction=pl.lit(pl.Series(DIRECTIONS.categories, dtype=DIRECTIONS)).gather(code),
        broadcast=pl.col("destination").is_in(groups.implode()),
    )


def within(addresses: pl.Series, networks: Sequence[str]) -> pl.Series:
    """Whether each address lies in any of the networks."""
    addresses = addresses.cast(pl.String)
    parsed = [ipaddress.ip_network(network, strict=False) for network in networks]
    octets = addresses.str.split_exact(".", 3).struct.unnest().select(pl.all().cast(pl.Int64, strict=False))
    number = sum(pl.nth(i) * 256 ** (3 - i) for i in range(4))
    numbers = octets.select(number).to_series()
    result = _in_ranges(numbers, [network for network in parsed if network.version == 4])
    if len(others := numbers.is_null().arg_true()):
        sixes = addresses.gather(others)
        distinct = sixes.unique()
        wide = [int.from_bytes(socket.inet_pton(socket.AF_INET6, address)) for address in distinct]
        hits = _in_ranges(pl.Series(wide, dtype=pl.UInt128), [network for network in parsed if network.version == 6])
        result = result.scatter(others, sixes.is_in(distinct.filter(hits).implode()))
    return result


def _in_ranges(numbers: pl.Series, networks: Sequence[ipaddress.IPv4Network | ipaddress.IPv6Network]) -> pl.Series:
    result = pl.repeat(False, len(numbers), eager=True)
    for network in networks:
        low, high = (pl.lit(int(network[end]), numbers.dtype) for end in (0, -1))
        result |= numbers.is_between(low, high)
    return result
