"""What a pivot needs of a hunt, as `convert` saved it. A question then reads only the events it may concern."""

import ipaddress
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import polars as pl
import polars.selectors as cs

from outwood.analysis.behaviours.site import Network, Site
from outwood.analysis.behaviours.view import Scene
from outwood.findings.fields import finding_from
from outwood.findings.pseudonyms import Mask
from outwood.findings.record import Finding, Summary
from outwood.logs.entities.accounts import Accounts
from outwood.logs.entities.background import TABLES, Background
from outwood.logs.entities.hosts import Hosts
from outwood.logs.entities.networks import Inside
from outwood.logs.entities.spellings import account_parts, machine_parts
from outwood.logs.events.declared import declared_events
from outwood.logs.events.enrichment import VALUE
from outwood.logs.events.kind import Events
from outwood.logs.reading import converted_folder as layout
from outwood.logs.reading.converted_folder import Folder
from outwood.logs.reading.converted_tables import as_events, completed
from outwood.settings import Settings, is_network

T = TypeVar("T")
MENTIONS = pl.Schema({"column": pl.String, "value": pl.String, "rank": pl.Int64, "ts": pl.Int64})
RECORDS = pl.Schema({"kind": pl.String, "ts": pl.Int64, "record": pl.String, "rank": pl.Int64})
# The fields in which a machine or an account may go by another of its spellings.
SPELLED = (
    "source",
    "destination",
    "name",
    "user",
    "workstation",
    "pc",
    "machine",
    "query",
    "host",
    "server_name",
    "url",
)


class Note(msgspec.Struct, kw_only=True):
    """All of a saved hunt that is no table."""

    summary: Summary
    kinds: list[str]
    """Those that a pivot has, with the `judged` first."""
    judged: int
    inside: dict[str, Any]
    sids: dict[str, str]


def record_key(rows: pl.DataFrame) -> str:
    """With its time, this tells a record. People's activity belongs to findings by the account's day."""
    return "uid" if "uid" in rows else "user"


