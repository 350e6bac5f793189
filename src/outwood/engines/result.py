"""What a hunt gives back, with the way from its findings to their records."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple, Protocol

import polars as pl
from msgspec import structs

from outwood.analysis.behaviours.table import Kept
from outwood.analysis.behaviours.view import Scene
from outwood.analysis.ranking.pipeline import Judged, Ranking
from outwood.analysis.ranking.record_scores import Scorecard, behaviour_scores, key_scores, scorecards
from outwood.analysis.ranking.rule_drafts import draft_rules
from outwood.analysis.verdicts.file import Book, Verdict
from outwood.common.shards import Shards, T
from outwood.common.storage.places import PathLike
from outwood.engines.spool import Spool
from outwood.errors import InputError
from outwood.findings.detail import Detail, RecordsDetail
from outwood.findings.pseudonyms import Mask
from outwood.findings.record import HIGH, Finding, Story, Summary
from outwood.findings.scope import Link, Scope
from outwood.logs.events.as_logged import without_originals
from outwood.logs.events.kind import Events
from outwood.outputs.records import write_scores

if TYPE_CHECKING:
    from outwood.analysis.scope.selection import Selection
    from outwood.outputs.html.hunt import Chapter


class Scores(NamedTuple):
    """All that goes into one file of scores."""

    cards: list[tuple[Scorecard, Shards]]
    tables: list[pl.DataFrame]
    """Those that need no card."""
    finish: Callable[[pl.DataFrame], pl.DataFrame]
    """Masks a part, and gives it the columns of all."""


class KeptEvents(Kept, Protocol):
    def scores(self, scores: Scores) -> Iterator[pl.DataFrame]: ...

    def write_scores(self, scores: Scores, path: PathLike) -> None:
        write_scores(self.scores(scores), path)


@dataclass(frozen=True)
class SpooledEvents(KeptEvents):
    spool: Spool

    def gather(self, events: Events, work: Callable[[pl.DataFrame], T]) -> Iterator[T]:
        return map(work, self.spool.frames(events))

    def scores(self, scores: Scores) -> Iterator[pl.DataFrame]:
        for card, shards in scores.cards:
            links = pl.concat(shards.gather(card.links))
            yield from map(scores.finish, self.gather(card.digest.events, partial(card, links)))
        yield from map(scores.finish, scores.tables)


@dataclass(frozen=True)
class MaskedEvents:
    """Without the secrets that their command lines had."""

    kept: Kept

    def gather(self, events: Events, work: Callable[[pl.DataFrame], T]) -> Iterator[T]:
        return self.kept.gather(events, lambda rows: work(without_originals(rows)))


class RankedEvents(NamedTuple):
    ranking: Ranking
    kept: KeptEvents


@dataclass(frozen=True)
class AllEvents:
    parts: Sequence[RankedEvents]

    def gather(self, events: Events, work: Callable[[pl.DataFrame], T]) -> Iterator[T]:
        return chain(*(each.kept.gather(events, work) for each in self.parts))


@dataclass(frozen=True)
class Hunt:
    findings: list[Finding]
    summary: Summary
    stories: list[Story]
    """Those that hold some of `findings`, the most serious first."""
    ranking: Ranking = field(repr=False, compare=False)
    passed: pl.DataFrame = field(repr=False, compare=False)
    """The ranking's order, of all that passed the filters."""
    parts: list[RankedEvents] = field(repr=False, compare=False)
    """What was ranked apart: the logs' own period, and then any misdated records."""
    mask: Mask = field(repr=False, compare=False)
    scope: Scope | None = None
    """How far the incident reaches, if a lead was given."""
    selections: Mapping[str, "Selection"] = field(default_factory=dict, repr=False, compare=False)
    """By id, the records of the scope's links. The rest have their findings'."""

    @property
    def scene(self) -> Scene:
        return self.ranking.scene

    def scores(self) -> pl.DataFrame:
        """A score for each record, or for each user-day. Higher is more suspicious."""
        return pl.concat(self.parts[0].kept.scores(self._scores()))

    def to_frame(self) -> pl.DataFrame:
        """A row for each of `findings`, with the fields of their JSON."""
        from outwood.outputs.frames import findings_frame

        return findings_frame(self.findings)

    def write_scores(self, path: PathLike) -> None:
        self.parts[0].kept.write_scores(self._scores(), path)

    def records(self, finding: Finding | Link, *, as_logged: bool = True) -> pl.DataFrame:
        """The events behind a finding or a scope's link, in time order. Without `as_logged`, passwords are masked."""
        if finding.id in self.selections:
            every = AllEvents(self.parts)
            return self.selections[finding.id].records(every if as_logged else MaskedEvents(every), self.mask)
        if isinstance(finding, Link):
            own = self.ranking.order.filter(pl.Series(self.ranking.ids(self.mask)) == finding.id)
            [finding] = self.ranking.findings(own, self.mask)
        [(judged, found, kept)] = self._found([finding])
        return judged.behaviours.records(found, kept if as_logged else MaskedEvents(kept), self.mask)

    def write_indicators(self, path: PathLike) -> None:
        """The scope's, to a .csv file, or as a STIX 2.1 bundle to a .json file."""
        from outwood.outputs.indicators import NOT_MASKED, write_indicators

        if self.mask.key or not self.scope:
            raise InputError(NOT_MASKED if self.scope else "Only a hunt that was given a lead has indicators.")
        write_indicators(self.scope, path)

    def report(self, path: PathLike, command: Sequence[str] = ("outwood", "hunt", "PATH")) -> None:
        """Write one offline page. `command` is how its reader can repeat this hunt."""
        from outwood.outputs.html.hunt import write_report

        write_report([self.chapter(command)], path)

    def chapter(self, command: Sequence[str], title: str = "") -> "Chapter":
        """For a report, which also has the high and critical findings that `top` left out."""
        from outwood.outputs.html.hunt import MOST_LISTED, Chapter

        findings, stories, ranking = self.findings, self.stories, self.ranking
        wanted = (pl.col("severity") >= HIGH) | (pl.col("on_path") if self.scope else False)
        if len(serious := self.passed.filter(wanted).head(MOST_LISTED)) > len(findings):
            findings = ranking.findings(serious, self.mask)
            stories = ranking.stories(findings, self.mask)
        views = {each.behaviours.view for each in ranking.views}
        checked = list(dict.fromkeys(each.name for each in ranking.detections if each.view in views))
        drafter = None if self.mask.key else partial(draft_rules, ranking)
        verdicts, accounts = self.verdicts(ranking.book), ranking.scene.site.network.accounts
        return Chapter(
            title, findings, self.summary, self.details, checked, command, stories, drafter, self.scope, verdicts,
            accounts,
        )  # fmt: skip

    def verdicts(self, book: Book) -> dict[str, list[Verdict]]:
        """By a finding's id as shown. Under a mask they have no author, reason or subject, which may name anyone."""
        verdicts, shown = book.verdicts, {}
        if self.mask.key and verdicts:
            masked = self.ranking.ids(self.mask)
            shown = dict(zip([*self.ranking.ids(Mask()), *masked], masked * 2, strict=True))
            verdicts = [structs.replace(each, author="", why="", subject=None) for each in verdicts if each.id in shown]
        by_finding: dict[str, list[Verdict]] = {}
        for each in verdicts:
            by_finding.setdefault(shown.get(each.id, each.id), []).append(each)
        return by_finding

    def gather(self, events: Events, work: Callable[[pl.DataFrame], T], as_logged: bool = False) -> Iterator[T]:
        """The work's result for each batch of the events that were kept."""
        every = AllEvents(self.parts)
        return (every if as_logged else MaskedEvents(every)).gather(events, work)

    def details(self, findings: Sequence[Finding]) -> list[Detail]:
        kinds, details = dict(self.ranking.order.select("rank", "kind").iter_rows()), {}
        for judged, found, kept in self._found(findings):
            own = [each for each in findings if each.rank in found["rank"]]
            made = judged.behaviours.details(
                found, own, partial(behaviour_scores, self.ranking, judged), kept, self.mask
            )
            for finding, detail in zip(own, made, strict=True):
                if isinstance(detail, RecordsDetail):
                    detail = replace(detail, pictures=self.ranking.detections[kinds[finding.rank]].pictures)
                details[finding.rank] = detail
        return [details[each.rank] for each in findings]

    def _found(self, findings: Sequence[Finding]) -> Iterator[tuple[Judged, pl.DataFrame, KeptEvents]]:
        shown = self.ranking.order.filter(pl.col("rank").is_in([each.rank for each in findings]))
        return ((*each, kept) for ranking, kept in self.parts for each in ranking.found_in(shown))

    def _scores(self) -> Scores:
        tables, cards = list(key_scores(self.ranking, self.mask)), list(scorecards(self.parts[0].ranking))
        for ranking, kept in self.parts[1:]:
            tables += kept.scores(Scores(list(scorecards(ranking)), [], lambda part: part))
        names = [*["uid"] * bool(cards or not tables), *(name for table in tables for name in table.columns[:-1])]
        layout = pl.DataFrame(schema={**dict.fromkeys(names, pl.String), "score": pl.Float64})
        # With nothing to score, a file still gets its header.
        return Scores(cards, tables or [layout], partial(_finished, layout, self.mask))


def _finished(layout: pl.DataFrame, mask: Mask, part: pl.DataFrame) -> pl.DataFrame:
    part = part.with_columns(mask.uids(part["uid"])) if "uid" in part else part
    return pl.concat([layout, part.cast({"score": pl.Float64})], how="diagonal")
