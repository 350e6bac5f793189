"""Sets conversations against those that a baseline remembers."""

import polars as pl

from outwood.features.conversations import INBOUND, SERVICE, SPAN
from outwood.features.summaries import CONVERSATION
from outwood.readers.zeek_columns import PROTOCOLS

PAST = pl.Schema(
    [("source", pl.String), ("destination", pl.String), ("proto", PROTOCOLS), ("port", pl.UInt16),
     ("daily_count", pl.Float64), ("daily_sent", pl.Float64)]
)  # fmt: skip
# This many times the usual is a change, not variation.
CHANGE = 5

_DAYS = (SPAN / 86_400).floor() + 1


def remembered(conversations: pl.DataFrame) -> pl.DataFrame:
    """Strangers who visit once are too many to keep, and say nothing of tomorrow."""
    kept = conversations.filter(~INBOUND | (pl.col("count") >= 10))
    return kept.select(*CONVERSATION, daily_count=pl.col("count") / _DAYS, daily_sent=pl.col("sent") / _DAYS).cast(PAST)


def with_past(conversations: pl.DataFrame, past: pl.DataFrame | None, local_clients: int) -> pl.DataFrame:
    """Adds `history`, `new_service`, and how many hosts use each service and the network, past and present."""
    present = {"clients": pl.len().over(SERVICE), "local_clients": pl.lit(local_clients)}
    if past is None:
        return conversations.with_columns(**present, history=pl.lit(None, pl.String), new_service=False)
    known = past.lazy().with_columns(pl.col("source", "destination").cast(pl.Categorical))
    new = pl.col("daily_count").is_null()
    grown = (pl.col("sent") > CHANGE * _DAYS * pl.col("daily_sent")) | (
        pl.col("count") > CHANGE * _DAYS * pl.col("daily_count")
    )
    return (
        conversations.lazy()
        .join(known, on=CONVERSATION, how="left")
        .join(known.group_by(SERVICE).agg(past_clients=pl.len()), on=SERVICE, how="left")
        .with_columns(
            clients=pl.col("past_clients").fill_null(0) + new.sum().over(SERVICE),
            local_clients=max(local_clients, past["source"].n_unique()),
            history=pl.when(new).then(pl.lit("new")).when(grown).then(pl.lit("changed")).otherwise(pl.lit("recurring")),
            new_service=pl.col("past_clients").is_null(),
        )
        .collect()
    )
