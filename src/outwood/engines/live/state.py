"""All that a watch holds of the logs: a window for each digest, and what is on its way into them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import polars as pl
import polars.selectors as cs

from outwood.analysis.behaviours.view import Scene, Summaries
from outwood.analysis.ranking.pipeline import Ranking
from outwood.common.hashing import stable_hash
from outwood.common.large_tables import slices
from outwood.common.storage.bundle import Tables
from outwood.common.threads import side_by_side
from outwood.engines.counts import own_times
from outwood.engines.duplicates import KEYS, copies, keys_of, outdone
from outwood.engines.job import Job
from outwood.engines.live.checkpoint import Clock
from outwood.engines.live.eviction import ENDS, stays, thinned
from outwood.engines.live.parsing import ParsedChunk
from outwood.engines.live.pending import PendingEvents
from outwood.engines.live.state_table import StateTable, as_text
from outwood.engines.live.window import Thinner, Window
from outwood.logs.entities.background import TABLES, Background
from outwood.logs.events.enrichment import about
from outwood.logs.events.flow import FLOW
from outwood.logs.events.kind import Events
from outwood.logs.reading.reader import Part

MOST_UNSUMMARISED = 600_000
EARLIER = "earlier-"
MOST_SEEN, MOST_CHUNKS = 500_000, 64


def _hash_of_format_2(*columns: pl.Expr) -> pl.Expr:
    if len(columns) == 1:
        return columns[0].hash()
    return pl.struct(*(each.alias(f"_{place}") for place, each in enumerate(columns))).hash()


class RecentKeys(StateTable):
    """Tells the copies in a stream of one kind of event, by the keys of its latest records."""

    def __init__(self, name: str) -> None:
        super().__init__(
            f"seen/{name}", KEYS.to_frame(), [name for name in KEYS if name not in ("machine", "second_hand")]
        )
        self.earlier = StateTable(EARLIER + self.name, KEYS.to_frame().select("identity"), ["identity"])
        """Those that a state of format 2 held, by polars' hash. They serve until newer ones fill the room."""

    def _near(self, keys: pl.DataFrame) -> pl.DataFrame:
        return self.rows.filter(pl.col("group").is_in(keys["group"].unique().implode()))

    def give_way_to(self, keys: pl.DataFrame) -> pl.Series:
        """Forgets the connections without sizes that these rows tell in full, and returns the `identity` of each.

        A host logs a connection as it begins, and so always before a sensor does.
        """
        unsized = self.rows["second_hand"] & (self.rows["size"] == 0)
        if not unsized.any():
            return keys["identity"].clear()
        lesser = outdone(pl.concat([self._near(keys), keys]))
        self.rows = self.rows.filter(~(unsized & self.rows["identity"].is_in(lesser.implode())).fill_null(False))
        return lesser

    def copies_among(self, part: Part, keys: pl.DataFrame) -> pl.Series:
        if part.still_open:
            # A connection's closed row may have been read before its open one.
            marks = keys["identity"].is_in(self.rows["identity"].implode())
        else:
            known = self._near(keys)
            marks = copies(pl.concat([known, keys]), settled=len(known)).slice(len(known))
            self.rows = pl.concat([self.rows, keys], rechunk=self.rows.n_chunks() >= MOST_CHUNKS).tail(MOST_SEEN)
        if len(self.rows) >= MOST_SEEN:
            self.earlier.rows = self.earlier.stacked()
        if len(self.earlier.rows):
            marks |= keys_of(part, 0, _hash_of_format_2)["identity"].is_in(self.earlier.rows["identity"].implode())
        return marks


