"""How steadily a conversation recurs, from the seconds in which its connections began."""

import numpy as np
import polars as pl

from outwood.formats.times import MICROSECONDS
from outwood.views.traffic.summaries import CONVERSATION
from outwood.views.view import BUCKET_SECONDS

# Fewer gaps than this fall into step by chance.
FEWEST_GAPS = 8
# A gap is in step when within this factor of the median. That admits 83% of the gaps of a beacon
# with 50% jitter, and 28% of those between random arrivals.
IN_STEP = 1.5
# A plain timer is this exact, or misses by the second that rounding costs.
EXACT = 0.03
# Connections this close together may be one check-in: a retry, or a fetch followed by a post.
BURST_SECONDS = 10
# Gaps as short as these say only that the conversation is busy.
SHORTEST_PERIOD = 3

EPOCH_SECONDS = 2**34

COLUMNS = ("check_ins", "period", "in_step", "exact", "before_largest")


def rhythms(summaries: pl.DataFrame, conversations: pl.DataFrame) -> pl.DataFrame:
    """Adds `COLUMNS` to the conversations. They are null where there are too few connections to tell."""
    table = conversations.with_row_index("row")
    busy = (
        table.lazy()
        .filter(pl.col("count") > FEWEST_GAPS, pl.col("owner") == "conversation")
        .select(*CONVERSATION, "row")
    )
    hours = (
        summaries.lazy()
        .join(busy, on=CONVERSATION)
        .select("row", "bucket", "seconds", "count", "first", "last", "prominence", "largest_at")
        .collect()
    )
    best = steadiness(hours).lazy()
    found = (
        busy.select("row").join(best, on="row", how="left").join(_before_largest(hours.lazy()), on="row", how="left")
    )
    # Only the few new columns are joined, since copying the whole table would cost more than all the rest.
    columns = table.lazy().select("row").join(found, on="row", how="left", maintain_order="left").select(COLUMNS)
    return conversations.hstack(columns.collect())


def steadiness(hours: pl.DataFrame) -> pl.DataFrame:
    """For each `row` of these summaries that has enough gaps: `check_ins`, `period`, `in_step` and `exact`."""
    second = pl.col("bucket").cast(pl.Int64) * BUCKET_SECONDS + pl.col("seconds")
    # One sorted number for each second of each conversation is far quicker than sorting by two.
    packed = (
        hours.select("row", "bucket", "seconds")
        .explode("seconds")
        .select(pl.col("row").cast(pl.Int64) * EPOCH_SECONDS + second)
    )
    ordered = pl.Series("packed", np.sort(packed.to_series().to_numpy())).to_frame().lazy()
    seconds = ordered.select(row=(pl.col("packed") // EPOCH_SECONDS).cast(pl.UInt32), second="packed")
    bursts = seconds.filter((_gap() > BURST_SECONDS).fill_null(True))
    return (
        pl.concat([_steadiness(seconds), _steadiness(bursts).filter(pl.col("period") >= 3 * BURST_SECONDS)])
        # Of two readings that are about as steady, the one with more check-ins has more to show.
        .sort(pl.col("period") >= SHORTEST_PERIOD, pl.col("in_step").round(1), "check_ins")
        .unique("row", keep="last")
        .collect()
    )


def _gap() -> pl.Expr:
    return pl.when(pl.col("row") == pl.col("row").shift()).then(pl.col("second").diff())


def _steadiness(seconds: pl.LazyFrame) -> pl.LazyFrame:
    gap, period = pl.col("gap"), pl.col("period")
    in_step = gap.is_between(period / IN_STEP, period * IN_STEP)
    exact = (gap - period).abs() <= (period * EXACT).clip(lower_bound=1)
    # An operator may change the pace. Then the gaps still match their neighbours, if not the median.
    like_the_last = (gap >= SHORTEST_PERIOD) & (gap / gap.shift()).is_between(1 / IN_STEP, IN_STEP)
    return (
        seconds.select("row", gap=_gap())
        .with_columns(like_the_last=like_the_last.fill_null(False))
        .drop_nulls("gap")
        .with_columns(period=gap.median().over("row"))
        .group_by("row")
        .agg(
            period.first(),
            check_ins=pl.len() + 1,
            in_step=pl.max_horizontal(in_step.mean(), pl.col("like_the_last").mean()),
            exact=(in_step & exact).sum() / in_step.sum().clip(lower_bound=1),
        )
        .filter(pl.col("check_ins") > FEWEST_GAPS)
    )


def _before_largest(hours: pl.LazyFrame) -> pl.LazyFrame:
    """About how many connections came before the largest, taking each hour's as evenly spread."""
    moment = pl.col("largest_at").max_by("prominence").over("row")
    length = (pl.col("last") - pl.col("first")).clip(lower_bound=MICROSECONDS // 1000)
    earlier = (pl.col("count") * ((moment - pl.col("first")) / length).clip(0, 1)).cast(pl.Int64)
    return hours.with_columns(before_largest=earlier).group_by("row").agg(pl.col("before_largest").sum())
