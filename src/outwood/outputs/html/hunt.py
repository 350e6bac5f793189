"""The page for `outwood hunt --report`."""

import re
from collections import ChainMap, Counter
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from itertools import chain, takewhile
from typing import Any, NamedTuple

import polars as pl

from outwood.analysis.ranking.rule_drafts import Draft
from outwood.analysis.verdicts.file import Verdict
from outwood.common.storage.places import PathLike
from outwood.findings import attack
from outwood.findings.detail import Detail, RecordsDetail
from outwood.findings.record import Event, Finding, Severity, Status, Story, Summary
from outwood.findings.scope import Scope
from outwood.logs.entities.accounts import Accounts
from outwood.outputs.html.commands import typed
from outwood.outputs.html.page import render_page, save_page
from outwood.outputs.html.pictures import pictures
from outwood.outputs.html.scope import scope_part
from outwood.outputs.rules import as_toml
from outwood.outputs.text import described, kind_label, not_shown, parties, period, shown_stories
from outwood.settings import is_network

# These keep the page under 5 MB, however large the logs.
MOST_LISTED, MOST_DRAWN, MOST_ON_TIMELINE, MOST_SEARCHABLE_TEXT = 150, 25, 20, 1_500_000
# How many characters of a table fit across A4.
PAPER_WIDTH = 115
MOST_ACCOUNTS = 50
LOGON_RESULTS = {True: "Let in", False: "Refused", None: "Tried, result unknown"}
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
    verdicts: Mapping[str, Sequence[Verdict]] = {}
    """Those in force, by finding."""
    accounts: Accounts = Accounts()


def write_report(chapters: Sequence[Chapter], path: PathLike, note: str = "") -> None:
    save_page(render_page("hunt.html", **report_context(chapters, note)), path)


def report_context(chapters: Sequence[Chapter], note: str = "") -> dict[str, Any]:
    """What hunt.html needs. All the slow work is here, so a page that changes can keep this and render it again.

    The template may be given more. `link` makes a URL for a host, name or account, and `around` one for a time.
    `actions`, `records_actions`, `story_actions` and `scope_actions` name templates to include with each of those.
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
    return {
        "parts": parts,
        "stories": stories,
        "counts": {each: counts[each] for each in reversed(Severity)},
        "kinds": sorted({card["kind"] for part in parts for card in part["cards"]}),
        "verdicts": {key: each for chapter in chapters for key, each in chapter.verdicts.items()},
        "note": note,
    }


def _part(chapter: Chapter, sharing: int) -> dict[str, Any]:
    listed, summary = chapter.findings[: MOST_LISTED // sharing], chapter.summary
    details = chapter.details(listed) if listed else []
    in_story = {key: [*story.hosts, *story.users] for story in chapter.stories for key in story.findings}
    cards = {
        finding.id: _card(finding, detail, chapter, in_story.get(finding.id, []), drawn=place < MOST_DRAWN)
        for place, (finding, detail) in enumerate(zip(listed, details, strict=True))
    }
    _add_filters(list(cards.values()), details, chapter.accounts)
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
    reached = chapter.scope.contain if chapter.scope else []
    on_timeline = {finding.id for finding in listed[:MOST_ON_TIMELINE]}
    return {
        "title": chapter.title,
        "summary": summary,
        "scope": chapter.scope and scope_part(chapter.scope, chapter.command, cards),
        "in_scope": _pattern({name for each in reached for name in (each.name, each.address) if name}),
        "checked": ", ".join(kind_label(kind).lower().replace("dns", "DNS") for kind in chapter.checked),
        "cards": list(cards.values()),
        "stories": stories,
        "timeline": [card for each in stories for card in each["cards"] if card["finding"].id in on_timeline],
        "unlisted": not_shown(summary, listed),
        "undrawn": max(len(listed) - MOST_DRAWN, 0),
        "unsearchable": _share_out(list(cards.values()), MOST_SEARCHABLE_TEXT // sharing),
    }


def _add_filters(cards: list[dict[str, Any]], details: Sequence[Detail], accounts: Accounts) -> None:
    """Sorts each card's parties into `machines` and `users`, each under one name, and what else is `searched`."""
    labels = [
        {spelling.lower(): label for spelling, label in each.machines.items()}
        if isinstance(each, RecordsDetail)
        else {}
        for each in details
    ]
    # An address changes hands, so only a name can be looked up in another finding.
    by_name = {spelling: label for each in labels for spelling, label in each.items() if not is_network(spelling)}
    users = [
        [*filter(None, [card["finding"].user]), *_distinct(each, "user")]
        for card, each in zip(cards, details, strict=True)
    ]
    account = accounts.spellings(pl.Series([user for each in users for user in each], dtype=pl.String).unique())
    for card, detail, own, named in zip(cards, details, labels, users, strict=True):
        machine, is_user = ChainMap(own, by_name), set(named)
        hosts = (machine.get(each.lower(), each) for each in card["everyone"] if each not in is_user)
        card["filters"] = {"machines": list(dict.fromkeys(hosts)), "users": sorted(set(map(account, named)))}
        card["filters"]["searched"] = sorted(card["everyone"].keys() - set(chain(*card["filters"].values())))
        card["filters"]["searched"] += _distinct(detail, "hashes")


