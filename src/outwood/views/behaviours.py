"""One view's behaviours, wherever an engine keeps them, and the way back from them to the records."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
import polars as pl

from outwood.events.kind import Events
from outwood.findings.detail import Detail
from outwood.findings.pseudonyms import Mask
from outwood.findings.record import Finding, Sensor, finding_id
from outwood.shards import Shards, T, Tables
from outwood.views import evidence, records
from outwood.views.baseline import PAST, SAMPLE
from outwood.views.history import remembered
from outwood.views.model import Model, merged_sample, offered_sample
from outwood.views.view import BaseView, Scene

Points = Callable[[pl.DataFrame], np.ndarray]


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
    allowed: int = 0
    """How many findings the view's own use of allow rules has hidden."""

    def offer(self, points: Points, faint: float, weak: float) -> tuple[pl.DataFrame, pl.DataFrame]:
        """A sample to fit on, and the behaviours that have enough points to be scored."""
        samples, chosen = zip(*self.held.gather(partial(_offer, self.view, points, faint, weak)), strict=True)
        return merged_sample(pl.concat(samples)), pl.concat(chosen)

    def standard(self, sample: pl.DataFrame) -> pl.DataFrame:
        """What the model is fitted on: the baseline's sample, if it has one."""
        saved = self.scene.baseline.sample(self.view) if self.scene.baseline else None
        return sample if saved is None else saved

    def routes(self, keys: pl.DataFrame) -> pl.DataFrame:
        view = self.view
        return pl.concat(self.by_peer.gather(lambda tables: view.routes(view.members(keys, tables), tables)))

    def facts(self, found: pl.DataFrame) -> dict[str, dict[str, Any]]:
        return evidence.gather_facts(
            self.view, found.select(*self.view.key, "finding", "score"), self.by_entity, self.by_peer
        )

    def finding_id(self, identity: str, mask: Mask) -> str:
        return finding_id(mask("id", identity))

    def health(self, mask: Mask, until: int) -> Health:
        return Health({})

    def remembered(self, sample: pl.DataFrame) -> tuple[Tables, dict[str, Any]]:
        """Its tables for a baseline, and what it adds to the baseline's note."""
        view, memorable = self.view, self.memorable
        tables = {SAMPLE + view.name: sample.drop("chance", "entity", "peer", "shape").cast(pl.Float32)}
        if memorable is not None:
            pasts = self.held.gather(lambda held: remembered(view.key, held[view.name].filter(memorable)))
            tables[PAST + view.name] = pl.concat(pasts)
        return tables, {}

    def own_scores(self, model: Model, mask: Mask) -> pl.DataFrame | None:
        """Scores for `--scores`, where those are not for single records."""
        return None

    def records(self, found: pl.DataFrame, kept: Kept, mask: Mask) -> pl.DataFrame:
        """`found` holds one finding's behaviours, with its `rank`."""
        digest, links = self.view.digests[0], self._links(found)
        rows = pl.concat(kept.gather(digest.events, partial(records.own, digest, links)))
        return records.as_shown(digest.events, rows, mask)

    def details(
        self, found: pl.DataFrame, findings: Sequence[Finding], model: Model, kept: Kept, mask: Mask
    ) -> list[Detail]:
        digest, links = self.view.digests[0], self._links(found)
        own, usual = zip(*kept.gather(digest.events, partial(records.own_and_usual, digest, links)), strict=True)
        rows, minutes = records.masked(digest.events, pl.concat(own), mask), pl.concat(usual)
        return [
            records.detail(digest.events, each, rows.filter(rank=each.rank), minutes.filter(rank=each.rank))
            for each in findings
        ]

    def _links(self, found: pl.DataFrame) -> pl.DataFrame:
        digest = self.view.digests[0]
        routes = self.routes(found.select(*self.view.key, "rank"))
        return routes.select(*digest.link, "rank", peer=pl.struct(digest.unit).hash()).unique([*digest.link, "rank"])


def _offer(
    view: BaseView, points: Points, faint: float, weak: float, tables: Tables
) -> tuple[pl.DataFrame, pl.DataFrame]:
    table = tables[view.name]
    held = pl.Series(points(table))
    return offered_sample(view, table, held >= faint), table.filter(held >= weak)
