"""A host's records that met one indicator or alert, with one peer."""

import polars as pl

from outwood.analysis.behaviours.feature import Feature, fact, ramp
from outwood.analysis.behaviours.grouped import View
from outwood.analysis.behaviours.history import HABITUAL, NEW
from outwood.analysis.behaviours.site import Network
from outwood.analysis.views.context import ESTABLISHED, FEW, IS_NEW, MANY, RELAYING
from outwood.analysis.views.traffic.terms import MB
from outwood.common import units
from outwood.logs.entities import world
from outwood.logs.entities.protocols import PUBLIC_RESOLVERS
from outwood.logs.events.alert import ON_MACHINE
from outwood.logs.events.match import GRAVE, MATCH, NOTABLE, REPORTED, SLIGHT

_INDICATOR, _GRAVITY = pl.col("indicator"), pl.col("gravity") / GRAVE
# What is known to be bad is no better for having many victims, or for coming back.
_LESSER = pl.col("gravity") < GRAVE
_OF_MALWARE = r"(?i)malware|trojan|\bc[n&]?c\b|\bc2\b|botnet"
_ADDRESS = r"^[\d.]+$|^[\da-f]*:[\da-f:]*$"


def by_name(rows: pl.DataFrame) -> pl.DataFrame:
    """The name that was asked for is the peer, and a resolver is only the way to it."""
    lookup = pl.col("log") == "dns"
    return rows.cast({"destination": pl.String}).with_columns(
        address=pl.coalesce("destination", "name"), destination=pl.coalesce("name", "destination"), host="name",
        relayed=lookup & pl.col("name").is_not_null(),
        proto=pl.when(lookup).then(pl.lit("dns")).when(pl.col("port").is_not_null()).then(pl.col("proto").fill_null("tcp")),
        sent=pl.col("bytes_out").fill_null(0), received=pl.col("bytes_in").fill_null(0),
    )  # fmt: skip


def _derived(rows: pl.DataFrame) -> pl.DataFrame:
    # A tunnel has countless names under one listed domain.
    under = pl.col("name").str.ends_with("." + _INDICATOR)
    rows = rows.with_columns(pl.col("gravity").cast(pl.UInt8), name=pl.when(under).then(_INDICATOR).otherwise("name"))
    return by_name(rows).with_columns(reported=pl.col("origin") == REPORTED, by_rules=pl.col("log") == ON_MACHINE)


def _among_own(table: pl.DataFrame, network: Network) -> pl.DataFrame:
    local = network.inside.among(table["source"], table["address"]).implode()
    # Only a site's own logs know a machine or a service by name alone.
    own, reached = (
        pl.col(end).is_in(local) | ~pl.col(end).cast(pl.String).str.contains(_ADDRESS) for end in ("source", "address")
    )
    # Snort at the edge sees the site's public addresses, and nearly all that it reports there is probing.
    beyond = pl.col("by_tool").is_not_null() & ~_INDICATOR.str.contains(_OF_MALWARE)
    notable = (pl.col("gravity") >= NOTABLE) | (pl.col("on_machine") & (pl.col("gravity") > SLIGHT))
    return table.with_columns(
        from_inside=own,
        inbound=~own & (reached.fill_null(True) | beyond),
        others=notable.sum().over("source", "destination") - notable,
    )


def _among_peers(table: pl.DataFrame, network: Network) -> pl.DataFrame:
    listed = table["indicator"].unique()
    names = world.of_names(listed.filter(listed.str.contains(r"^[\w.-]+\.[a-z][\w-]+$")))
    addresses = listed.filter(listed.str.contains(_ADDRESS))
    vendors = addresses.filter(world.is_vendors(addresses)) if len(addresses) else addresses
    fame = _INDICATOR.replace_strict(names["name"], names["fame"], default=0, return_dtype=pl.Float32)
    return table.with_columns(
        fame=pl.max_horizontal(fame, _INDICATOR.is_in([*vendors, *PUBLIC_RESOLVERS])),
        hosts=pl.col("source").filter("from_inside").n_unique().over("indicator"),
        newness=NEW.mean().over("indicator"),
    )


def _gravity_phrase(row: dict[str, object]) -> str:
    if not row["reported"]:
        return "it is on your list of indicators"
    return f"{row['by_tool'] or 'the sensor'} reported it" + " as known to be bad" * (row["gravity"] == GRAVE)


KNOWN_BAD = fact("known_bad", _GRAVITY, _gravity_phrase)  # type: ignore[arg-type]
CORROBORATED = Feature(
    "other_matches", pl.col("others") * _GRAVITY, 0, 2,
    lambda row: (
        f"{units.counted(row['others'], 'other high or critical rule')} fired there" if row["on_machine"]
        else f"{units.counted(row['others'], 'other indicator')} or alert{'s' * (row['others'] != 1)}"
        " met the same two hosts"
    ),
)  # fmt: skip
EVERYWHERE = fact(
    "hosts_matching",
    ramp(pl.col("hosts"), FEW, MANY) * ESTABLISHED * _LESSER,
    lambda row: f"it fires on {units.counted(row['hosts'], 'host')} here",
)
# The top million hold many bad domains, so only real fame counts.
FAMOUS = fact("popular", pl.col("fame") ** 4, "the indicator is a well-known name or address")
ROUTINE = fact("habit", HABITUAL * _LESSER, "the sensor says so day after day")
# A probe or a refused login gets a banner or a page. It takes more to show that a caller was let in.
LET_IN = pl.max_horizontal(
    ramp((pl.col("sent") + pl.col("received")) / pl.col("count"), 0.02 * MB, 0.5 * MB), "admitted"
)
PROBE = fact("probe", pl.col("inbound") * (1 - LET_IN), "the caller is outside, and got little")

MATCHES = View(
    "matches",
    ("source", "indicator", "destination"),
    (KNOWN_BAD, CORROBORATED, IS_NEW, EVERYWHERE, FAMOUS, RELAYING, ROUTINE, PROBE),
    events=MATCH,
    derive=_derived,
    totals={
        "gravity": pl.max("gravity"),
        "reported": pl.col("reported").all(),
        "by_tool": pl.min("tool"),
        "on_machine": pl.col("by_rules").any(),
        "admitted": pl.col("admitted").any(),
        "of_account": pl.col("admitted").is_not_null().any(),
        "address": pl.col("address").sort_by(pl.col("address").cast(pl.String)).first(),
    },
    among_own=_among_own,
    among_peers=_among_peers,
)