class WatchState:
    def __init__(self, job: Job, seconds: int) -> None:
        self.job, self.background, self.pending = job, Background(), PendingEvents(job.catalogue.events)
        self.seen: dict[str, RecentKeys] = {}
        scene = job.scene(self.background)
        self.windows = [
            Window(digest, digest.summariser(scene)(digest.events.empty()), seconds) for digest in job.catalogue.digests
        ]

    @property
    def clocks(self) -> dict[str, Clock]:
        return {window.digest.name: window.clock for window in self.windows}

    def _tables(self) -> Iterator[StateTable]:
        yield self.pending.labels
        yield from (table for each in self.pending.queues.values() for table in (each.unlabelled, each.open))
        yield from (table for each in self.windows for table in (each.summaries, each.aside))
        yield from (table for each in self.seen.values() for table in (each, each.earlier))

    def saved(self) -> Tables:
        self._settle()
        tables = {name: self.background[name] for name in self.background.parts}
        tables |= {each.name: each.rows for each in self._tables()}
        return {name: table for name, table in tables.items() if len(table)}

    def restore(self, clocks: dict[str, Clock], tables: Tables) -> list[str]:
        """Returns the names of what was saved for views that are no longer declared."""
        self.seen = {kind: RecentKeys(kind) for name in tables if (kind := name.partition("seen/")[2])}
        for each in self._tables():
            each.restore(tables.pop(each.name, each.rows))
        for window in self.windows:
            window.clock = clocks.get(window.digest.name, window.clock)
        for name in tables.keys() & TABLES.keys():
            empty = pl.DataFrame(schema=TABLES[name].columns)
            (table := StateTable(name, empty, (), needed=empty.columns[:1])).restore(tables.pop(name))
            self.background.parts[name] = [table.rows]
        if any("/" not in name for name in tables):
            raise LookupError
        return sorted({name.partition("/")[2] for name in tables})

    def add(self, parsed: ParsedChunk) -> tuple[Counter[Events], Counter[Events]]:
        """Returns how many events were taken in, and how many were copies."""
        self.background.absorb(parsed.inventory.background)
        self.pending.fresh_labels += parsed.labels
        taken, copied, new = Counter[Events](), Counter[Events](), defaultdict(list)
        replaced = []
        for part, keys in parsed.parts:
            events = part.events
            assert events
            seen = self.seen.get(events.name) or self.seen.setdefault(events.name, RecentKeys(events.name))
            if events == FLOW and not part.still_open and len(lesser := seen.give_way_to(keys)):
                replaced.append(lesser)
            known = seen.copies_among(part, keys)
            copied[events] += 0 if part.still_open else int(known.sum())
            new[events, part.still_open].append(part.rows.filter(~known))
        # Open rows go first, so that the closed ones beside them end them.
        for events, still_open in sorted(new, key=lambda key: not key[1]):
            rows = pl.concat(new[events, still_open])
            if parts_of := events.parts_of:
                parts = rows.cast(events.empty().select(cs.categorical()).schema)
                events, rows = parts_of.whole, as_text(parts_of.assemble(parts))
            if len(rows):
                queue = self.pending.queues[events]
                (queue.add_open if still_open else queue.add)(rows)
                taken[events] += len(own_times(events, rows))
                for window in self._windows_of(events):
                    window.note(rows["ts"], still_open)
        if replaced:
            withdrawn = self.pending.queues[FLOW].withdraw(partial(_is_among, pl.concat(replaced)))
            taken[FLOW] -= len(own_times(FLOW, withdrawn))
            copied[FLOW] += len(withdrawn)
        if self.pending.fresh_rows > MOST_UNSUMMARISED:
            self._release()
        return taken, copied

    def _windows_of(self, events: Events) -> list[Window]:
        return [window for window in self.windows if window.digest.events == events]

    def _summarise(self, events: Events, rows: pl.DataFrame) -> None:
        for window in self._windows_of(events) if len(rows) else []:
            for summaries in side_by_side(window.digest.summariser(self.job.scene(self.background)), slices(rows)):
                window.add(summaries)

    def _release(self) -> None:
        for events, rows in self.pending.release():
            self._summarise(events, rows)

    def _settle(self) -> None:
        self._release()
        for window in self.windows:
            window.merge_fresh()

    def scene(self, windows: Sequence[Window]) -> Scene:
        self._settle()
        scene = self.job.scene(self.background)
        scene.may_learn = False
        scene.since = min(
            (each.reported_since for each in windows if each.is_history and each.clock.unjudged), default=0
        )
        for window in windows:
            digest, rows = window.digest, self.pending.snapshot(window.digest.events)
            if len(summaries := window.along_with(digest.summariser(scene)(rows) if len(rows) else rows)):
                scene.summaries[digest.name] = Summaries.whole(summaries)
        return scene

    def size(self, window: Window) -> int:
        """The most summaries that it would have if it were judged now."""
        return window.size + sum(map(len, self.pending.queues[window.digest.events].fresh))

    def leap(self, window: Window) -> int:
        return window.leap(self.pending.queues[window.digest.events].unlabelled.rows["ts"])

    def thinners(self, windows: Sequence[Window], scene: Scene, ranking: Ranking | None) -> list[Thinner]:
        """For each window. They hold all that `trim` needs of a judgement, which can then be let go."""
        inside = scene.site.network.inside
        return [
            partial(thinned, unit=each.digest.unit, inside=inside, found=_keys_in_findings(ranking, each))
            for each in windows
        ]

    def trim(self, windows: Sequence[Window], thinners: Sequence[Thinner]) -> bool:
        """Moves these windows on, once they are judged. Returns whether one was full."""
        leaps, full = list(map(self.leap, windows)), False
        for window in windows:
            events, now = window.digest.events, window.now
            self._summarise(events, self.pending.queues[events].take_outside(now - window.length, now + window.length))
        for window, leap, thinner in zip(windows, leaps, thinners, strict=True):
            full |= window.trim(bool(leap), thinner)
        self._thin_background()
        return full

    def _thin_background(self) -> None:
        """What explains many of the windows' rows is needed most."""
        rows = [table.rows for window in self.windows for table in (window.summaries, window.aside)]
        rows += [queue.unlabelled.rows for queue in self.pending.queues.values()]
        addresses = {end: pl.col(end) for end in ENDS}
        mentions = {
            "sightings": ("address", addresses),
            "leases": ("address", addresses),
            "certificates": ("key", {"context": about("certificate").explode()}),
        }
        for name in self.background.parts:
            table, most = self.background[name], TABLES[name].most_live
            if name in mentions and len(table) > most:
                key, ways = mentions[name]
                named = (each.select(way.alias(key)) for each in rows for column, way in ways.items() if column in each)
                counts = pl.concat(named).drop_nulls().group_by(key).len()
                need = pl.col(key).replace_strict(counts[key], counts["len"], default=0) / pl.len().over(key)
                table = table.filter(stays(table, most, [key], need))
            self.background.parts[name] = [table.tail(most)]


def _is_among(identities: pl.Series, connections: pl.DataFrame) -> pl.Series:
    return keys_of(Part(FLOW, connections), 0, stable_hash)["identity"].is_in(identities.implode())


def _keys_in_findings(ranking: Ranking | None, window: Window) -> list[pl.DataFrame]:
    """For each view of the digest, the `severity` of its findings, and what tells their summaries."""
    keys, digest = [], window.digest
    for judged in ranking.views if ranking else ():
        view, found = judged.behaviours.view, judged.found
        # A behaviour's destination may be a name, where its summaries have only the address.
        if "address" in found and "address" not in window.summaries.schema:
            found = found.with_columns(destination="address")
        key = [name for name in view.key if name in digest.unit]
        if digest in view.digests and key:
            keys.append(as_text(found.select("severity", *([name for name in key if name in ENDS] or key))))
    return keys
