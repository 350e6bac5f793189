"""A client's DNS queries under one registered domain, where they could carry data or failed."""

import polars as pl

from outwood import units
from outwood.entities.domains import registered
from outwood.entities.protocols import DNS_PORT
from outwood.events.dns import DNS
from outwood.events.enrichment import context, host_name
from outwood.views.feature import Feature
from outwood.views.grouped import View
from outwood.views.traffic.conversations import SERVICE, UNANSWERED
from outwood.views.traffic.grouping import ECHOES_A_REQUEST, SLIGHT_CONNECTIONS
from outwood.views.traffic.network import Network
from outwood.views.traffic.summaries import CONVERSATION

# Fewer characters than this under a domain name a host, and have no room for data.
FEWEST_CHARACTERS = 12
# Reverse lookups, names that never leave the site, and a mail server's blocklists.
NO_ONES_DOMAIN = r"\.(?:arpa|local|localdomain|internal|lan|home|corp)$|^(?:\d{1,3}\.){4}|^(?:\w\.){32}"
# Distinct names are counted as the bits that their hashes set in a word of this size.
VARIETY_BITS, FEWEST_CLEAR_BITS = 64, 4

_COUNT, _CARRIED, _QUERY = pl.col("count"), pl.col("sent"), pl.col("query")


def _length(name: pl.Expr) -> pl.Expr:
    """In bytes on the wire. Zeek writes a byte that is not text as `\\xHH`."""
    return name.str.len_bytes().cast(pl.Int64) - 3 * name.str.count_matches(r"\\x[\da-f]{2}")


def _by_domain(queries: pl.DataFrame) -> pl.DataFrame:
    """The domain is the destination, and the resolver the `address` by way of which it was reached."""
    failed = ~pl.col("exists")
    asked = (
        queries.lazy()
        # Zeek logs NetBIOS and multicast lookups here too.
        .filter(pl.col("port").fill_null(DNS_PORT) == DNS_PORT)
        .filter(failed | (_QUERY.str.len_bytes() > FEWEST_CHARACTERS + len("a.bc")))
        .with_columns(query=host_name(_QUERY))
        .filter(~_QUERY.str.contains(NO_ONES_DOMAIN))
        .collect()
    )
    distinct = asked.select(_QUERY.unique())
    return (
        asked.join(distinct.with_columns(host=registered(distinct["query"])), on="query", maintain_order="left")
        .with_columns(sent=(_length(_QUERY) - _length(pl.col("host")) - 1).clip(0))
        .filter(pl.col("host").is_not_null(), failed | (_CARRIED >= FEWEST_CHARACTERS))
        .with_columns(
            address="destination", destination="host", relayed=True, proto=pl.lit("dns"), port=DNS_PORT, failed=failed,
            context=context(query=_QUERY),
            variety=pl.lit(2, pl.UInt64).pow((_QUERY.hash() % VARIETY_BITS).cast(pl.UInt32)),
        )
    )  # fmt: skip


NO_SUCH_DOMAIN = (pl.col("failed") == _COUNT) & (_CARRIED < FEWEST_CHARACTERS * _COUNT)
"""Nothing under the domain was found, and the names were too short to be data."""
_LABEL = pl.col("destination").cast(pl.String).str.extract(r"^([^.]+)")
# People choose names that can be said. These have five consonants running, or digits among the letters.
LOOKS_RANDOM = _LABEL.str.contains(r"[b-df-hj-np-tv-xz]{5}|[a-z]\d+[a-z]+\d|\d[a-z]+\d+[a-z]|q[^u]\w*[jqxz]")

NAMES = Feature(
    "distinct_names", pl.col("names"), usual=1, large=100,
    phrase="about {value} distinct name[s] under the domain (typical {typical})",
)  # fmt: skip
NAME_LENGTH = Feature(
    "name_length", _CARRIED / _COUNT, usual=14, large=30, compared=False,
    phrase="{value} character[s] in each, before the domain (typical {typical})",
)  # fmt: skip
CARRIED = Feature(
    "bytes_in_names", _CARRIED, usual=100, large=20_000, compared=False,
    phrase="{value} carried in the names (typical {typical})", unit=units.size,
)  # fmt: skip
FAILURES = Feature(
    "no_such_name", UNANSWERED, usual=0, large=0.7, compared=False,
    phrase="{value} of the lookups failed (typical {typical})", unit=units.percent,
)  # fmt: skip
MISSING_DOMAINS = Feature(
    "missing_domains", pl.when(NO_SUCH_DOMAIN).then("missing").otherwise(0), usual=0, large=20, compared=False,
    phrase="{value} missing domain[s] from this host, counting any that many hosts ask for (typical {typical})",
)  # fmt: skip
ASKERS = Feature(
    "hosts_using_domain", pl.col("clients"), usual=5, large=1, compared=False,
    phrase="{value} host[s] here asked for such names",
)  # fmt: skip


def _distinct(variety: pl.Expr, most: pl.Expr) -> pl.Expr:
    """How many names set these bits. Once nearly all are set, there may be as many as there can be."""
    clear = variety.bitwise_count_zeros()
    estimate = (-VARIETY_BITS * (clear / VARIETY_BITS).log()).round()
    return pl.when(clear >= FEWEST_CLEAR_BITS).then(pl.min_horizontal(estimate, most)).otherwise(most).cast(pl.UInt32)


def _among_own(table: pl.DataFrame, network: Network) -> pl.DataFrame:
    """What outsiders ask of a server here says nothing."""
    local = network.inside.among(table["source"], table["address"]).implode()
    return table.filter(pl.col("source").is_in(local) | ~pl.col("address").is_in(local)).with_columns(
        names=_distinct(pl.col("variety"), pl.col("hourly_names")), missing=NO_SUCH_DOMAIN.sum().over("source")
    )


def _among_peers(table: pl.DataFrame, network: Network) -> pl.DataFrame:
    """What a resolver asks because its clients did is theirs already."""
    asked = table.group_by(pl.col("address").alias("source"), *SERVICE).agg(asked=_COUNT.sum())
    echo = (_COUNT <= ECHOES_A_REQUEST * pl.col("asked") + SLIGHT_CONNECTIONS).fill_null(False)
    return (
        table.join(asked, on=CONVERSATION, how="left")
        .filter(~echo)
        .with_columns(
            typical_length=(_CARRIED / _COUNT).median().over(SERVICE),
            typical_count=_COUNT.median().over(SERVICE),
            off_site=False,
        )
    )


LOOKUPS = View(
    "lookups",
    CONVERSATION,
    (NAMES, NAME_LENGTH, CARRIED, FAILURES, MISSING_DOMAINS, ASKERS),
    events=DNS,
    derive=_by_domain,
    totals={
        "variety": pl.col("variety").bitwise_or(),
        "hourly_names": _distinct(pl.col("variety"), _COUNT).sum(),
        "address": pl.col("address").sort_by("count", pl.col("address").cast(pl.String)).last(),
    },
    among_own=_among_own,
    among_peers=_among_peers,
    fitted_on=~MISSING_DOMAINS.is_large,
)
