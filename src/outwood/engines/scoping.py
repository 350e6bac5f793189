"""Adds the scope of an incident to a hunt that was given a lead."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from outwood.analysis.ranking.pipeline import Ranking
from outwood.analysis.scope.leads import Lead, read_leads
from outwood.analysis.scope.raising import raised
from outwood.analysis.scope.selection import Selection
from outwood.analysis.scope.tracing import not_found, trace
from outwood.analysis.scope.wording import Writer
from outwood.engines.job import Job
from outwood.engines.result import AllEvents, MaskedEvents, RankedEvents
from outwood.findings.scope import Scope


class Scoped(NamedTuple):
    ranking: Ranking
    scope: Scope
    selections: dict[str, Selection]
    warnings: list[str]


def with_leads(job: Job, given: str | Sequence[str]) -> list[Lead]:
    """A sensor's hashes of files are read only for those that are listed, so the job's list gains the leads'."""
    leads = read_leads(given, job.settings)
    if hashes := [each.hash for each in leads if each.hash]:
        job.indicators = replace(job.indicators.including(hashes), has_hashes=True)
    return leads


def scoped(job: Job, leads: list[Lead], ranking: Ranking, parts: list[RankedEvents], span: tuple[int, int]) -> Scoped:
    job.progress("Scoping", 0, 0)
    traced = trace(leads, ranking, MaskedEvents(AllEvents(parts)), span, job.mask)
    ranking = raised(ranking, [each.finding.rank for each in traced.on_path])
    cited = [each.records for each in traced.case.doubtful.values() if isinstance(each.records, int)]
    needed = ranking.order.filter(pl.col("on_path") | pl.col("old_rank").is_in(cited))
    findings = dict(zip(needed["old_rank"], ranking.findings(needed, job.mask), strict=True))
    scope, selections = Writer(traced, ranking.scene.site, findings, job.mask).scope()
    return Scoped(ranking, scope, selections, [job.mask.message(not_found(each), []) for each in traced.absent])
