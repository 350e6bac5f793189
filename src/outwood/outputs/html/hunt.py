"""The page for `outwood hunt --report`."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from itertools import takewhile
from typing import Any, NamedTuple

from outwood.analysis.ranking.rule_drafts import Draft
from outwood.common.storage.places import PathLike
from outwood.findings import attack
from outwood.findings.detail import Detail, RecordsDetail
from outwood.findings.record import Event, Finding, Severity, Status, Story, Summary
from outwood.findings.scope import Scope
from outwood.outputs.html.commands import typed
from outwood.outputs.html.page import render_page, save_page
from outwood.outputs.html.pictures import pictures
from outwood.outputs.html.scope import scope_part
from outwood.outputs.rules import as_toml
from outwood.outputs.text import described, kind_label, not_shown, parties, period, shown_stories, to_the_minute

# These keep the page under 5 MB, however large the logs.
MOST_LISTED, MOST_DRAWN, MOST_ON_TIMELINE, MOST_SEARCHABLE_TEXT = 150, 25, 20, 1_500_000
# How many characters of a table fit across A4.
PAPER_WIDTH = 115
REASON = "Say why this is expected"


class Chapter(NamedTuple):
    """One hunt's part of the page."""

    title: str
    findings: Sequence[Finding]
    summary: Summary
    details: Callable[[Sequence[Finding]], Sequence[Detail]]
    checked: Sequence[str]
    """The kinds of finding that the logs could have given."""
    command: Sequence[str]
    """The words that repeat the hunt."""
    stories: Sequence[Story]
    rules: Callable[[Sequence[Finding]], Mapping[str, Draft | None]] | None = None
    """Drafts the findings' allow rules. None where names are masked, since no rule or verdict would then match."""
    scope: Scope | None = None


def write_report(chapters: Sequence[Chapter], path: PathLike, note: str = "") -> None:
    save_page(render_report(chapters, note=note), path)


def render_report(chapters: Sequence[Chapter], template: str = "hunt.html", **extra: Any) -> str:
    """`extra` is for the template. With `link`, a function from a host, name or account to a URL, each becomes a link.

    `actions` and `story_actions` name templates to include with each `finding` and `story`.
    """
    counts = sum((Counter(chapter.summary.by_severity) for chapter in chapters), Counter[Severity]())
    parts = [_part(chapter, len(chapters)) for chapter in chapters]
    stories = sorted(
        (each for part in parts for each in part["stories"]),
        key=lambda s: (list(Status).index(s["told"].status), -s["told"].story.severity.level),
    )
    for number, each in enumerate(stories, 1):
        each["number"] = number
        for card, (label, _) in zip(each["cards"], each["told"].numbered(number), strict=True):
            card["number"] = label
    return render_page(
        template,
        parts=parts,
        stories=stories,
        counts={each: counts[each] for each in reversed(Severity)},
        kinds=sorted({card["kind"] for part in parts for card in part["cards"]}),
        **{"note": "", **extra},
    )


