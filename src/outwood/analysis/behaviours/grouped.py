"""A view that is declared, not programmed: events grouped by a key, and features that add them up.

Its summary follows from the fields that it reads. Amounts (signed integers and floats) are summed, 64-bit masks are
joined bit by bit, and every other field is kept, with a `count` of the events that had each value.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial

import polars as pl

from outwood.analysis.behaviours.evidence import EVIDENCE, TOTALS
from outwood.analysis.behaviours.feature import Feature
from outwood.analysis.behaviours.history import HISTORIES, with_clients, with_history, with_novelty
from outwood.analysis.behaviours.merging import merged
from outwood.analysis.behaviours.rhythm import FEWEST_EVENTS, with_rhythms
from outwood.analysis.behaviours.site import Network
from outwood.analysis.behaviours.table import Behaviours
from outwood.analysis.behaviours.view import BUCKET_SECONDS, ROUTES, SUMMARIES, BaseView, Digest, Scene
from outwood.common.hashing import tie_breaker
from outwood.common.large_tables import FEW_ROWS, by_pieces, has_twin, lean
from outwood.common.shards import ROWS, Shards, Tables
from outwood.common.units import MICROSECONDS
from outwood.errors import InputError
from outwood.logs.entities.accounts import Accounts
from outwood.logs.events.enrichment import CONTEXT
from outwood.logs.events.flow import FLOW
from outwood.logs.events.kind import Events
from outwood.logs.events.outcomes import FAILED, VOLUMES

Context = Callable[[pl.DataFrame, Network], pl.DataFrame]

# Findings list these, so they are kept wherever events have them.
_ROUTE = {
    "source": pl.Categorical, "destination": pl.Categorical, "address": pl.Categorical, "host": pl.String,
    "relayed": pl.Boolean, "proto": pl.String, "port": pl.UInt16, "user": pl.String, "realm": pl.String,
}  # fmt: skip
_AMOUNTS = ("failed", "sent", "received")
_TOTALS = {name: pl.sum(name) for name in ("count", *_AMOUNTS)} | {
    "first": pl.min("first"), "last": pl.max("last"), "end": pl.max("last"), "hours": pl.n_unique("bucket"),
}  # fmt: skip
_OWN = ("count", "first", "last", "bucket", "obscurity", *EVIDENCE)


BUSIEST_AT = pl.col("first").sort_by("count", "first").last()
"""About when a behaviour's busiest hour began. A burst is dated so, and not by the ordinary work before it."""


def share(condition: pl.Expr) -> pl.Expr:
    """Of a behaviour's events."""
    return how_many(condition) / pl.col("count").sum()


def how_many(condition: pl.Expr) -> pl.Expr:
    return (condition * pl.col("count")).sum()


def commonest(name: str) -> pl.Expr:
    """Its value in the summary that has most events. Ties go by the text, which is the same on every machine."""
    return pl.col(name).sort_by(pl.col(name).is_not_null(), "count", pl.col(name).cast(pl.String)).last()


