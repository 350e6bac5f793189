"""Sums up each story."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import polars as pl

from outwood.common import units
from outwood.findings.pseudonyms import Mask
from outwood.findings.record import MEDIUM, Finding, Severity, Story, kind_in_words
from outwood.logs.entities.hosts import Hosts

MOST_NAMED, MOST_TOLD = 3, 6


def stories_of(told: pl.DataFrame, findings: Sequence[Finding], hosts: Hosts, mask: Mask) -> Iterator[Story]:
    """`told` is the rows of the order for whole stories, with each finding's `id` and the `name` of its kind."""
    shown = {each.id: each for each in findings}
    for (rank,), steps in told.sort("story_rank", "step").partition_by("story_rank", as_dict=True).items():
        own, users = _involved(steps, "hosts"), _involved(steps, "users")
        worst = max(steps["severity"])
        if len(steps) == 1:
            title = shown[steps["id"][0]].title
        else:
            # The low steps of a serious story would crowd its title.
            chief = steps.filter(pl.col("severity") >= min(worst, MEDIUM)).sort("rank").head(MOST_TOLD).sort("step")
            title = f"{_who(chief, hosts, mask)}: {course(chief['name'])}"
        yield Story(
            rank=rank,
            severity=list(Severity)[worst],
            title=title,
            hosts=[mask.peer(each) for each in own],
            users=[mask("user", each) for each in users],
            findings=steps["id"].to_list(),
        )


def _involved(steps: pl.DataFrame, column: str) -> list[str]:
    return steps[column].explode().drop_nulls().unique(maintain_order=True).to_list()


def _who(steps: pl.DataFrame, hosts: Hosts, mask: Mask) -> str:
    own, users = _involved(steps, "hosts"), _involved(steps, "users")
    # Each address is named as it was when it entered the story.
    entries = steps.select("hosts", "began").reverse().iter_rows()
    names = {address: name for entry in entries for address, name in hosts.names_at(*entry).items()}
    parties = [
        *(f"{mask('site', names[each])} ({mask.peer(each)})" if each in names else mask.peer(each) for each in own),
        *(mask("user", each) for each in users),
    ] or ["Several hosts"]
    more = len(parties) - MOST_NAMED
    return units.listed(parties[:MOST_NAMED] + [f"{more:,} more"] * (more > 0))


def course(kinds: Iterable[str]) -> str:
    runs = [(kind_in_words(kind), len(list(run))) for kind, run in groupby(kinds)]
    return ", then ".join(label + {1: "", 2: " twice"}.get(times, f" {times:,} times") for label, times in runs)