def _distinct(detail: Detail, field: str) -> list[str]:
    if not isinstance(detail, RecordsDetail) or field not in detail.records:
        return []
    return detail.records[field].drop_nulls().unique(maintain_order=True).to_list()


def _accounts_tried(detail: Detail) -> list[tuple[str, list[str], int]]:
    """A few examples cannot show every account of a spray. Each sort has a label, some names, and how many more."""
    if len(users := _distinct(detail, "user")) < 2:
        return []
    assert isinstance(detail, RecordsDetail)
    sorts = {"Accounts": users}
    if "success" in detail.records:
        best = detail.records.drop_nulls("user").group_by("user", maintain_order=True).agg(pl.max("success"))
        results = LOGON_RESULTS.items()
        sorts = {label: best.filter(pl.col("success").eq_missing(each))["user"].to_list() for each, label in results}
    return [(label, own[:MOST_ACCOUNTS], max(len(own) - MOST_ACCOUNTS, 0)) for label, own in sorts.items() if own]


def _share_out(cards: list[dict[str, Any]], room: int) -> int:
    """Gives each card the texts by which its parties are found, the shortest first. Counts the cards that were cut."""
    texts = [(card, name, "\n".join(values)) for card in cards for name, values in card["filters"].items()]
    cut = set()
    for place, (card, name, whole) in enumerate(sorted(texts, key=lambda each: len(each[2]))):
        share = room // (len(texts) - place)
        card["filters"][name] = whole if len(whole) <= share else whole[:share].rpartition("\n")[0]
        room -= len(card["filters"][name])
        if len(whole) > share:
            cut.add(card["finding"].id)
    return len(cut)


def _named(finding: Finding) -> list[str]:
    listed = [*finding.sources, *finding.via, *finding.destinations, *finding.domains, *finding.names.values()]
    return [each for each in (finding.destination, finding.user, *listed) if each]


def _pattern(values: set[str]) -> re.Pattern[str]:
    """Finds these values in a sentence, but not inside a longer address or name."""
    choices = "|".join(map(re.escape, sorted(values, key=len, reverse=True))) or "(?!)"
    return re.compile(rf"(?<![\w.-])({choices})(?![\w-]|\.\w)")


def _card(finding: Finding, detail: Detail, chapter: Chapter, in_story: list[str], drawn: bool) -> dict[str, Any]:
    start, end, first, last = (
        datetime.fromisoformat(moment).timestamp()
        for moment in (chapter.summary.first_seen, chapter.summary.last_seen, finding.first_seen, finding.last_seen)
    )
    left, right = (100 * min(max((moment - start) / max(end - start, 1), 0), 1) for moment in (first, last))
    header, rows = _evidence(finding, detail)
    others = detail.parties if isinstance(detail, RecordsDetail) else ()
    sentences = " ".join([finding.title, *(reason.text for reason in finding.reasons)])
    return {
        "finding": finding,
        "local": not isinstance(detail, RecordsDetail),
        "accounts": _accounts_tried(detail),
        "kind": kind_label(finding.kind),
        "parties": parties(finding, "\u2192"),
        "known": _pattern({*_named(finding), *(each for each in (*others, *in_story) if each in sentences)}),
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
        "lacks_paths": "PATH" in chapter.command,
        "mark": "",
    }


def _dismissal(finding_id: str, rule: Draft | None, chapter: Chapter) -> dict[str, str]:
    outwood = list(takewhile(lambda word: word != "hunt", chapter.command))
    return {
        "mark": typed([*outwood, "mark", finding_id, "benign", "--why", REASON]),
        "undo": typed([*outwood, "mark", finding_id, "--undo"]),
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