@dataclass(frozen=True)
class View(BaseView):
    """A feature is an aggregate over a behaviour's summaries, or else an expression over the behaviour's row."""

    events: Events = field(compare=False, kw_only=True)
    where: pl.Expr | bool = field(default=True, compare=False, kw_only=True)
    derive: Callable[[pl.DataFrame], pl.DataFrame] = field(default=lambda rows: rows, compare=False, kw_only=True)
    """Adds fields to the events, or leaves some out, before `where` does."""
    totals: Mapping[str, pl.Expr] = field(default_factory=dict, compare=False, kw_only=True)
    """Further aggregates, for features or titles to read."""
    timed: bool = field(default=False, compare=False, kw_only=True)
    """It keeps the seconds of its events, and its behaviours have the columns of a rhythm."""
    novel: tuple[str, ...] = field(default=(), compare=False, kw_only=True)
    """For each of these fields of the key, its behaviours have a column such as `new_port`."""
    usual_by: tuple[str, ...] = field(default=(), compare=False, kw_only=True)
    """The start of the key, where each behaviour is a single act, and only acts of its sort can be a habit."""
    shared: Mapping[str, tuple[str, ...]] = field(default_factory=dict, compare=False, kw_only=True)
    """Columns to add, each with some fields of the key, its second among them: how many hosts or accounts have those
    values, in the logs or the baseline. `entities` is then how many there are in all."""
    among_own: Context = field(default=lambda table, network: table, compare=False, kw_only=True)
    """Sees at once all the behaviours that share the key's first field."""
    among_peers: Context = field(default=lambda table, network: table, compare=False, kw_only=True)
    """Sees at once all those that share the rest."""

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def past_key(self) -> tuple[str, ...]:
        return self.usual_by or self.key

    @cached_property
    def digests(self) -> tuple[Digest, ...]:
        # An event has an account's name as its log spelled it, which need not be its behaviour's `user`.
        link = (*("login" if name == "user" else name for name in self.key), *["realm"] * ("user" in self.key))
        return (
            Digest(self.name, self.events, lambda scene: self._summarise, self._merge, self.key, link, self._linked),
        )

    def behaviours(self, scene: Scene) -> Behaviours:
        summaries, network = scene.summaries[self.name], scene.site.network
        past = self.past(scene)
        read = partial(_resolved, network.accounts, summaries.reader(self.digests[0]))
        first = partial(self._by_entity, read, network, past)
        by_entity, moved = summaries.shards.regroup(first, self._peer[0], (ROWS, ROUTES))
        entities = self._entities(by_entity, past) if self.shared else 0
        by_peer = moved.map(partial(self._by_peer, network, past, entities=entities))
        return Behaviours(self, scene, by_peer, by_entity, by_peer, read=read)

    def _entities(self, by_entity: Shards, past: pl.DataFrame | None) -> int:
        names = pl.col(self.key[0]).unique().cast(pl.String)
        present = by_entity.gather(lambda tables: tables[SUMMARIES].select(names))
        return pl.concat([*present, *([] if past is None else [past.select(names)])]).n_unique()

    def _with_shared(self, table: pl.DataFrame, past: pl.DataFrame | None, entities: int) -> pl.DataFrame:
        keys = table.select(self.key)
        keys = keys if past is None else pl.concat([keys, past.select(self.key).cast(keys.schema)])
        counts = keys.select(**{name: pl.col(self.key[0]).n_unique().over(by) for name, by in self.shared.items()})
        return table.hstack(counts.head(len(table))).with_columns(entities=entities)

    def past(self, scene: Scene) -> pl.DataFrame | None:
        return scene.baseline.past(self) if scene.baseline else None

    def empty(self) -> pl.DataFrame:
        """Its behaviours' columns, which is all that a detection may read."""
        try:
            nothing = Network.unknown()
            summaries = nothing.accounts.resolved(self._summarise(self.events.empty()))
            tables = self._by_entity(lambda tables: summaries, nothing, None, {})
            return self._by_peer(nothing, None, tables)[self.name]
        except pl.exceptions.PolarsError as error:
            fields = ", ".join(self.events.empty().columns)
            raise InputError(
                f"The view {self.name} is not valid: {str(error).splitlines()[0]}. Its events have {fields}."
            ) from None

    @property
    def _peer(self) -> tuple[str, ...]:
        return self.past_key[1:] or self.key

    def _derived(self, events: pl.DataFrame) -> pl.DataFrame:
        events = events.with_columns(failed=FAILED, **VOLUMES) if self.events == FLOW else events
        rows = self.derive(events).filter(self.where, pl.col(self.key[0]).is_not_null())
        usual = {"address": pl.col("destination") if "destination" in rows else pl.lit(None), "relayed": pl.lit(False)}
        return rows.with_columns(
            *(
                (pl.col(n) if n in rows else usual.get(n, pl.lit(None))).cast(kind).alias(n)
                for n, kind in _ROUTE.items()
            ),
            *((pl.col(name) if name in rows else pl.lit(0)).cast(pl.Int64).alias(name) for name in _AMOUNTS),
            context=pl.col("context") if "context" in rows else pl.lit(None, CONTEXT),
        )

    def _linked(self, events: pl.DataFrame) -> pl.DataFrame:
        return self._derived(events).with_columns(answered=pl.col("failed").fill_null(0) == 0, login="user")

    @cached_property
    def _read(self) -> list[str]:
        fields = self._derived(self.events.empty()).columns
        roots = [
            name
            for each in (*self.totals.values(), *(f.value for f in self.features))
            for name in each.meta.root_names()
        ]
        named = dict.fromkeys([*self.key, *_ROUTE, *_AMOUNTS, *(name for name in roots if name in fields)])
        return [name for name in named if name not in _OWN]

    def _summarise(self, events: pl.DataFrame) -> pl.DataFrame:
        chance = tie_breaker(pl.col("uid"), pl.col("ts"), 48)
        second = (pl.col("ts") // MICROSECONDS % BUCKET_SECONDS).cast(pl.UInt16)
        alone = self._derived(events).select(
            *self._read, "context",
            bucket=(pl.col("ts") // (BUCKET_SECONDS * MICROSECONDS)).cast(pl.Int32), count=pl.lit(1, pl.UInt32),
            first="ts", last="ts", prominence=chance, obscurity=chance, largest_uid="uid", smallest_uid="uid",
            **({"seconds": pl.concat_list(second)} if self.timed else {}),
        )  # fmt: skip
        return self._merge(alone)

    def _merge(self, parts: pl.DataFrame) -> pl.DataFrame:
        added = {name: parts.schema[name] for name in self._read if name not in self.key}
        amounts = [name for name, kind in added.items() if kind in (pl.Int64, pl.Float64)]
        masks = [name for name, kind in added.items() if kind == pl.UInt64]
        key = [*(name for name in self._read if name not in (*amounts, *masks)), "bucket"]
        totals = [pl.sum("count", *amounts), pl.col(masks).bitwise_or(), pl.min("first"), pl.max("last")]
        totals += [pl.col("seconds").explode().unique()] * self.timed
        if len(parts) <= FEW_ROWS:
            return merged(parts, key, totals)
        # Many rows have no twin, and grouping them would be wasted work.
        twinned = has_twin(parts.select(key).hash_rows())
        alone = parts.filter(~twinned).with_columns(pl.col(amounts).fill_null(0))
        return pl.concat([alone, by_pieces(parts.filter(twinned), self.key, lambda rows: merged(rows, key, totals))])

    def _is_aggregate(self, feature: Feature, summaries: pl.DataFrame) -> bool:
        if not set(feature.value.meta.root_names()) <= set(summaries.columns):
            return False
        grouped = summaries.lazy().group_by(self.key).agg(feature.value.alias("_value"))
        return grouped.collect_schema()["_value"] != pl.List

    def _by_entity(
        self, read: Callable[[Tables], pl.DataFrame], network: Network, past: pl.DataFrame | None, tables: Tables
    ) -> Tables:
        summaries, entity = read(tables), self.key[0]
        aggregates = {each.name: each.value for each in self.features if self._is_aggregate(each, summaries)}
        totals = {**_TOTALS, **self.totals, **aggregates}
        table = by_pieces(summaries, self.key, lambda rows: rows.group_by(self.key).agg(**totals))
        table = network.with_host_facts(table.with_columns(strays=0), entity)
        if self.timed:
            table = with_rhythms(table, summaries, self.key, pl.col("count") >= FEWEST_EVENTS)
        table = with_novelty(self._with_history(table, summaries, network, past), entity, self.novel, past)
        if entity == "user":
            table = table.with_columns(domain=network.accounts.domain_of(pl.col("user")))
        route, evidence = dict.fromkeys([*self.key, *_ROUTE, "login"]), summaries.select(*self.key, *EVIDENCE)
        summaries = summaries.select(*route, "count")
        table = lean(self.among_own(lean(table), network))
        return {
            ROWS: table.with_columns(pl.col(name).cast(pl.Float32) for name in aggregates),
            ROUTES: by_pieces(summaries, self.key, lambda rows: rows.group_by(*route).agg(pl.sum("count"))),
            SUMMARIES: evidence,
        }

    def _with_history(
        self, table: pl.DataFrame, summaries: pl.DataFrame, network: Network, past: pl.DataFrame | None
    ) -> pl.DataFrame:
        key = self.past_key
        hours = summaries.lazy().select(*key, "bucket", "count", "sent")
        if not self.usual_by:
            return with_history(table, hours, key, past)
        sorts = network.with_host_facts(summaries.group_by(key).agg(**_TOTALS), key[0])
        judged = with_history(sorts, hours, key, past).drop(name for name in sorts.columns if name not in key)
        return table.join(judged, on=key, nulls_equal=True)

    def _by_peer(self, network: Network, past: pl.DataFrame | None, tables: Tables, entities: int = 0) -> Tables:
        table, hosts = tables[ROWS], network.census.local_clients
        table = self._with_shared(table, past, entities) if self.shared else table
        if self.usual_by:
            sorts = with_clients(table.select(*self.usual_by, "history").unique(), self._peer, past, hosts)
            # That an act's sort recurs does not say whether the act does.
            table = table.join(sorts.drop("history"), on=self.usual_by, nulls_equal=True)
            table = table.with_columns(history=pl.lit(None, HISTORIES))
        else:
            table = with_clients(table, self._peer, past, hosts)
        table = self.among_peers(table, network)
        for feature in self.features:
            if feature.name not in table:
                table = table.with_columns(feature.value.cast(pl.Float32).alias(feature.name))
        return {self.name: table, ROWS: table.select(*self.key, *TOTALS), ROUTES: tables[ROUTES]}


def _resolved(accounts: Accounts, read: Callable[[Tables], pl.DataFrame], tables: Tables) -> pl.DataFrame:
    return accounts.resolved(read(tables))
