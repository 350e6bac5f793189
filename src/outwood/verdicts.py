"""From a hunt's finding to a verdict on it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import msgspec

from outwood.analysis.verdicts.file import Subject, add_verdict, verdicts_file
from outwood.errors import InputError
from outwood.findings.record import Finding
from outwood.settings import Settings

if TYPE_CHECKING:
    from outwood.analysis.ranking.pipeline import Ranking
    from outwood.engines.result import Hunt

# A flood is one finding of millions, and only the first few become patterns.
MOST_BEHAVIOURS = 100_000


def record_verdict(result: "Hunt", finding: Finding, verdict: str, why: str, settings: Settings) -> list[str]:
    """`verdict` is "benign" or "threat". It goes to the file that the settings name, or else to this account's own.

    Returns warnings, such as of a colleague's verdict that goes against this one.
    """
    ranking = result.ranking
    if ranking.ids(result.mask, ranking.order.filter(rank=finding.rank)) != [finding.id]:
        raise InputError(f"The finding {finding.id} is not from this hunt.")
    return add_verdict(verdicts_file(settings), finding.id, verdict, why, subjects(ranking, [finding])[finding.id])


def subjects(ranking: "Ranking", findings: Sequence[Finding]) -> dict[str, Subject]:
    """By id."""
    # Listing and undoing verdicts need not wait for these.
    import polars as pl

    from outwood.analysis.verdicts.similarity import Traits

    by_rank, network, told = {each.rank: each for each in findings}, ranking.scene.site.network, {}
    for _, found in ranking.found_in(ranking.order.filter(pl.col("rank").is_in(list(by_rank)))):
        order = found.select("rank", "score", "own").with_row_index().sort("score", "own", descending=True)
        strongest = found[order.filter(pl.int_range(pl.len()).over("rank") < MOST_BEHAVIOURS)["index"]]
        for (kind,), rows in (
            strongest.with_columns(pl.first("kind").over("rank")).partition_by("kind", as_dict=True).items()
        ):
            detection = ranking.detections[kind]
            for rank, patterns in Traits(detection, rows, network).patterns("rank").items():
                told[by_rank[rank].id] = Subject(
                    title=by_rank[rank].title, kind=detection.family_name, view=detection.view.name, patterns=patterns
                )
    return told


def drafts_of(ranking: "Ranking", findings: Sequence[Finding]) -> dict[str, Any]:
    """By id, all that it takes to allow or mark a finding later, in plain types."""
    from outwood.analysis.ranking.rule_drafts import draft_rules

    known, rules = msgspec.to_builtins(subjects(ranking, findings)), draft_rules(ranking, findings)
    return {each.id: {"rule": rules[each.id], "subject": known[each.id]} for each in findings}
