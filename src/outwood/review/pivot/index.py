"""Answers questions about one hunt. All that needs every record is done once, so that each answer is quick."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import polars.selectors as cs

from outwood.analysis.behaviours.records import MEASURES, as_shown
from outwood.analysis.views.people.events import shown_events
from outwood.common.storage.places import PathLike
from outwood.common.units import DAY, HOUR, MICROSECONDS, MINUTE, WEEK
from outwood.engines.result import Hunt
from outwood.errors import NOTHING_IN_PERIOD, InputError
from outwood.findings.profile import Activity, Profile
from outwood.findings.record import Finding, iso_time
from outwood.logs.events.kind import Events
from outwood.logs.formats.files import find_files
from outwood.review.pivot.contacts import PARTIES, batches, contacts, kept_events
from outwood.review.pivot.peers import RELATIONS, peers_of, rare_places
from outwood.review.pivot.subjects import Subject, SubjectFinder
from outwood.review.pivot.text import holds, why_not_found
from outwood.settings import is_network

STEPS = [each * MICROSECONDS for each in (MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, DAY, WEEK)]
MOST_STEPS = 96
# In logs longer than this, a day is too short a time to call new.
LONG_LOGS = 4 * WEEK * MICROSECONDS
ALWAYS = (-(2**62), 2**62)
MISTYPED_ADDRESS = r"[\d.]+\.\d+(/\d*)?|[\da-f]*:[\da-f:]*/\d*"
# The columns of behaviours and their routes, and those of contacts that they stand for.
MENTIONED = {"source": "source", "destination": "source", "address": "source", "host": "name", "user": "user"}


class Pivot:
    def __init__(self, result: Hunt, paths: Sequence[PathLike] | None = None, period: tuple[int, int] = ALWAYS) -> None:
        """`result` must have kept its records, on this machine. Give it every finding, with `top=0`.

        `paths` are its logs. Only records and findings in the `period` are shown, though all were judged.
        """
        self._result, self._events, self._paths, self._period = result, kept_events(result), paths, period
        rows, site = contacts(result), result.ranking.scene.site
        if (rows := rows.filter(pl.col("ts").is_between(*period, closed="left"))).is_empty() and period != ALWAYS:
            raise InputError(NOTHING_IN_PERIOD)
        self._hosts, self._subjects = site.hosts, SubjectFinder(rows, result.mask, site)
        self._contacts = rows.with_columns(self._subjects.account.column(rows["user"]))
        self._spans = rows.group_by("log").agg(first=pl.min("ts"), last=pl.max("ts"))
        self._rare = rare_places(self._contacts)
        self._mentions = list(self._mentioned())

    def profile(self, what: str) -> Profile:
        subject, own = self._find(what)
        first, last = own.select(first=pl.min("ts"), last=pl.max("ts")).row(0)
        # Logs of different kinds may cover very different times, so only those that hold the subject count.
        spans = self._spans.filter(pl.col("log").is_in(own["log"].unique().implode())) if len(own) else self._spans
        start, end = spans.select(pl.min("first"), pl.max("last")).row(0)
        recent = end - (WEEK if end - start > LONG_LOGS else DAY) * MICROSECONDS
        new_since = recent if len(own) and first < recent - DAY / 2 * MICROSECONDS else None
        machine = self._aliases(subject) if subject.kind == "machine" else []
        aliases = sorted(map(self._subjects.shown, self._aliases(subject)))
        peers = (peers_of(each, own, self._rare, new_since, self._described, self._moment) for each in RELATIONS)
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
            findings=self._findings(subject, own),
            dealings=[each for each in peers if each.count],
            activity=self._activity(own["ts"], start, end),
        )

    def records(self, what: str) -> pl.DataFrame:
        """In time order, with the columns that a finding's records have, and the kind of event in `log`."""
        parts = [
            self._as_shown(events, rows.drop("moment")).with_columns(rows["moment"])
            for events, rows in self._rows_of(self._find(what)[1], as_logged=True)
        ]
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
        parts = [
            self._as_shown(events, rows.drop("moment")).with_columns(rows["moment"])
            for events, rows in self._rows_of(own.filter(pl.col("ts").is_between(since, until, "left")))
        ]
        return name, [each for each in findings if self._is_during(each, since, until)], parts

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
        return (subject, own) if len(own) or self._aliases(subject) else self._find_text(what.strip())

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
        named = self._hosts.names.filter(pl.col(own) == subject.text)[other]
        tied = [] if subject.kind == "name" else self._hosts.machines.known_as(subject.text)
        return list({*named, *tied} - {subject.text.lower()})

    def _described(self, value: str, is_account: bool, moment: int) -> tuple[str, str | None]:
        name = self._hosts.names_at([value], moment).get(value)
        return self._subjects.shown(value, is_account), name and self._subjects.shown(name)

    def _moment(self, ts: int) -> str:
        return iso_time(ts, self._result.summary.timezone)

    def _mentioned(self) -> Iterator[pl.DataFrame]:
        """A finding lists only its first few parties, so the rest come from its behaviours."""
        ranking = self._result.ranking
        for judged, found in ranking.found_in(ranking.order):
            keys = found.select(*judged.behaviours.view.key, "rank")
            for table in (found, judged.behaviours.routes(keys)) if "points" in found else (found,):
                for column in MENTIONED.keys() & table.columns:
                    values = table[column].cast(pl.String).alias(MENTIONED[column])
                    values = self._subjects.account.column(values) if column == "user" else values
                    spans = table.group_by(values, "rank").agg(ts=pl.min("first").append(pl.max("last")))
                    yield spans.explode("ts")

    def _findings(self, subject: Subject, own: pl.DataFrame) -> list[Finding]:
        mentioning = (
            rank
            for rows in self._mentions
            for rank in rows["rank"].filter(self._subjects.marks(subject, rows.to_series(), rows["ts"]))
        )
        ranks = set(self._holding(own) if subject.kind == "text" else mentioning)
        return [each for each in self._result.findings if each.rank in ranks and self._is_during(each, *self._period)]

    def _is_during(self, finding: Finding, since: int, until: int) -> bool:
        return self._time(finding.first_seen) < until and self._time(finding.last_seen) >= since

    def _time(self, moment: str) -> int:
        """On the clocks of the contacts."""
        local = datetime.fromisoformat(moment).astimezone(ZoneInfo(self._result.summary.timezone))
        return int(local.replace(tzinfo=UTC).timestamp()) * MICROSECONDS

    def _holding(self, own: pl.DataFrame) -> Iterator[int]:
        """The ranks of the findings that have some of these records."""
        ranking = self._result.ranking
        for events, rows in self._rows_of(own):
            for judged, found in ranking.found_in(ranking.order):
                if any(digest.events == events for digest in judged.behaviours.view.digests):
                    yield from judged.behaviours.ranks_holding(found, rows)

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