@dataclass
class SavedHunt:
    folder: Folder
    settings: Settings
    mask: Mask = field(default_factory=Mask)
    _rows: dict[Events, pl.DataFrame] = field(default_factory=dict)
    _mentions: pl.DataFrame = field(default_factory=MENTIONS.to_frame)
    """Both hold only what was chosen."""

    def table(self, name: str) -> pl.DataFrame:
        return self._scan(layout.HUNT + name).collect()

    def _scan(self, table: str) -> pl.LazyFrame:
        return pl.scan_parquet(self.folder.parts(table), glob=False)

    @cached_property
    def note(self) -> Note:
        return msgspec.convert(json.loads(self.table("note").item()), Note)

    @property
    def summary(self) -> Summary:
        return self.note.summary

    @cached_property
    def findings(self) -> list[Finding]:
        return [finding_from(json.loads(each)) for each in self.table("findings")["finding"]]

    def drafts(self, findings: list[Finding]) -> dict[str, Any]:
        """What `mark` and `allow` need, by id."""
        own = self.table("findings").filter(pl.col("id").is_in([each.id for each in findings]))
        return {name: json.loads(draft) for name, draft in own.select("id", "draft").rows()}

    @property
    def kinds(self) -> list[Events]:
        return [declared_events()[name] for name in self.note.kinds]

    @cached_property
    def scene(self) -> Scene:
        held = (name for name in TABLES if self.folder.parts(layout.BACKGROUND + name))
        background = Background(
            {name: [completed(self._scan(layout.BACKGROUND + name), TABLES[name].columns).collect()] for name in held}
        )
        inside = Inside(**self.note.inside, flagged=self.table("flagged").to_series())
        hosts = Hosts(background, self.table("roles"), inside)
        accounts = Accounts(self.table("accounts"), self.note.sids)
        network = replace(
            Network.unknown(inside), accounts=accounts, machines=hosts.machines, declared=self.settings.site
        )
        site = Site(network, hosts)
        return Scene(lambda _: site, self.settings, background)

    @property
    def span(self) -> tuple[int, int]:
        return self.table("spans").select(pl.min("first"), pl.max("last")).row(0)

    def mentions(self) -> Iterator[pl.DataFrame]:
        for (column,), rows in self._mentions.partition_by("column", as_dict=True).items():
            yield rows.select(pl.col("value").alias(column), "rank", "ts")

    def ranks_holding(self, events: Events, rows: pl.DataFrame) -> pl.Series:
        own = rows.lazy().select("ts", record=record_key(rows))
        links = self._scan(layout.HUNT + "records").filter(pl.col("ts").is_in(rows["ts"].implode()))
        return (
            links.filter(kind=events.name)
            .join(own, on=["ts", "record"], how="semi")
            .select("rank")
            .unique()
            .collect()
            .to_series()
        )

    def gather(self, events: Events, work: Callable[[pl.DataFrame], T], as_logged: bool = False) -> Iterator[T]:
        """Converted events have their secrets masked for good."""
        yield work(self._rows[events])

    def choose_during(self, since: int, until: int) -> None:
        """In UTC, unless all the events are on the office's clocks."""
        time = pl.col("ts") if self.summary.timezone == "UTC" else pl.col(layout.LOCAL_TIME)
        self._choose(lambda _: time.cast(pl.Int64).is_between(since, until, "left"))

    def choose_about(self, what: str) -> None:
        """Chooses more than `SubjectFinder` will, so that it alone decides what is meant."""
        text = what.strip()
        name = text.replace("[.]", ".").lower().removesuffix(".").strip("[]")
        if is_network(name) and ipaddress.ip_network(name, strict=False).num_addresses > 1:
            self._choose(lambda _: pl.lit(True))
            self._mentions = self.table("mentions")
            return
        name = name.partition("/")[0] if is_network(name) else name
        short, words = self._short_names(name), sorted({text, name})
        respelled = rf"(?i)(?:^|[\\/])(?:{'|'.join(map(pl.escape_regex, sorted(short)))})(?:$|[.$@:/])"

        def holds(values: pl.Expr) -> pl.Expr:
            if text.isascii():
                return values.str.contains_any(words, ascii_case_insensitive=True)
            return values.str.contains("(?i)" + "|".join(map(pl.escape_regex, words)))

        def wanted(schema: pl.Schema) -> pl.Expr:
            tests = [holds(cs.string() - cs.starts_with("_"))]
            tests += [pl.col(each).str.contains(respelled) for each in SPELLED if each in schema and short != {name}]
            tests += [pl.col("context").list.eval(holds(VALUE)).list.any()] * ("context" in schema)
            return pl.any_horizontal(tests)

        self._choose(wanted)
        mentioned = holds(pl.col("value")) | pl.col("value").str.contains(respelled)
        self._mentions = self._scan(layout.HUNT + "mentions").filter(mentioned).collect()

    def _short_names(self, name: str) -> set[str]:
        """Those of the machines and the accounts that it may mean, and the machines' addresses."""
        network = self.scene.site.network
        tied = (each for spelling in {name, machine_parts(name)[0]} for each in network.machines.known_as(spelling))
        machines = {machine_parts(each)[0] for each in (name, *tied)}
        return machines | {account_parts(each)[0] for each in (name, *network.accounts.meant_by(name))}

    def _choose(self, wanted: Callable[[pl.Schema], pl.Expr]) -> None:
        for events in self.kinds:
            chosen = [_chosen(part, wanted) for part in self.folder.parts(layout.table_name(events.name))]
            stored = pl.concat(chosen, how="diagonal_relaxed").lazy().drop(layout.ORIGIN)
            self._rows[events] = as_events(events, stored).collect()


def _chosen(part: Path, wanted: Callable[[pl.Schema], pl.Expr]) -> pl.DataFrame:
    stored = pl.scan_parquet(part, glob=False)
    return stored.filter(wanted(stored.collect_schema())).collect()
