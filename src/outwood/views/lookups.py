"""The features of a client's DNS queries under one registered domain."""

import polars as pl

from outwood import units
from outwood.views.traffic.conversations import UNANSWERED
from outwood.views.feature import Feature, View
from outwood.views.traffic.summaries import CONVERSATION, IS_LOOKUP, VARIETY, VARIETY_BITS
from outwood.events.dns import FEWEST_CHARACTERS

FEWEST_CLEAR_BITS = 4

_COUNT, _CARRIED = pl.col("count"), pl.col("sent")

NO_SUCH_DOMAIN = IS_LOOKUP & (pl.col("failed") == _COUNT) & (_CARRIED < FEWEST_CHARACTERS * _COUNT)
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
    "missing_domains", pl.when(NO_SUCH_DOMAIN).then("missing_domains").otherwise(0), usual=0, large=20, compared=False,
    phrase="{value} missing domain[s] from this host, counting any that many hosts ask for (typical {typical})",
)  # fmt: skip
ASKERS = Feature(
    "hosts_using_domain", pl.col("clients"), usual=5, large=1, compared=False,
    phrase="{value} host[s] here asked for such names",
)  # fmt: skip

LOOKUPS = View(
    "lookups",
    CONVERSATION,
    (NAMES, NAME_LENGTH, CARRIED, FAILURES, MISSING_DOMAINS, ASKERS),
    fitted_on=~MISSING_DOMAINS.is_large,
)


def with_lookup_counts(conversations: pl.DataFrame, summaries: pl.DataFrame) -> pl.DataFrame:
    """Adds about how many `names` were asked for, and `missing_domains`. Both tables hold whole sources."""
    hours = summaries.lazy().filter(IS_LOOKUP).with_columns(names=_distinct(_COUNT))
    totals = hours.group_by(CONVERSATION).agg(VARIETY, pl.sum("names", "count", "failed", "sent"))
    counts = totals.select(
        *CONVERSATION, names=_distinct(pl.col("names")), missing_domains=NO_SUCH_DOMAIN.sum().over("source")
    )
    own = conversations.lazy().with_row_index("row").filter(IS_LOOKUP).select("row", *CONVERSATION)
    found = own.join(counts, on=CONVERSATION).collect()
    nothing = pl.repeat(None, len(conversations), dtype=pl.UInt32, eager=True)
    return conversations.with_columns(
        nothing.alias(name).scatter(found["row"], found[name]) for name in ("names", "missing_domains")
    )


def _distinct(most: pl.Expr) -> pl.Expr:
    """How many names set the bits of `variety`. Once nearly all are set, there may be as many as there can be."""
    clear = pl.col("variety").bitwise_count_zeros()
    estimate = (-VARIETY_BITS * (clear / VARIETY_BITS).log()).round()
    return pl.when(clear >= FEWEST_CLEAR_BITS).then(pl.min_horizontal(estimate, most)).otherwise(most).cast(pl.UInt32)
