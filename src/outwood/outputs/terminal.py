"""Findings for a person at a terminal."""

from collections.abc import Sequence
from itertools import groupby

from rich.console import Console
from rich.text import Text

from outwood import units
from outwood.entities.networks import PRIVATE
from outwood.findings.record import Finding, Severity, Summary
from outwood.outputs.text import (
    course,
    described,
    kind_label,
    parties,
    period,
    printable,
    stories,
    story_line,
    unread_line,
)

STYLES = {
    Severity.CRITICAL: "bold reverse red",
    Severity.HIGH: "bold red",
    Severity.MEDIUM: "bold yellow",
    Severity.LOW: "cyan",
}
WIDEST = 110
MOST_HOSTS_SHOWN = 3
MOST_EVIDENCE_SHOWN = 3


def print_findings(findings: Sequence[Finding], summary: Summary, console: Console) -> None:
    width = min(console.width, WIDEST)
    indent = len(str(len(findings))) + 2
    console.print(Text(_headline(summary)), width=width)
    before: list[Finding] = []
    for story in stories(findings):
        if len(story) > 1 or len(before) > 1:
            heading = story_line(story) if len(story) > 1 else "Other findings"
            console.print(Text(f"\n{printable(heading)}", "bold underline"), width=width)
        before = story
        for finding in story:
            print_finding(finding, console, indent, alone=len(story) == 1)
    if (hidden := summary.findings - len(findings)) > 0:
        console.print(Text(f"\n{hidden:,} more not shown; --top 0 shows all."))


def print_finding(finding: Finding, console: Console, indent: int = 4, alone: bool = True) -> None:
    console.print()
    lines = [
        line for text in _lines(finding, alone) for line in _wrapped(text, console, min(console.width, WIDEST) - indent)
    ]
    for place, line in enumerate(lines):
        line.rstrip()
        margin = f"{finding.rank:<{indent}}" if place == 0 else " " * indent
        console.print(Text.assemble((margin, "bold"), line), soft_wrap=True)


def _wrapped(text: Text, console: Console, width: int) -> list[Text]:
    if not text.plain.startswith("- "):
        return list(text.wrap(console, width))
    return [Text("  " if place else "- ") + line for place, line in enumerate(text[2:].wrap(console, width - 2))]


def _headline(summary: Summary) -> str:
    tally = ", ".join(f"{count:,} {severity}" for severity, count in summary.by_severity.items() if count)
    found = f"{units.counted(summary.findings, 'finding')} ({tally})" if tally else "Nothing stands out"
    found = "Could not judge anything" if summary.unjudged else found
    skipped = f", {summary.skipped:,} skipped" * (summary.skipped > 0)
    assumed = "; private addresses assumed inside" * bool(
        summary.sensor and set(PRIVATE) <= set(summary.sensor.assumed_networks)
    )
    when = period(summary.first_seen, summary.last_seen)
    skipped += f"; allow rules hid {summary.allowed:,}" * (summary.allowed > 0)
    skipped += f"; {units.counted(summary.duplicates, 'duplicate')} dropped" * (summary.duplicates > 0)
    lines = [f"{found} in {units.counted(summary.records, 'record')}{skipped}", f"{when} {summary.timezone}{assumed}"]
    return "\n".join(
        map(printable, filter(None, [*lines, unread_line(summary), *summary.sources.values(), summary.unjudged]))
    )


def _lines(finding: Finding, alone: bool) -> list[Text]:
    heading = Text.assemble(
        (finding.severity, STYLES[finding.severity]),
        (printable(f"  {kind_label(finding.kind)}  {parties(finding)}"), "bold"),
        *(f"  {attack.technique}" for attack in finding.attack),
        f"  ({finding.history})" if finding.history else "",
    )
    strongest = f"Strongest, {finding.reasons_for}: " if finding.reasons_for else ""
    reasons = [reason.text for reason in finding.reasons]
    details = [
        finding.title,
        *([f"- {text}" for text in reasons] if finding.timeline else [strongest + "; ".join(reasons)]),
    ]
    details += _hosts("From", finding.sources, finding.source_count, finding)
    details += _hosts("To", finding.destinations, finding.destination_count, finding)
    details += [str(next(clues)) for _, clues in groupby(finding.context, lambda clue: clue.topic)]
    if alone and finding.story:
        details.append(f"Part of the story of {finding.story}: {course(step.kind for step in finding.steps)}")
    when = period(finding.first_seen, finding.last_seen)
    trail = [f"{when}  {units.counted(finding.count, 'record')}  id {finding.id}"]
    if finding.evidence and not finding.timeline:
        trail.append(f"uids {' '.join(map(str, finding.evidence[:MOST_EVIDENCE_SHOWN]))}")
    plain = [Text(printable(line)) for line in [*details, *finding.notes]]
    return [heading, *plain, *(Text(printable(line), "dim") for line in trail)]


def _hosts(label: str, addresses: list[str], total: int, finding: Finding) -> list[str]:
    """Says nothing of a lone address with no name, which the heading already gives."""
    shown = [described(address, finding) for address in addresses[:MOST_HOSTS_SHOWN]]
    if not shown or (total == 1 and shown == addresses):
        return []
    return [f"{label} {', '.join(shown)}" + f" and {total - len(shown):,} more" * (total > len(shown))]
