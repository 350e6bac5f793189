"""What a hunt is asked, and what it gives back."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any, Literal, Protocol, TypeVar, cast

import polars as pl

from outwood.detectors.spec import Spec
from outwood.errors import InputError
from outwood import units
from outwood.views.periods import wild_times
from outwood.views.baseline import Baseline, Habits, Normal
from outwood.findings.detail import Detail
from outwood.findings.pseudonyms import Mask
from outwood.findings.record import Finding, Severity, Summary, iso_time
from outwood.formats.files import LogFile, PathLike
from outwood.formats.times import parse_moment
from outwood.settings import Settings

T = TypeVar("T", Normal, Habits)

NOTHING_IN_PERIOD = "No record lies between --since and --until; expected a period that the logs cover."

Progress = Callable[[str, int, int], None]
"""Told the stage, the work done in it, and its total. A total of 0 is unknown."""


class Behind(Protocol):
    """The way back from findings to the logs."""

    def normal(self) -> Normal | Habits: ...
    def scores(self) -> Iterator[pl.DataFrame]: ...
    def write_scores(self, path: PathLike) -> None: ...
    def records(self, finding: Finding) -> pl.DataFrame: ...
    def details(self, findings: Sequence[Finding]) -> list[Detail]: ...


@dataclass(frozen=True)
class Hunt:
    findings: list[Finding]
    summary: Summary
    behind: Behind = field(repr=False, compare=False)

    def scores(self) -> pl.DataFrame:
        """A score for each connection or user-day. Higher is more suspicious."""
        return pl.concat(self.behind.scores())

    def records(self, finding: Finding) -> pl.DataFrame:
        """The connections or events behind a finding, in time order."""
        return self.behind.records(finding)

    def report(self, path: PathLike, command: Sequence[str] = ("outwood", "hunt", "PATH")) -> None:
        """Write one offline page. `command` is how its reader can repeat this hunt."""
        from outwood.outputs.html.hunt import Chapter, write_report

        write_report([Chapter("What was read", self.findings, self.summary, self.behind.details, command)], path)


class Reader(Protocol):
    files: int
    skipped: int
    warnings: list[str]

    @property
    def rows(self) -> Mapping[str, int]: ...
    @property
    def unread(self) -> Mapping[str, int]: ...


@dataclass(frozen=True)
class Job:
    logs: list[LogFile] | Any
    """Files, or a data frame."""
    settings: Settings
    spec: Spec = field(default_factory=lambda: Spec("eif", {}))
    top: int = 0
    seed: int = 0
    since: str | datetime | None = None
    until: str | datetime | None = None
    leavers: Mapping[str, date | None] = field(default_factory=dict)
    mask: Mask = field(default_factory=Mask)
    partitions: int = 1
    progress: Progress = lambda stage, done, total: None
    keep_records: bool = True
    baseline: Baseline | None = None
    engine: Literal["local", "spark"] = "local"
    master: str | None = None

    def normal(self, kind: type[T]) -> T | None:
        if self.baseline and not isinstance(self.baseline.normal, kind):
            theirs, ours = ("activity", "Zeek") if kind is Normal else ("Zeek", "activity")
            raise InputError(f"The baseline was learned from {theirs} logs, and these are {ours} logs.")
        return cast(T | None, self.baseline and self.baseline.normal)

    @property
    def files(self) -> list[LogFile]:
        return self.logs if isinstance(self.logs, list) else []

    def period(self, zone: str) -> tuple[int, int]:
        """From when, and before when, on that zone's clocks."""
        order = self.settings.date_order
        return (
            0 if self.since is None else parse_moment(self.since, "--since", order, zone),
            2**62 if self.until is None else parse_moment(self.until, "--until", order, zone),
        )

    def reading(self) -> Callable[[int], None]:
        """Takes each count of bytes read, and reports progress."""
        done, total = 0, sum(file.size for file in self.files)

        def advance(size: int) -> None:
            nonlocal done
            done += size
            self.progress("Reading", done, total)

        return advance

    @property
    def file_names(self) -> list[str]:
        return [file.name for file in self.files if file.path]

    def summary(
        self,
        reader: Reader,
        records: int,
        spans: pl.DataFrame,
        order: pl.DataFrame,
        allowed: int,
        warnings: list[str],
        duplicates: int,
        days: pl.DataFrame,
        zone: str = "UTC",
    ) -> Summary:
        wild, clock_warnings = wild_times(days)
        warnings = [*clock_warnings, *warnings]
        if duplicates:
            warnings.append(
                f"Dropped {units.counted(duplicates, 'duplicate record')}: the logs overlap, or several workers or"
                " sensors logged the same traffic."
            )
        return Summary(
            records=records,
            skipped=reader.skipped + wild,
            duplicates=duplicates,
            unread=dict(sorted(reader.unread.items())),
            files=reader.files,
            rows_by_log=dict(sorted(reader.rows.items())),
            first_seen=iso_time(spans.select(pl.min("first")).item(), zone),
            last_seen=iso_time(spans.select(pl.max("last")).item(), zone),
            timezone=zone,
            findings=len(order),
            by_severity={each: int((order["severity"] == each.level).sum()) for each in reversed(Severity)},
            allowed=allowed,
            warnings=[self.mask.message(warning, self.file_names) for warning in [*reader.warnings, *warnings]],
        )
