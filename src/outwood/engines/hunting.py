"""A hunt of whole logs. An engine reads and summarises them, and they are then ranked here."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from outwood.analysis.behaviours.baseline import FORMAT
from outwood.analysis.behaviours.history import SHORTEST_PAST_SECONDS
from outwood.analysis.behaviours.rolling import rolled
from outwood.analysis.behaviours.view import Scene
from outwood.analysis.ranking.pipeline import Pipeline
from outwood.common.storage.locking import taking_turns
from outwood.common.storage.overwriting import check_replaceable, is_bundle
from outwood.common.storage.places import PathLike, locate
from outwood.common.units import MICROSECONDS
from outwood.engines.counts import EventCounts
from outwood.engines.fork_check import check_not_forked
from outwood.engines.job import USUAL_DETECTOR, Job, Logs, Progress, load_job
from outwood.engines.local import summarise_here
from outwood.engines.misdated import judge_misdated, ranked_together
from outwood.engines.result import Hunt, KeptEvents, RankedEvents
from outwood.engines.spark.reading import summarise_on_spark
from outwood.engines.summary import masked, summary_of
from outwood.errors import NOTHING_IN_PERIOD, InputError
from outwood.logs.reading.inventory import Inventory
from outwood.settings import Config

USUAL_TOP = 20


def hunt(
    logs: Logs,
    *,
    top: int | None = None,
    min_severity: str = "low",
    new: bool = False,
    since: str | datetime | None = None,
    until: str | datetime | None = None,
    baseline: PathLike | None = None,
    detector: str | None = None,
    seed: int = 0,
    config: Config = None,
    leavers: PathLike | None = None,
    intel: PathLike | Iterable[PathLike] | None = None,
    lead: str | Sequence[str] | None = None,
    pseudonymize: bool | str = False,
    partitions: int = 1,
    progress: Progress = lambda stage, done, total: None,
    keep_records: bool = True,
    engine: Literal["local", "spark"] = "local",
    master: str | None = None,
    _learning: bool = False,
    _every_event: bool = False,
) -> Hunt:
    """Find what stands out in logs of any mix: a path, several paths, or a polars or pandas frame.

    `top=0` returns every finding. By default there are 20, or with `new` all.
    `since` is inclusive and `until` exclusive. `pseudonymize` is True,
    or the key itself. Raises `InputError` on bad input. The result does not depend on `partitions`.
    Without `keep_records`, the result has no scores, records or report, and no connection is kept after it is read.
    Paths may be `hdfs://` URLs, given as text. `master` is for `engine="spark"`.
    `min_severity` and `new` leave findings out before `top` does, and a warning says how many.
    `intel` is a file of indicators, or several.
    `lead` is a host, account, address, domain or hash that is known to be bad, or several. Each may end in `@TIME`.
    The result then has a `scope`, and by default all the findings on the attacker's path as well.
    """
    # Tomorrow's baseline takes today's findings as seen, so no new one may be cut off.
    top = 0 if top is None and new else top
    if (top or 0) < 0 or seed < 0 or partitions < 1:
        raise InputError("top and seed must be 0 or more, and partitions 1 or more.")
    if engine not in ("local", "spark"):
        raise InputError(f"The engine is {engine!r}; expected 'local' or 'spark'.")
    if master is not None and engine != "spark":
        raise InputError("master is for Spark; add engine='spark', or leave it out.")
    check_not_forked()
    job = load_job(
        logs, min_severity=min_severity, new=new, since=since, until=until, baseline=baseline, detector=detector,
        seed=seed, config=config, leavers=leavers, intel=intel, pseudonymize=pseudonymize, partitions=partitions,
        progress=progress, keep_records=keep_records or bool(lead), engine=engine, master=master,
        every_event=_every_event,
    )  # fmt: skip
    with job.mask.withholding([file.name for file in job.files if file.path]):
        return _run(job, top, _learning, lead)


def learn(logs: Logs, path: PathLike, *, detector: str | None = None, update: bool = False, **options: Any) -> Hunt:
    """Save what is normal in these logs as a baseline. Takes `hunt`'s options, and returns the hunt of them.

    With `update`, they are added to the baseline at `path` if there is one, and its oldest days drop out.
    """
    check_replaceable(path, "a baseline", is_bundle(FORMAT))
    place = locate(path)
    with taking_turns(place) if update and isinstance(place, Path) else nullcontext():
        # Checked again in turn, since another may have started it. One that is out of reach is not started afresh.
        if update and check_replaceable(path, "a baseline", is_bundle(FORMAT)):
            options["baseline"] = path
        result = hunt(logs, detector=detector, keep_records=False, _learning=True, **options)
        ranking = result.parts[0].ranking
        old = ranking.scene.baseline if update else None
        baseline = ranking.baseline(detector or (old.detector if old else USUAL_DETECTOR))
        if update:
            baseline, warnings = rolled(old, baseline, [each.behaviours.view for each in ranking.views])
            result.summary.warnings.extend(warnings)
        if baseline is not old:
            baseline.save(path)
    return result


def summarised(job: Job, keeps_going: bool = False) -> tuple[Scene, KeptEvents, Inventory, EventCounts]:
    """Unless it `keeps_going`, a damaged log is an error. So it is where no other log was read."""
    reader = job.reader(keeps_going=keeps_going, keeps_originals=job.keep_records and not job.mask.key)
    counts = EventCounts()
    scene, inventory = job.scene(reader.inventory.background), reader.inventory
    try:
        kept = (summarise_on_spark if job.engine == "spark" else summarise_here)(job, reader, scene, counts)
        sound = any(each.records and not each.damaged for each in inventory.entries)
        if not (sound and counts.kept) and (damage := inventory.damage()):
            raise damage
        if not counts.kept:
            limited = (job.since or job.until) and any(inventory.rows.values())
            raise InputError(NOTHING_IN_PERIOD) if limited else inventory.nothing_to_judge()
    except InputError as error:
        # Only now are the names of archives' members known.
        raise InputError(masked(str(error), inventory.entries, job.mask)) from None
    return scene, kept, inventory, counts


def _run(job: Job, top: int | None, learning: bool, lead: str | Sequence[str] | None) -> Hunt:
    if lead is not None:
        from outwood.engines import scoping

    leads = [] if lead is None else scoping.with_leads(job, lead)
    # A baseline of part of the logs would replace a whole one.
    scene, kept, inventory, counts = summarised(job, keeps_going=not learning)
    scene.began, last = counts.span
    if job.filters.new and not job.baseline and last - scene.began <= SHORTEST_PAST_SECONDS * MICROSECONDS:
        raise InputError("--new needs a past to compare with; give a --baseline, or logs of two days or more.")
    job.progress("Scoring", 0, 0)
    scene.may_learn = learning or bool(counts.misdated and not job.baseline)
    ranking = Pipeline(job.catalogue, job.spec, job.seed, learning=learning, only_new=job.filters.new)(scene)
    parts = [RankedEvents(ranking, kept)]
    if counts.misdated:
        parts.append(judge_misdated(job, counts, ranking))
        ranking = ranked_together(ranking, parts[1].ranking)
    scope, selections, usual = None, dict[str, Any](), USUAL_TOP
    if leads:
        ranking, scope, selections, warnings = scoping.scoped(job, leads, ranking, parts, counts.span)
        inventory.warnings += warnings
        usual = max(usual, len(scope.findings))
    passed, top = job.filters.passed(ranking), usual if top is None else top
    findings = ranking.findings(passed.head(top or len(passed)), job.mask)
    summary = summary_of(job, inventory, counts, ranking, parts)
    return Hunt(
        findings, summary, ranking.stories(findings, job.mask), ranking, passed, parts, job.mask, scope, selections
    )
