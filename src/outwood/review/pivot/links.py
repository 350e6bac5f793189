"""What ties findings to hosts, names, accounts and records."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import polars as pl

from outwood.logs.events.kind import Events

if TYPE_CHECKING:
    from outwood.analysis.ranking.pipeline import Ranking

# The columns of behaviours and their routes, and those of contacts that they stand for.
MENTIONED = {"source": "source", "destination": "source", "address": "source", "host": "name", "user": "user"}


def mentions(ranking: "Ranking") -> Iterator[pl.DataFrame]:
    """A finding lists only its first few parties, so the rest come from its behaviours.

    Each table has a column of contacts, and then the `rank` of a finding that had that value at the time `ts`.
    """
    for judged, found in ranking.found_in(ranking.order):
        keys = found.select(*judged.behaviours.view.key, "rank")
        for table in (found, judged.behaviours.routes(keys)) if "points" in found else (found,):
            for column in MENTIONED.keys() & table.columns:
                values = table[column].cast(pl.String).alias(MENTIONED[column])
                yield table.group_by(values, "rank").agg(ts=pl.min("first").append(pl.max("last"))).explode("ts")


def with_ranks(ranking: "Ranking", events: Events) -> list[Callable[[pl.DataFrame], pl.DataFrame]]:
    """A step for each view, which keeps the events that are its findings' records, and adds their `rank`."""
    return [
        judged.behaviours.with_ranks(found)
        for judged, found in ranking.found_in(ranking.order)
        if any(digest.events == events for digest in judged.behaviours.view.digests)
    ]
