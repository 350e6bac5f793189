"""Answers questions about one hunt. All that needs every record is done once, so that each answer is quick."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import polars.selectors as cs

from outwood.analysis.behaviours.records import MEASURES, as_shown
from outwood.analysis.views.people.events import shown_events
from outwood.common.storage.places import PathLike
from outwood.common.units import DAY, HOUR, MICROSECONDS, MINUTE, WEEK
from outwood.errors import NOTHING_IN_PERIOD, InputError
from outwood.findings.profile import Activity, Profile, TimelineEntry
from outwood.findings.record import Finding, iso_time
from outwood.logs.events.kind import Events
from outwood.logs.formats.files import find_files
from outwood.review.pivot.contacts import PARTIES, batches, contacts, kept_events, spans
from outwood.review.pivot.links import mentions, with_ranks
from outwood.review.pivot.peers import RELATIONS, peers_of, rare_places
from outwood.review.pivot.saved import SavedHunt
from outwood.review.pivot.subjects import Subject, SubjectFinder
from outwood.review.pivot.text import holds, why_not_found
from outwood.review.pivot.timeline import entries_of
from outwood.review.pivot.witnesses import once_each
from outwood.settings import is_network

if TYPE_CHECKING:
    from outwood.engines.result import Hunt

STEPS = [each * MICROSECONDS for each in (MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, DAY, WEEK)]
MOST_STEPS = 96
MOST_EXAMPLES, FOLDED_FOR_EXAMPLES = 20, 5000
# In logs longer than this, a day is too short a time to call new.
LONG_LOGS = 4 * WEEK * MICROSECONDS
ALWAYS = (-(2**62), 2**62)
MISTYPED_ADDRESS = r"[\d.]+\.\d+(/\d*)?|[\da-f]*:[\da-f:]*/\d*"


class Search(NamedTuple):
    what: str = ""
    """With nothing, every record is found."""
    anywhere: bool = False
    """It is looked for as text in every field, even if it names a machine or an account."""
    period: tuple[int, int] = ALWAYS


class Pivot:
    def __init__(
        self, result: "Hunt | SavedHunt", paths: Sequence[PathLike] | None = None, period: tuple[int, int] = ALWAYS
    ) -> None:
        """`result` must have kept its records, on this machine. Give it every finding, with `top=0`.

        `paths` are its logs. Only records and findings in the `period` are shown, though all were judged.
        """
        self._result, self._paths, self._period = result, paths, period
        self._events, self._judged = kept_events(result)
        rows, site = pl.concat(contacts(result), rechunk=True), result.scene.site
        rows = rows.filter(pl.col("ts").is_between(*period, closed="left"))
        if rows.is_empty() and period != ALWAYS and not isinstance(result, SavedHunt):
            raise InputError(NOTHING_IN_PERIOD)
        # A saved hunt holds only some of its records, and has what had to be worked out from them all.
        known = (
            pl.concat([rows, result.table("users").cast(pl.Categorical)], how="diagonal")
            if isinstance(result, SavedHunt)
            else rows
        )
        self._hosts, self._subjects = site.hosts, SubjectFinder(known, result.mask, site)
        self._contacts = rows.with_columns(self._subjects.account.column(rows["user"]))
        if isinstance(result, SavedHunt):
            self._spans = _clipped(result.table("spans"), period)
            self._rare = result.table("rare").to_series().cast(pl.Categorical)
        else:
            self._spans, self._rare = spans(rows), rare_places(self._contacts.filter(pl.col("log") < self._judged))
        self._mentions = [
            each.with_columns(self._subjects.account.column(each["user"])) if "user" in each else each
            for each in (result.mentions() if isinstance(result, SavedHunt) else mentions(result.ranking))
        ]

    def profile(self, what: str) -> Profile:
        subject, held = self._find(what)
        own = once_each(held)
        first, last = own.select(first=pl.min("ts"), last=pl.max("ts")).row(0)
        # Logs of different kinds may cover very different times, so only those that hold the subject count.
        spans = self._spans.filter(pl.col("log").is_in(own["log"].unique().implode())) if len(own) else self._spans
        start, end = spans.select(pl.min("first"), pl.max("last")).row(0)
        recent = end - (WEEK if end - start > LONG_LOGS else DAY) * MICROSECONDS
        new_since = recent if len(own) and first < recent - DAY / 2 * MICROSECONDS else None
        machine = self._aliases(subject) if subject.kind == "machine" else []
        aliases = sorted(map(self._subjects.shown, self._aliases(subject)))
        dealt = own.filter((pl.col("log") < self._judged) | pl.col("is_text"))
        peers = (
            peers_of(each, dealt, self._rare, self._hosts.machines, new_since, self._described, self._moment)
            for each in RELATIONS
        )
        return Profile(
            subject=self._subjects.shown(subject.text, subject.kind == "account"),
            kind=subject.kind,
            role=min(self._hosts.roles_of([subject.text, *machine]).values(), default=None),
            aliases=aliases,
            records={self._events[log].name: count for log, count in own["log"].value_counts().sort("log").rows()},
            first_seen=self._moment(first) if len(own) else None,
            last_seen=self._moment(last) if len(own) else None,
            timezone=self._result.summary.timezone,
            new_since=self._moment(new_since) if new_since else None,
            findings=self._findings(subject, held),
            dealings=[each for each in peers if each.count],
            activity=self._activity(own["ts"], start, end),
            examples=self._examples(held) if subject.kind == "text" else [],
        )

    def _examples(self, own: pl.DataFrame) -> list[TimelineEntry]:
        earliest = own.filter(pl.col("ts") <= pl.col("ts").bottom_k(FOLDED_FOR_EXAMPLES).max())
        return entries_of(self._shown_during(earliest, ALWAYS), self.timezone, 0, MOST_EXAMPLES)[0]

    def records(self, what: str | None, period: tuple[int, int] = ALWAYS) -> pl.DataFrame:
        """In time order, with the columns that a finding's records have, and the kind of event in `log`."""
        parts = self._shown_during(self._contacts if what is None else self._find(what)[1], period, as_logged=True)
        if not parts and period != ALWAYS:
            raise InputError("No such record lies that near the time; give a longer --window.")
        if not parts:
            raise InputError("No record holds that name. Ask for one of its addresses, which the table lists.")
        parts.sort(key=len, reverse=True)
        together = pl.concat(parts, how="diagonal_relaxed").sort("moment", maintain_order=True)
        return together.drop("moment").with_columns(cs.categorical().cast(pl.String))

    @property
    def timezone(self) -> str:
        return self._result.summary.timezone

    @property
    def span(self) -> tuple[int, int]:
        """The times of the first record and the last, on that zone's clocks."""
        return self._spans.select(pl.min("first"), pl.max("last")).row(0)

    def during(self, what: str | None, since: int, until: int) -> tuple[str | None, list[Finding], list[pl.DataFrame]]:
        """The subject as shown, and its findings and records in a period. Those of a kind come with their `moment`."""
        name, findings, own = None, self._result.findings, self._contacts
        if what is not None:
            subject, own = self._find(what)
            name, findings = self._subjects.shown(subject.text, subject.kind == "account"), self._findings(subject, own)
        under_way = [each for each in findings if self._is_during(each, since, until)]
        return name, under_way, self._shown_during(own, (since, until))

    def _shown_during(self, own: pl.DataFrame, period: tuple[int, int], as_logged: bool = False) -> list[pl.DataFrame]:
        return [
            self._as_shown(events, rows.drop("moment")).with_columns(rows["moment"])
            for events, rows in self._rows_of(_during(own, period), as_logged)
        ]

    def machine(self, what: str) -> str | None:
        """The label that a machine has in every spelling. None for an address that changed hands or is one of two."""
        subject, ties = self._subjects.find(what), self._hosts.machines.ties
        if subject.kind not in ("address", "machine") or ties.filter(spelling=subject.text)["machine"].n_unique() > 1:
            return None
        name, address = self._hosts.machines_at(pl.Series([subject.text]), pl.Series([self.span[1]])).row(0)
        if address:
            return f"{self._subjects.shown(name)} ({self._subjects.shown(address)})"
        return self._subjects.shown(name) if subject.kind == "machine" and name in ties["machine"] else None

    def kinds(self, search: Search) -> dict[str, int]:
        """How many records it finds of each kind of event."""
        counts = self._searched(search)["log"].value_counts().sort("log")
        return {self._events[log].name: count for log, count in counts.iter_rows()}

    def records_of(self, log: str, search: Search, most: int | None = None, as_logged: bool = False) -> pl.DataFrame:
        """Those of one kind, or the first of them, in time order."""
        places = [place for place, events in enumerate(self._events) if events.name == log]
        own = self._searched(search).filter(pl.col("log").is_in(places))
        for events, rows in self._rows_of(own.bottom_k(most, by="ts") if most else own, as_logged):
            return self._as_shown(events, rows.drop("moment"))
        raise InputError("There are no such records.")

    @cached_property
    def fields(self) -> dict[str, list[str]]:
        """For each kind of event, the fields of its records that ever have a value."""
        fields = {}
        for events in self._events:
            filled = (rows for rows in batches(self._result, events) if len(rows))
            firsts = [rows.select(pl.all().first(ignore_nulls=True)) for rows in filled]
            shown = self._as_shown(events, pl.concat(firsts)) if firsts else pl.DataFrame()
            fields[events.name] = [each.name for each in shown if each.null_count() < len(each)]
        return fields

    def _searched(self, search: Search) -> pl.DataFrame:
        find = self._find_text if search.anywhere else self._find
        own = find(search.what)[1] if search.what else self._contacts
        return _during(own, search.period)

    def _as_shown(self, events: Events, rows: pl.DataFrame) -> pl.DataFrame:
        mask = self._result.mask
        if "uid" in rows:
            shown = as_shown(events, rows.with_columns(**dict.fromkeys(MEASURES)), mask)
            return shown.with_columns(log=pl.lit(events.name))
        timed = rows.rename({"ts": "time"}).cast({"time": pl.Datetime("us")})
        return shown_events(events.name, timed.with_columns(person=self._subjects.account.column(rows["user"])), mask)

    def _find(self, what: str) -> tuple[Subject, pl.DataFrame]:
        subject = self._subjects.find(what)
        rows = self._contacts
        marks = {f"is_{each}": self._subjects.marks(subject, rows[each], rows["ts"]) for each in PARTIES}
        own = rows.with_columns(**marks, is_text=False).filter(pl.any_horizontal(list(marks)))
        try:
            return (subject, own) if len(own) else self._find_text(what.strip())
        except InputError:
            # Only a lease may know of it.
            if not self._aliases(subject):
                raise
            return subject, own

    def _find_text(self, text: str) -> tuple[Subject, pl.DataFrame]:
        if self._result.mask.key:
            raise InputError("No record in these logs has that stand-in for its address, name or account.")
        places = [
            holds(rows, text)
            .arg_true()
            .to_frame("row")
            .with_columns(log=pl.lit(log, pl.UInt8), batch=pl.lit(batch, pl.UInt32))
            for log, events in enumerate(self._events)
            for batch, rows in enumerate(batches(self._result, events))
        ]
        held = pl.concat(places) if places else self._contacts.clear()
        own = self._contacts.join(held, on=["log", "batch", "row"], how="semi")
        if len(own):
            flags = {f"is_{each}": False for each in PARTIES}
            return Subject(text, "text", pl.Series([], dtype=pl.String)), own.with_columns(**flags, is_text=True)
        if re.fullmatch(MISTYPED_ADDRESS, text) and not is_network(text):
            raise InputError(f"{text!r} is no address or network; expected one like 192.0.2.7 or 192.0.2.0/24.")
        if self._period != ALWAYS:
            raise InputError(f"No record between --since and --until holds {text!r} in a field that Outwood keeps.")
        raise InputError(why_not_found(text, None if self._paths is None else find_files(self._paths)))

    def _aliases(self, subject: Subject) -> list[str]:
        if subject.kind not in ("address", "machine", "name"):
            return []
        own, other = ("address", "name") if subject.kind == "address" else ("name", "address")
        tied = [] if subject.kind == "name" else self._hosts.machines.known_as(subject.text)
        names = self._hosts.names
        named = names.filter(pl.col(own) == subject.text)[other]
        further = names.filter(pl.col("name").is_in(tied))["address"]
        return list({*named, *tied, *further} - {subject.text.lower()})

    def _described(self, value: str, is_account: bool, moment: int) -> tuple[str, str | None]:
        name = self._hosts.names_at([value], moment).get(value) if is_network(value) else None
        return self._subjects.shown(value, is_account), name and self._subjects.shown(name)

    def _moment(self, ts: int) -> str:
        return iso_time(ts, self._result.summary.timezone)

    def _findings(self, subject: Subject, own: pl.DataFrame) -> list[Finding]:
        mentioning = (
            rank
            for rows in self._mentions
            for rank in rows["rank"].filter(self._subjects.marks(subject, rows.to_series(), rows["ts"]))
        )
        # Only their records tie some findings to a name, as those of a tunnel do to its domain.
        ranks = {*mentioning, *(self._holding(own) if subject.kind in ("text", "name") else ())}
        if subject.kind == "text":
            # A finding's tree shows processes beside those that are its records.
            said = ((each.rank, clue.text) for each in self._result.findings for clue in each.context)
            ranks |= {rank for rank, text in said if subject.text.lower() in text.lower()}
        return [each for each in self._result.findings if each.rank in ranks and self._is_during(each, *self._period)]

    def _is_during(self, finding: Finding, since: int, until: int) -> bool:
        return self._time(finding.first_seen) < until and self._time(finding.last_seen) >= since

    def _time(self, moment: str) -> int:
        """On the clocks of the contacts."""
        local = datetime.fromisoformat(moment).astimezone(ZoneInfo(self._result.summary.timezone))
        return int(local.replace(tzinfo=UTC).timestamp()) * MICROSECONDS

    def _holding(self, own: pl.DataFrame) -> Iterator[int]:
        """The ranks of the findings that have some of these records."""
        for events, rows in self._rows_of(own):
            if isinstance(self._result, SavedHunt):
                yield from self._result.ranks_holding(events, rows)
            else:
                for ranked in with_ranks(self._result.ranking, events):
                    yield from ranked(rows)["rank"].unique()

    def _rows_of(self, own: pl.DataFrame, as_logged: bool = False) -> Iterator[tuple[Events, pl.DataFrame]]:
        """The events behind these contacts, each with its contact's time as its `moment`."""
        for (log,), contacts_of_log in own.sort("log").partition_by("log", as_dict=True).items():
            events, wanted = self._events[log], contacts_of_log.partition_by("batch", as_dict=True)
            rows = pl.concat(
                batch[wanted[place,]["row"]].with_columns(moment=wanted[place,]["ts"])
                for place, batch in enumerate(batches(self._result, events, as_logged))
                if (place,) in wanted
            )
            yield events, rows.sort("ts", maintain_order=True)

    def _activity(self, times: pl.Series, first: int, last: int) -> Activity:
        span = last - first
        step = next(
            (each for each in STEPS if span < each * MOST_STEPS), (span // (STEPS[-1] * MOST_STEPS) + 1) * STEPS[-1]
        )
        start = first - first % min(step, DAY * MICROSECONDS)
        steps = (last - start) // step + 1
        counts = np.bincount(((times - start) // step).to_numpy(), minlength=steps)
        return Activity(
            start=self._moment(start),
            end=self._moment(start + steps * step),
            step_seconds=step // MICROSECONDS,
            records=counts.tolist(),
        )


def _during(contacts: pl.DataFrame, period: tuple[int, int]) -> pl.DataFrame:
    return once_each(contacts.filter(pl.col("ts").is_between(*period, closed="left")))


def _clipped(spans: pl.DataFrame, period: tuple[int, int]) -> pl.DataFrame:
    inside = spans.filter(pl.col("first") < period[1], pl.col("last") >= period[0])
    if inside.is_empty():
        raise InputError(NOTHING_IN_PERIOD)
    return inside.with_columns(pl.col("first", "last").clip(period[0], period[1] - 1))
