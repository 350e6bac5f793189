"""Summaries become one row for each conversation."""

import polars as pl

from outwood.analysis.behaviours.view import SPAN
from outwood.analysis.views.traffic.summaries import CONVERSATION, TOTALS
from outwood.common.large_tables import Groups
from outwood.common.units import MICROSECONDS
from outwood.logs.entities import protocols
from outwood.logs.events.directions import AMPLIFIERS, LARGE_PACKET_BYTES

SERVICE = ("destination", "proto", "port")
INBOUND = pl.col("direction") == "inbound"
INTERNAL = pl.col("direction") == "internal"
# Where neither end is known to be local, the source is given no benefit of being far away.
OUTBOUND = pl.col("direction").is_in(["outbound", "unplaced"])
UNANSWERED = pl.col("failed") / pl.col("count")
HOUSEKEEPING_PORT = (pl.col("proto") == "udp") & pl.col("port").is_in(protocols.HOUSEKEEPING_PORTS)

FEWEST_ONE_SIDED, BLIND_FROM = 10, 0.5
# Calls from one port with longer pauses than this, in seconds, keep no flow alive.
FEWEST_PIECES, LONGEST_PAUSE = 10, 900
FEWEST_IDLE_PIECES = 3
# An hour is part of an upload when it sends this much, and this share of the heaviest.
BULK_BYTES, BULK_SHARE = 1_000_000, 0.1


def conversations(summaries: pl.DataFrame, blindness: float) -> pl.DataFrame:
    """Totals over all hours, and the rates of the busiest. The summaries hold whole sources."""
    count, active = pl.col("count"), pl.col("seconds").list.len()
    # Rates are over the time in use, so that one stray connection does not thin out a burst.
    in_use = pl.min_horizontal(
        pl.col("end") - pl.col("first"), pl.col("longest").cast(pl.Float64) * count + active * 1e6
    )
    hourly = summaries.with_columns(
        hours=pl.lit(1, pl.UInt32),
        busiest_hour=count,
        connection_rate=(count / active).cast(pl.Float32),
        packet_rate=(pl.col("packets") / (in_use / MICROSECONDS).clip(lower_bound=1)).cast(pl.Float32),
    )
    peaks = pl.col("busiest_hour", "connection_rate", "packet_rate").max()
    totals = Groups(hourly, *CONVERSATION).totals(hourly, CONVERSATION, *TOTALS, peaks, pl.sum("hours"))
    return _past_blind_spots(_rejoined(totals.lazy()).collect(engine="in-memory"), blindness)


def with_guesses_before(table: pl.DataFrame, summaries: pl.DataFrame) -> pl.DataFrame:
    """Adds about how many connections came `before_largest`, taking each hour's as evenly spread."""
    moment = pl.col("largest_at").max_by("prominence").over(CONVERSATION)
    length = (pl.col("last") - pl.col("first")).clip(lower_bound=MICROSECONDS // 1000)
    earlier = (pl.col("count") * ((moment - pl.col("first")) / length).clip(0, 1)).cast(pl.Int64)
    logins = (pl.col("proto") == "tcp") & ~pl.col("port").is_in(protocols.WEB_PORTS)
    busy = table.lazy().filter(logins, pl.col("carried") > FEWEST_PIECES).select(CONVERSATION)
    hours = summaries.lazy().join(busy, on=CONVERSATION).with_columns(before_largest=earlier)
    found = (
        table.lazy()
        .select(CONVERSATION)
        .join(
            hours.group_by(CONVERSATION).agg(pl.sum("before_largest")),
            on=CONVERSATION,
            how="left",
            maintain_order="left",
        )
    )
    return table.hstack(found.select("before_largest").collect())


def with_bulk_began(table: pl.DataFrame, summaries: pl.DataFrame) -> pl.DataFrame:
    """Adds when a conversation began to send in earnest. Small calls to the same peer may have come long before."""
    sent = pl.col("sent")
    heavy = summaries.lazy().filter(sent >= BULK_BYTES).filter(BULK_SHARE * sent.max().over(CONVERSATION) <= sent)
    start = pl.when(2 * pl.col("largest") >= sent).then("largest_at").otherwise("first")
    began = heavy.group_by(CONVERSATION).agg(bulk_began=start.min())
    found = table.lazy().select(CONVERSATION).join(began, on=CONVERSATION, how="left", maintain_order="left")
    return table.hstack(found.select("bulk_began").collect())


def _rejoined(table: pl.LazyFrame) -> pl.LazyFrame:
    """Zeek ends a UDP flow at each quiet minute. Answered pieces from one source port are one long connection."""
    count, lowest, highest = pl.col("count"), pl.col("lowest_source_port"), pl.col("highest_source_port")
    pieces = (pl.col("proto") == "udp") & (lowest == highest) & (2 * pl.col("failed") < count) & ~HOUSEKEEPING_PORT
    pieces &= (count >= FEWEST_PIECES) & (SPAN <= count * LONGEST_PAUSE)
    # So are TCP packets that were each logged alone, if they share a port or the other end takes part.
    answered = (lowest == highest) | (20 * pl.col("replies") >= pl.col("packets"))
    packets = (2 * pl.col("fragments") > count) & (count >= FEWEST_PIECES) & answered
    table = table.with_columns(
        pl.when(packets).then(1).otherwise(pl.col("busiest_hour", "connection_rate")).name.keep(),
        fragments=pl.col("fragments") * packets.fill_null(False),
        failed=pl.col("failed") * ~packets.fill_null(False),
    )
    # And so are those of one TCP socket, which Zeek ends at each five idle minutes.
    idle = (
        (pl.col("proto") == "tcp")
        & (lowest == highest)
        & (pl.col("strays") >= count - 1)
        & (count >= FEWEST_IDLE_PIECES)
    )
    pieces |= packets | (idle & (pl.col("failed") < count))
    return table.with_columns(
        strays=pl.when(pieces).then(pl.max_horizontal("strays", count - 1)).otherwise("strays"),
        longest=pl.when(pieces).then(pl.col("end") - pl.col("first")).otherwise("longest"),
    )


def _past_blind_spots(table: pl.DataFrame, blindness: float) -> pl.DataFrame:
    """Where the sensor misses the answers to TCP, one host's or most hosts', silence says nothing of the rest."""
    table = table.with_columns(blindness=pl.lit(blindness, pl.Float32))
    if not blindness and not table["one_sided"].sum():
        return table.with_columns(blind=False)
    tcp, silent = pl.col("proto") == "tcp", pl.col("replies") == 0
    unheard, sessions = Groups(table, "source").sums(
        table, unheard=pl.col("one_sided") * (pl.col("received") == 0), sessions=pl.col("carried") * tcp
    )
    own = pl.lit((unheard >= FEWEST_ONE_SIDED) & (4 * unheard >= sessions)) & ~tcp & silent
    reflected = pl.col("lowest_source_port").is_in(AMPLIFIERS) & (
        pl.col("sent") > LARGE_PACKET_BYTES * pl.col("packets")
    )
    general = (pl.col("blindness") > BLIND_FROM) & (pl.col("proto") == "udp") & ~reflected.fill_null(False)
    return table.with_columns(
        pl.col("failed") * ~(own | general),
        carried=pl.when(general).then("count").otherwise("carried"),
        replies=pl.when(own).then("packets").otherwise("replies"),
        blind=own | (general & (pl.col("failed") > 0)),
    )