def _part(chapter: Chapter, sharing: int) -> dict[str, Any]:
    listed, summary = chapter.findings[: MOST_LISTED // sharing], chapter.summary
    details = chapter.details(listed) if listed else []
    cards = {
        finding.id: _card(finding, detail, chapter, drawn=place < MOST_DRAWN)
        for place, (finding, detail) in enumerate(zip(listed, details, strict=True))
    }
    for key, rule in chapter.rules(listed).items() if chapter.rules else ():
        cards[key] |= _dismissal(key, rule, chapter)
    stories: list[dict[str, Any]] = [
        {
            "told": each,
            "cards": [cards[step.id] for step in each.steps],
            "known": _pattern({*each.story.hosts, *each.story.users}.union(*map(_named, each.steps))),
        }
        for each in shown_stories(chapter.stories, listed)
    ]
    on_timeline = {finding.id for finding in listed[:MOST_ON_TIMELINE]}
    return {
        "title": chapter.title,
        "summary": summary,
        "scope": chapter.scope and scope_part(chapter.scope, chapter.command, cards),
        "period": f"{period(summary.first_seen, summary.last_seen)} {summary.timezone}",
        "ends": [to_the_minute(moment) for moment in (summary.first_seen, summary.last_seen)],
        "checked": ", ".join(kind_label(kind).lower().replace("dns", "DNS") for kind in chapter.checked),
        "cards": list(cards.values()),
        "stories": stories,
        "timeline": [card for each in stories for card in each["cards"] if card["finding"].id in on_timeline],
        "unlisted": not_shown(summary, listed),
        "undrawn": max(len(listed) - MOST_DRAWN, 0),
        "unsearchable": _share_out(list(cards.values()), MOST_SEARCHABLE_TEXT // sharing),
    }


def _share_out(cards: list[dict[str, Any]], room: int) -> int:
    """Gives each card the text by which its hosts are found, the shortest first. Counts those that had to be cut."""
    cut = 0
    for place, card in enumerate(sorted(cards, key=lambda card: len(card["everyone"]))):
        whole, share = "\n".join(card["everyone"]), room // (len(cards) - place)
        card["searchable"] = whole if len(whole) <= share else whole[:share].rpartition("\n")[0]
        room -= len(card["searchable"])
        cut += len(whole) > share
    return cut


def _named(finding: Finding) -> list[str]:
    listed = [*finding.sources, *finding.via, *finding.destinations, *finding.domains, *finding.names.values()]
    return [each for each in (finding.destination, finding.user, *listed) if each]


def _pattern(values: set[str]) -> re.Pattern[str]:
    """Finds these values in a sentence, but not inside a longer address or name."""
    choices = "|".join(map(re.escape, sorted(values, key=len, reverse=True))) or "(?!)"
    return re.compile(rf"(?<![\w.-])({choices})(?![\w-]|\.\w)")


def _card(finding: Finding, detail: Detail, chapter: Chapter, drawn: bool) -> dict[str, Any]:
    start, end, first, last = (
        datetime.fromisoformat(moment).timestamp()
        for moment in (chapter.summary.first_seen, chapter.summary.last_seen, finding.first_seen, finding.last_seen)
    )
    left, right = (100 * min(max((moment - start) / max(end - start, 1), 0), 1) for moment in (first, last))
    header, rows = _evidence(finding, detail)
    others = detail.parties if isinstance(detail, RecordsDetail) else ()
    return {
        "finding": finding,
        "kind": kind_label(finding.kind),
        "parties": parties(finding, "\u2192"),
        "known": _pattern(set(_named(finding))),
        "everyone": dict.fromkeys([*_named(finding), *others]),
        "period": period(finding.first_seen, finding.last_seen),
        "first": first,
        "hosts": [
            (label, [described(address, finding) for address in addresses], total - len(addresses))
            for label, addresses, total in (
                ("From", finding.sources, finding.source_count),
                ("To", finding.destinations, finding.destination_count),
                ("Through", finding.via, len(finding.via)),
            )
            if addresses
        ],
        "bar": f"margin-left: min({left:.2f}%, 100% - 6px); width: {right - left:.2f}%",
        "attack": [
            f"{each.technique} {attack.name_of(each.technique)} ({attack.name_of(each.tactic)})"
            for each in finding.attack
        ],
        "pictures": pictures(finding, detail) if drawn else [],
        "evidence": (header, rows),
        "wide": sum(max(map(len, column)) + 1 for column in zip(header, *rows, strict=True)) > PAPER_WIDTH,
        "command": typed([*chapter.command, "--records", finding.id]),
        "mark": "",
    }


def _dismissal(finding_id: str, rule: Draft | None, chapter: Chapter) -> dict[str, str]:
    outwood = takewhile(lambda word: word != "hunt", chapter.command)
    return {
        "mark": typed([*outwood, "mark", finding_id, "benign", "--why", REASON]),
        "rule": as_toml({"why": REASON, **rule}) if rule else "",
    }


def _evidence(finding: Finding, detail: Detail) -> tuple[list[str], list[list[str]]]:
    if isinstance(detail, RecordsDetail):
        return detail.examples
    rows = [
        [each.time[:19].replace("T", " "), each.log, each.pc or "", each.detail or "", each.id or ""]
        for each in finding.evidence
        if isinstance(each, Event)
    ]
    return ["Time", "Log", "Machine", "Detail", "Id"], rows
