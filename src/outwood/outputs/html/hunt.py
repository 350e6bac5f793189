"""The page for `outwood hunt --report`."""

import shlex
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from outwood.findings import attack
from outwood.findings.detail import Detail, RecordsDetail
from outwood.findings.record import Event, Finding, Severity, Story, Summary
from outwood.formats.files import PathLike
from outwood.outputs.html.page import render_page, save_page
from outwood.outputs.html.pictures import pictures
from outwood.outputs.text import described, kind_label, parties, period, stories, story_line

# These keep the page under 5 MB, however large the logs.
MOST_LISTED, MOST_DRAWN, MOST_ON_TIMELINE, MOST_STORIES = 150, 25, 20, 10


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
    stories: Sequence[Story] = ()


def write_report(chapters: Sequence[Chapter], path: PathLike, note: str = "") -> None:
    save_page(render_report(chapters, note=note), path)


def render_report(chapters: Sequence[Chapter], template: str = "hunt.html", **extra: Any) -> str:
    """`extra` is for the template. With `link`, a function from a host, name or account to a URL, each becomes a link.

    `actions` and `story_actions` name templates to include with each `finding` and `story`.
    """
    counts = sum((Counter(chapter.summary.by_severity) for chapter in chapters), Counter[Severity]())
    parts = [_part(chapter, MOST_LISTED // len(chapters)) for chapter in chapters]
    kinds = sorted({card["kind"] for part in parts for card in part["cards"]})
    return render_page(
        template,
        parts=parts,
        counts={each: counts[each] for each in reversed(Severity)},
        kinds=kinds,
        **{"note": "", **extra},
    )


def _part(chapter: Chapter, most: int) -> dict[str, Any]:
    listed, summary = chapter.findings[:most], chapter.summary
    details = dict(enumerate(chapter.details(listed[:MOST_DRAWN]))) if listed else {}
    cards = [_card(finding, details.get(place), chapter) for place, finding in enumerate(listed)]
    return {
        "title": chapter.title,
        "summary": summary,
        "period": f"{period(summary.first_seen, summary.last_seen)} {summary.timezone}",
        "ends": [moment[:16].replace("T", " ") for moment in (summary.first_seen, summary.last_seen)],
        "checked": ", ".join(kind_label(kind).lower().replace("dns", "DNS") for kind in chapter.checked),
        "cards": cards,
        "ids": {finding.id for finding in listed},
        "told": chapter.stories,
        "stories": [
            (story_line(story), [cards[listed.index(finding)] for finding in story])
            for story in [each for each in stories(listed) if len(each) > 1][:MOST_STORIES]
        ],
        "timeline": cards[:MOST_ON_TIMELINE],
        "unlisted": summary.findings - len(listed),
        "undrawn": len(listed) - len(details),
    }


def _card(finding: Finding, detail: Detail | None, chapter: Chapter) -> dict[str, Any]:
    start, end, first, last = (
        datetime.fromisoformat(moment).timestamp()
        for moment in (chapter.summary.first_seen, chapter.summary.last_seen, finding.first_seen, finding.last_seen)
    )
    left, right = (100 * min(max((moment - start) / max(end - start, 1), 0), 1) for moment in (first, last))
    return {
        "finding": finding,
        "kind": kind_label(finding.kind),
        "parties": parties(finding, "\u2192"),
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
        "pictures": pictures(finding, detail) if detail else [],
        "evidence": _evidence(finding, detail),
        "command": " ".join(map(_shell_word, [*chapter.command, "--records", finding.id])),
    }


def _shell_word(word: str) -> str:
    """Quoted so that a shell takes it as it is. Control characters are spelled out, which quotes alone would not do."""
    if word.isprintable():
        return shlex.quote(word)
    return "$'" + "".join(f"\\x{byte:02x}" for byte in word.encode(errors="surrogateescape")) + "'"


def _evidence(finding: Finding, detail: Detail | None) -> tuple[list[str], list[list[str]]]:
    if events := [each for each in finding.evidence if isinstance(each, Event)]:
        rows = [
            [each.time[:19].replace("T", " "), each.log, each.pc or "", each.detail or "", each.id or ""]
            for each in events
        ]
        return ["Time", "Log", "Machine", "Detail", "Id"], rows
    return detail.examples if isinstance(detail, RecordsDetail) else (["uid"], [[str(uid)] for uid in finding.evidence])
