"""One view's behaviours, wherever an engine keeps them, and the way back from them to the records."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
import polars as pl

from outwood.analysis.behaviours import evidence, records
from outwood.analysis.behaviours.baseline import BY_DAY, MARKS, MARKS_OF, PAST, SAMPLE
from outwood.analysis.behaviours.days import days_of, past_of
from outwood.analysis.behaviours.history import NO_ALARM
from outwood.analysis.behaviours.model import merged_sample, offered_sample, thinned
from outwood.analysis.behaviours.view import BaseView, Scene, Step
from outwood.common.large_tables import is_large, lean, slices
from outwood.common.shards import Shards, T, Tables
from outwood.findings.detail import Detail
from outwood.findings.pseudonyms import Mask
from outwood.findings.record import Finding, Sensor, finding_id
from outwood.logs.events.kind import Events

Points = Callable[[pl.DataFrame], np.ndarray]
Scores = Callable[[], pl.DataFrame]
"""Gives the key and the `score` of every behaviour."""


class Kept(Protocol):
    """The events themselves."""

    def gather(self, events: Events, work: Callable[[pl.DataFrame], T]) -> Iterator[T]: ...


class Health(NamedTuple):
    warnings: dict[str, str]
    """By topic, so that a watch says each once."""
    sensor: Sensor | None = None
    unjudged: str | None = None
    """Why nothing could be judged, if that is so."""


@dataclass
class Behaviours:
    view: BaseView
    scene: Scene
    held: Shards
    """Each has a table under the view's name, with a row for each behaviour."""
    by_entity: Shards
    """Each has `SUMMARIES`, with the uids that serve as evidence."""
    by_peer: Shards
    """Each has what the view needs for `members` and `routes`."""
    memorable: pl.Expr | None = field(default_factory=lambda: pl.lit(True))
    """Which of them a baseline keeps."""
    read: Callable[[Tables], pl.DataFrame] | None = None
    """Gives the summaries in one of the scene's shards, under the keys that the behaviours have."""

    def offer(self, points: Points, faint: float, weak: float) -> tuple[pl.DataFrame, pl.DataFrame]:
        """A sample to fit on, and the behaviours that have enough points to be scored."""
        work = partial(_offer, self.view, points, faint, weak)
        return self.held.fold(work, _joined, lambda offers: (merged_sample(offers[0]), offers[1]))

    def standard(self, sample: pl.DataFrame) -> pl.DataFrame:
        """What the model is fitted on: the baseline's sample, if it has one."""
        saved = self.scene.baseline.sample(self.view) if self.scene.baseline else None
        return sample if saved is None else saved

    def routes(self, keys: pl.DataFrame, shrink: Step = lambda routes: routes) -> pl.DataFrame:
        """`shrink` makes each shard's smaller where they lie."""
        view = self.view
        return pl.concat(self.by_peer.gather(lambda tables: shrink(view.routes(view.members(keys, tables), tables))))

    def facts(self, found: pl.DataFrame) -> dict[str, dict[str, Any]]:
        keys = found.group_by(*self.view.key, "finding").agg(pl.max("score"))
        return evidence.gather_facts(
            self.view, keys, self.by_entity, self.by_peer, self.scene.background["certificates"]
        )

    def finding_id(self, identity: str, mask: Mask) -> str:
        return finding_id(mask("id", identity))

    def health(self, mask: Mask, until: int) -> Health:
        return Health({})

    def by_day(self) -> pl.DataFrame:
        key, summaries, read = self.view.past_key, self.scene.summaries[self.view.digests[0].name], self.read
        assert read
        return pl.concat(summaries.shards.gather(lambda tables: days_of(key, read(tables))))

    def remembered(self, sample: pl.DataFrame, suspects: pl.DataFrame) -> tuple[Tables, dict[str, Any]]:
        """Its tables for a baseline, and what it adds to the baseline's note. `suspects` were found to be control."""
        name, key, memorable = self.view.name, self.view.past_key, self.memorable
        tables = {SAMPLE + name: sample.drop(MARKS).cast(pl.Float32), MARKS_OF + name: sample.select(MARKS)}
        if memorable is not None:
            days = self.by_day()
            types = days.select(key).schema
            kept = pl.concat(self.held.gather(lambda held: held[name].filter(memorable).select(key))).cast(types)
            marked = suspects.cast(types).group_by(key).agg(alarm=pl.max("severity").cast(pl.Int8))
            days = days.join(kept, key, "semi", nulls_equal=True).join(marked, key, "left", nulls_equal=True)
            tables[BY_DAY + name] = days = days.with_columns(pl.col("alarm").fill_null(NO_ALARM))
            tables[PAST + name] = past_of(key, days)
        return tables, {}

    def records(self, found: pl.DataFrame, kept: Kept, mask: Mask) -> pl.DataFrame:
        """`found` holds one finding's behaviours, with its `rank`."""
        digest, links = self.view.digests[0], self._links(found)
        rows = pl.concat(kept.gather(digest.events, partial(records.own, digest, links)))
        return records.as_shown(digest.events, rows, mask)

    def with_ranks(self, found: pl.DataFrame) -> Step:
        """Keeps the events that are among these findings' records, each once for every such finding's `rank`."""
        return partial(records.own, self.view.digests[0], self._links(found))

    def details(
        self, found: pl.DataFrame, findings: Sequence[Finding], scores: Scores, kept: Kept, mask: Mask
    ) -> list[Detail]:
        digest, links = self.view.digests[0], self._links(found)
        own, usual = zip(*kept.gather(digest.events, partial(records.own_and_usual, digest, links)), strict=True)
        site = self.scene.site
        resolved = site.network.accounts.resolved(pl.concat(own)).select(own[0].columns)
        rows, minutes = records.masked(digest.events, resolved, mask), pl.concat(usual)
        machines = records.machines_in(resolved, site.hosts, mask)
        return [
            records.detail(digest.events, *(table.filter(rank=each.rank) for table in (rows, minutes, machines)))
            for each in findings
        ]

    def _links(self, found: pl.DataFrame) -> pl.DataFrame:
        digest = self.view.digests[0]
        routes = self.routes(found.select(*self.view.key, "rank"))
        return routes.select(*digest.link, "rank", peer=pl.struct(digest.unit).hash()).unique([*digest.link, "rank"])


def _offer(
    view: BaseView, points: Points, faint: float, weak: float, tables: Tables
) -> tuple[pl.DataFrame, pl.DataFrame]:
    offers, large = [], is_large(len(tables[view.name]))
    for table in slices(tables[view.name]):
        held = pl.Series(points(table))
        offers.append((offered_sample(view, table, held >= faint), lean(table.filter(held >= weak), large)))
    return _joined(*offers)


def _joined(*offers: tuple[pl.DataFrame, pl.DataFrame]) -> tuple[pl.DataFrame, pl.DataFrame]:
    samples, chosen = zip(*offers, strict=True)
    return thinned(pl.concat(samples)), pl.concat(chosen)
