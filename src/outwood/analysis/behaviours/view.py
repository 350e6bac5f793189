"""What every view is made of: a digest of events that merges exactly, a key, and features."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import polars as pl

from outwood.analysis.behaviours.feature import Feature
from outwood.analysis.behaviours.site import Site
from outwood.common.shards import ROWS, Shards, T, Tables, Whole
from outwood.common.units import MICROSECONDS
from outwood.logs.entities.background import Background
from outwood.logs.events.kind import Events
from outwood.settings import Settings

if TYPE_CHECKING:
    from outwood.analysis.behaviours.baseline import Baseline
    from outwood.analysis.behaviours.table import Behaviours

BUCKET_SECONDS = 3600
SPAN = (pl.col("last") - pl.col("first")) / MICROSECONDS
_TRIED_AT = pl.col("first").filter(pl.col("count") <= 2 * pl.col("count").median())
_EARLY, _LATE = (_TRIED_AT.quantile(share, "nearest") for share in (0.25, 0.75))
ONSET = pl.col("first").filter(pl.col("first") >= _EARLY - (_LATE - _EARLY).clip(600 * MICROSECONDS)).min()
"""When a burst of tries began. What is in daily use, and a few strays that look the same, may have come long before."""
SUMMARIES, ROUTES = "summaries", "routes"

Step = Callable[[pl.DataFrame], pl.DataFrame]


@dataclass(frozen=True)
class Digest:
    """How events shrink to summaries. However they are split or ordered, the merged result is the same.

    Every summary has `first` and `last`, the times of its earliest and latest event.
    """

    name: str
    events: Events = field(compare=False)
    summariser: Callable[["Scene"], Step] = field(compare=False)
    merge: Step = field(compare=False)
    unit: tuple[str, ...] = field(compare=False)
    """Summaries that agree on these are one behaviour's. Those that agree on the first are in one shard."""
    link: tuple[str, ...] = field(default=(), compare=False)
    linked: Step = field(default=lambda rows: rows, compare=False)
    """Gives events the `link` columns that lead to their behaviour, and `answered`, `sent` and `received`."""
    keeps_seconds: int = field(default=0, compare=False)
    """A watch keeps at least this much of their past."""


class Summaries(NamedTuple):
    """One digest's. A shard's `ROWS` hold whole entities."""

    shards: Shards
    merged: bool = False

    @staticmethod
    def whole(merged: pl.DataFrame) -> "Summaries":
        return Summaries(Whole({ROWS: merged}), merged=True)

    def reader(self, digest: Digest) -> Callable[[Tables], pl.DataFrame]:
        merge = None if self.merged else digest.merge
        # Parts that are not yet merged come from disk, and can be read again.
        return lambda tables: merge(_taken(tables)) if merge else tables[ROWS]


def _taken(tables: Tables) -> pl.DataFrame:
    rows = tables[ROWS]
    del tables[ROWS]
    return rows


@dataclass
class Scene:
    """All that views may draw on."""

    survey: Callable[["Scene"], Site]
    settings: Settings
    background: Background
    baseline: "Baseline | None" = None
    since: int = 0
    """For views that keep earlier days as history: from when, on the office's clocks, behaviours are reported."""
    leavers: Mapping[str, date | None] = field(default_factory=dict)
    summaries: dict[str, Summaries] = field(default_factory=dict)
    """By digest, for those that have any."""
    began: int = 0
    """The time of the first record."""
    may_learn: bool = True
    """A baseline may be made of it. If not, summaries are let go once they have been judged."""
    _done: dict[Any, Any] = field(default_factory=dict)

    @property
    def site(self) -> Site:
        return self.once(self.survey)

    def once(self, work: Callable[["Scene"], T]) -> T:
        """For work that several views share."""
        if work not in self._done:
            self._done[work] = work(self)
        return self._done[work]


@dataclass(frozen=True)
class BaseView:
    """One way of looking at behaviour: a row for each value of the key, with these features."""

    name: str
    key: tuple[str, ...] = field(compare=False)
    features: tuple[Feature, ...] = field(compare=False)

    dated_tables: ClassVar[tuple[str, ...]] = ()
    """Its further tables in a baseline, whose rows age by their `day`. The first counts the `events`."""

    @property
    def digests(self) -> tuple[Digest, ...]:
        raise NotImplementedError

    @property
    def past_key(self) -> tuple[str, ...]:
        """The part of the key by which its past is kept."""
        return self.key

    def behaviours(self, scene: Scene) -> "Behaviours":
        """Called only when one of its digests has summaries."""
        raise NotImplementedError

    def members(self, keys: pl.DataFrame, tables: Tables) -> pl.DataFrame:
        """One row for each unit behind these behaviours: its totals, and the other columns of `keys`."""
        return tables[ROWS].join(keys, on=self.key, nulls_equal=True)

    def routes(self, members: pl.DataFrame, tables: Tables) -> pl.DataFrame:
        """One row for each way that members went: who, to which `address`, under which `host` name, and how often."""
        unit = self.digests[0].unit
        return members.drop("count").join(tables[ROUTES], on=unit, nulls_equal=True)

    def as_before(self, behaviours: pl.DataFrame) -> pl.DataFrame:
        """With the keys that they would have in the files of an earlier format."""
        return behaviours

    def regraded(self, grades: dict[str, float]) -> dict[str, float]:
        """A verdict's, in terms of today's features."""
        return grades

    def recalled(self, baseline: "Baseline") -> Iterator[tuple[str, pl.DataFrame]]:
        """Its tables in a baseline, with their types. What `learn` could not have written raises `ValueError`."""
        return baseline.recalled(self)

    def is_in(self, baseline: "Baseline") -> bool:
        return baseline.sample(self) is not None

    @property
    def values(self) -> list[pl.Expr]:
        """All that a model needs to know of a behaviour."""
        return [each.value.cast(pl.Float32).alias(each.name) for each in self.features]
