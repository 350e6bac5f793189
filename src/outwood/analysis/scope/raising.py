"""Findings on the attacker's path rise, and come first."""

from collections.abc import Collection
from dataclasses import replace

import polars as pl

from outwood.analysis.ranking.pipeline import Ranking
from outwood.findings.record import HIGH


def raised(ranking: Ranking, ranks: Collection[int]) -> Ranking:
    """Each goes up one step, as far as high. The order gains `on_path`, `raised` and each finding's `old_rank`."""
    on_path, severity = pl.col("on_path"), pl.col("severity")
    order = ranking.order.with_columns(old_rank="rank", on_path=pl.col("rank").is_in(list(ranks)))
    order = order.with_columns(raised=on_path & (severity < HIGH))
    order = order.with_columns(severity + pl.col("raised")).sort(~on_path, -severity, "rank")
    story = pl.struct(~on_path.any().over("story_rank"), -severity.max().over("story_rank"), "story_rank")
    order = order.with_columns(
        rank=pl.int_range(1, pl.len() + 1).cast(order["rank"].dtype),
        story_rank=story.rank("dense").cast(order["story_rank"].dtype),
    )
    return replace(ranking, order=order)
