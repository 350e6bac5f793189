"""Starts a hunt from this machine."""

import os
from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal

import polars as pl

from outwood.catalogue import load_catalogue
from outwood.detectors.spec import parse_spec
from outwood.engines.forks import check_not_forked
from outwood.engines.hunting import run_hunt
from outwood.engines.job import Hunt, Job, Progress
from outwood.entities.indicator_files import read_indicators
from outwood.entities.leavers import read_leavers
from outwood.errors import InputError
from outwood.findings.pseudonyms import make_mask
from outwood.findings.record import Severity
from outwood.formats.files import LogFile, PathLike, find_files
from outwood.ranking.filters import Filters
from outwood.settings import Settings, load_settings
from outwood.views.baseline import load_baseline

Logs = PathLike | Iterable[PathLike] | Any


def hunt(
    logs: Logs,
    *,
    top: int = 20,
    min_severity: str = "low",
    new: bool = False,
    since: str | datetime | None = None,
    until: str | datetime | None = None,
    baseline: PathLike | None = None,
    detector: str | None = None,
    seed: int = 0,
    config: Settings | dict[str, Any] | PathLike | None = None,
    leavers: PathLike | None = None,
    intel: PathLike | Iterable[PathLike] | None = None,
    pseudonymize: bool | str = False,
    partitions: int = 1,
    progress: Progress = lambda stage, done, total: None,
    keep_records: bool = True,
    engine: Literal["local", "spark"] = "local",
    master: str | None = None,
) -> Hunt:
    """Find what stands out in logs of any mix: a path, several paths, or a polars or pandas frame.

    `top=0` returns every finding. `since` is inclusive and `until` exclusive. `pseudonymize` is True,
    or the key itself. Raises `InputError` on bad input. The result does not depend on `partitions`.
    Without `keep_records`, the result has no scores, records or report, and no connection is kept after it is read.
    Paths may be `hdfs://` URLs, given as text. `master` is for `engine="spark"`.
    `min_severity` and `new` leave findings out before `top` does, and a warning says how many.
    `intel` is a file of indicators, or several.
    """
    if top < 0 or seed < 0 or partitions < 1:
        raise InputError("top and seed must be 0 or more, and partitions 1 or more.")
    if engine not in ("local", "spark"):
        raise InputError(f"The engine is {engine!r}; expected 'local' or 'spark'.")
    if master is not None and engine != "spark":
        raise InputError("master is for Spark; add engine='spark', or leave it out.")
    if min_severity not in list(Severity):
        raise InputError(f"min_severity is {min_severity!r}; expected one of {', '.join(Severity)}.")
    check_not_forked()
    settings = load_settings(config)
    views = load_catalogue(settings).views
    saved = load_baseline(baseline, views) if baseline else None
    mask = make_mask(pseudonymize)
    with mask.withholding():
        leaving = read_leavers(leavers, settings) if leavers else {}
        indicators = read_indicators(intel)
        found = files_or_frame(logs)
    job = Job(
        found, settings, parse_spec(detector or (saved.detector if saved else "eif")), top,
        seed, since, until, leaving, mask,
        partitions, progress, keep_records, saved, engine=engine, master=master, indicators=indicators,
        filters=Filters(Severity(min_severity), new),
    )  # fmt: skip
    with mask.withholding(job.file_names):
        return run_hunt(job)


def learn(logs: Logs, path: PathLike, *, detector: str = "eif", **options: Any) -> Hunt:
    """Save what is normal in these logs as a baseline. Takes `hunt`'s options, and returns the hunt of them."""
    result = hunt(logs, detector=detector, keep_records=False, **options)
    result.behind.ranking.baseline(detector).save(path)
    return result


def files_or_frame(logs: Logs) -> list[LogFile] | Any:
    if isinstance(logs, pl.LazyFrame) or hasattr(logs, "columns"):
        return logs
    return find_files([logs] if isinstance(logs, str | os.PathLike) else logs)
