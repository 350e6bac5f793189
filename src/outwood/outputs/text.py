"""Words that every output shares. Logs are written by attackers, so their text is kept inert."""

import unicodedata
from collections.abc import Iterable, Sequence
from itertools import groupby

from outwood.findings.record import Finding, Summary

# Controls, and the invisible characters that reorder or break a line.
UNSAFE_CATEGORIES = {"Cc", "Cf", "Cs", "Zl", "Zp"}
# A spreadsheet runs a cell that starts with one of these.
FORMULA_START = r"^(\s*[=+\-@]|[\t\r])"
CONTROLS = r"[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]"


def printable(text: str) -> str:
    """Spell out whatever a terminal would act on, or hide."""
    if text.isprintable():
        return text
    return "".join(
        char.encode("unicode_escape").decode() if unicodedata.category(char) in UNSAFE_CATEGORIES else char
        for char in text
    )


def kind_label(kind: str) -> str:
    return kind.replace("-", " ").capitalize().replace("Dns", "DNS")


def parties(finding: Finding, arrow: str = "->") -> str:
    source = finding.source or f"{finding.source_count:,} hosts"
    destination = (
        finding.destination or f"{finding.destination_count:,} {'domains' if finding.services == ['dns'] else 'hosts'}"
    )
    if not finding.sources and finding.user:
        return f"{finding.user} {arrow} {destination}" if finding.destinations else finding.user
    source = f"{finding.user} at {source}" if finding.user else source
    return f"{source} {arrow} {destination}" if finding.destinations else source


def described(address: str, finding: Finding) -> str:
    """With its name and role. A name that the title gives is not given again."""
    name = finding.names.get(address)
    known = [each for each in (name not in finding.domains[:1] and name, finding.roles.get(address)) if each]
    return f"{address} ({', '.join(known)})" if known else address


def stories(findings: Sequence[Finding]) -> list[list[Finding]]:
    """Each story stands where its best finding ranks, and is in time order. A lone finding is a story of one."""
    told: dict[str, list[Finding]] = {}
    for finding in findings:
        told.setdefault(finding.story or finding.id, []).append(finding)
    return [sorted(story, key=lambda finding: (finding.first_seen, finding.rank)) for story in told.values()]


def story_line(story: Sequence[Finding]) -> str:
    host = story[0].story or ""
    named = next((described(host, finding) for finding in story if host in finding.sources), host)
    return f"Story of {named}: {course(step.kind for step in story[0].steps)}"


def course(kinds: Iterable[str]) -> str:
    runs = [(kind.replace("-", " ").replace("dns", "DNS"), len(list(run))) for kind, run in groupby(kinds)]
    return ", then ".join(label + f" ({times})" * (times > 1) for label, times in runs)


def unread_line(summary: Summary) -> str:
    reasons = "; ".join(f"{reason} ({count:,})" for reason, count in summary.unread.items())
    return f"Files not read: {reasons}" * bool(reasons)


def period(first: str, last: str) -> str:
    start, end = (moment[:16].replace("T", " ") for moment in (first, last))
    return start if start == end else f"{start} to {end.removeprefix(start[:11])}"
