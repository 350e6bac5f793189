"""What a hunt or a watch is asked."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from typing import Any, Literal

import polars as pl

from outwood.analysis.behaviours.baseline import Baseline, load_baseline
from outwood.analysis.behaviours.view import Scene
from outwood.analysis.catalogue import Catalogue, load_catalogue
from outwood.analysis.ranking.filters import Filters
from outwood.analysis.views.traffic.network import survey
from outwood.common.storage.places import PathLike, locate
from outwood.errors import InputError, os_errors
from outwood.findings.pseudonyms import Mask, make_mask
from outwood.findings.record import Severity
from outwood.logs.entities.background import Background
from outwood.logs.entities.indicator_files import read_indicators
from outwood.logs.entities.indicators import Indicators
from outwood.logs.entities.leavers import read_leavers
from outwood.logs.formats.files import LogFile, SkippedFile, find_files
from outwood.logs.formats.times import parse_moment
from outwood.logs.reading.every_event import EveryEventReader
from outwood.logs.reading.matching import MatchingReader
from outwood.logs.reading.reader import Reader
from outwood.outliers.algorithms.spec import Spec, parse_spec
from outwood.settings import Config, Settings, load_settings

NEVER = 2**62
USUAL_DETECTOR = "eif"
FIRST_DAY = "There is no baseline at {!r} yet, so every finding is new. outwood learn --update starts it."

Logs = PathLike | Iterable[PathLike] | Any
Period = tuple[int, int]
Periods = dict[bool, Period]
"""For events in UTC, and for those in `local_time`: from when, and before when."""
Progress = Callable[[str, int, int], None]
"""Told the stage, the work done in it, and its total. A total of 0 is unknown."""


@dataclass
class Job:
    logs: list[LogFile] | Any
    """Files, or a data frame."""
    settings: Settings
    spec: Spec = field(default_factory=lambda: parse_spec(USUAL_DETECTOR))
    seed: int = 0
    since: str | datetime | None = None
    until: str | datetime | None = None
    leavers: Mapping[str, date | None] = field(default_factory=dict)
    mask: Mask = field(default_factory=Mask)
    partitions: int = 1
    progress: Progress = lambda stage, done, total: None
    keep_records: bool = True
    every_event: bool = False
    """The events that no view reads are kept too, on the local engine."""
    baseline: Baseline | None = None
    engine: Literal["local", "spark"] = "local"
    master: str | None = None
    indicators: Indicators = field(default_factory=Indicators)
    filters: Filters = field(default_factory=Filters)
    notices: list[str] = field(default_factory=list)
    """Warnings about the options."""

    @cached_property
    def catalogue(self) -> Catalogue:
        return load_catalogue(self.settings)

    @property
    def files(self) -> list[LogFile]:
        return [each for each in self.logs if not isinstance(each, SkippedFile)] if isinstance(self.logs, list) else []

    def reader(self, **options: Any) -> Reader:
        sources, events = self.catalogue.sources, self.catalogue.events
        options |= {"hunted": self.files, "indicators": self.indicators}
        kind = EveryEventReader if self.every_event else MatchingReader
        reader = kind(sources, events, self.settings, self.reading(), **options)
        reader.inventory.warnings += [*self.indicators.warnings, *self.notices]
        return reader

    def scene(self, background: Background) -> Scene:
        return Scene(survey, self.settings, background, self.baseline, self.periods()[True][0], self.leavers)

    def periods(self) -> Periods:
        return periods_of(self.since, self.until, self.settings)

    def reading(self) -> Callable[[int], None]:
        """Takes each count of bytes read, and reports progress."""
        done, total = 0, sum(file.size for file in self.files)

        def advance(size: int) -> None:
            nonlocal done
            done += size
            self.progress("Reading", done, total)

        return advance


def periods_of(since: str | datetime | None, until: str | datetime | None, settings: Settings) -> Periods:
    return {
        local: (
            0 if since is None else parse_moment(since, "--since", settings.date_order, zone),
            NEVER if until is None else parse_moment(until, "--until", settings.date_order, zone),
        )
        for local, zone in ((False, "UTC"), (True, settings.timezone))
    }


def _is_yet_to_come(baseline: PathLike) -> bool:
    """A missing folder is a mistyped path or an absent share, and no first day."""
    place = locate(baseline)
    with os_errors(f"Cannot read {baseline}"):
        return place.parent.is_dir() and not place.exists()


def load_job(
    logs: Logs,
    *,
    config: Config,
    baseline: PathLike | None,
    detector: str | None,
    leavers: PathLike | None,
    intel: PathLike | Iterable[PathLike] | None,
    pseudonymize: bool | str,
    min_severity: str,
    new: bool,
    **plain: Any,
) -> Job:
    """Reads the files that a user's options name. The `plain` options are fields of the job as they stand."""
    if min_severity not in list(Severity):
        raise InputError(f"min_severity is {min_severity!r}; expected one of {', '.join(Severity)}.")
    filters = Filters(Severity(min_severity), new)
    job = Job(logs, load_settings(config), mask=make_mask(pseudonymize), filters=filters, **plain)
    # This loads the plug-ins, so a faulty one is refused before any log is looked for.
    views = job.catalogue.views
    if new and baseline and _is_yet_to_come(baseline):
        job.notices.append(FIRST_DAY.format(os.fspath(baseline)))
        job.filters, baseline = Filters(filters.min_severity), None
    job.baseline = load_baseline(baseline, views) if baseline else None
    job.spec = parse_spec(detector or (job.baseline.detector if job.baseline else USUAL_DETECTOR))
    with job.mask.withholding():
        job.leavers, job.indicators = read_leavers(leavers, job.settings) if leavers else {}, read_indicators(intel)
        if not (isinstance(logs, pl.LazyFrame) or hasattr(logs, "columns")):
            job.logs = find_files([logs] if isinstance(logs, str | os.PathLike) else logs)
    return job
