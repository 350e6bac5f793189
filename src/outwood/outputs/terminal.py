"""Findings for a person at a terminal."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from rich.console import Console
from rich.text import Text

from outwood.analysis.stories.titles import course
from outwood.common import units
from outwood.findings.record import TREE, Finding, Severity, Story, Summary
from outwood.logs.entities.networks import PRIVATE
from outwood.outputs import text as words
from outwood.outputs.text import period, printable

STYLES = {
    Severity.CRITICAL: "bold reverse red",
    Severity.HIGH: "bold red",
    Severity.MEDIUM: "bold yellow",
    Severity.LOW: "cyan",
}
WIDEST = 110
MOST_HOSTS_SHOWN = 3
MOST_EVIDENCE_SHOWN = 3


def print_findings(findings: Sequence[Finding], summary: Summary, stories: Sequence[Story]) -> None:
    console = Console(highlight=False)
    print_block(map(Text, _headline(summary).splitlines()), console)
    shown = words.shown_stories(stories, findings)
    indent = len(str(len(shown))) + 2
    for number, each in enumerate(shown, 1):
        if words.statuses(summary) and (number == 1 or each.status != shown[number - 2].status):
            console.print(Text.assemble("\n", (words.HEADINGS[each.status], "bold underline")))
        console.print()
        if each.alone:
            print_block(_lines(each.steps[0]), console, f"{number:<{indent}}")
            continue
        print_block([_heading(each.story.severity, each.story.title)], console, f"{number:<{indent}}")
        steps = each.numbered(number)
        for label, finding in steps:
            console.print()
            print_block(_lines(finding), console, " " * indent + label.ljust(len(steps[-1][0]) + 2))
        if each.elsewhere:
            rest = [str(n) for n, part in enumerate(shown, 1) if part.story.rank == each.story.rank and n != number]
            console.print()
            told = f"And {units.counted(each.elsewhere, 'more step')} of this story under {units.listed(rest)}."
            print_block([Text(told)], console, " " * indent)
        if each.left_out:
            console.print()
            print_block([Text(f"And {units.counted(each.left_out, 'more step')}, not shown.")], console, " " * indent)
    if hidden := words.not_shown(summary, findings):
        console.print(Text(f"\nNot shown: {hidden}; --top 0 shows all."))


def print_finding(finding: Finding) -> None:
    """One finding, apart from its story."""
    lines, console = _lines(finding), Console(highlight=False)
    if finding.story:
        steps = course(step.kind for step in finding.steps)
        lines.append(Text(printable(f"Part of the story of {finding.story}: {steps}")))
    console.print()
    print_block(lines, console, f"{finding.rank:<3} ")


def print_block(texts: Iterable[Text], console: Console, label: str = "") -> None:
    """The label hangs in the margin."""
    width = min(console.width, WIDEST) - len(label)
    for place, line in enumerate(line for text in texts for line in _wrapped(text, console, width)):
        line.rstrip()
        console.print(Text.assemble((" " * len(label) if place else label, "bold"), line), soft_wrap=True)


def _wrapped(text: Text, console: Console, width: int) -> list[Text]:
    if not text.plain.startswith("- "):
        return list(text.wrap(console, width))
    return [Text("  " if place else "- ") + line for place, line in enumerate(text[2:].wrap(console, width - 2))]


def _headline(summary: Summary) -> str:
    found = "No finding passes the filters" if summary.filtered else "Nothing stands out"
    found = "Could not judge anything" if summary.unjudged else words.tally(summary.by_severity) or found
    skipped = f", {summary.skipped:,} skipped" * (summary.skipped > 0)
    assumed = "; private addresses assumed inside" * bool(
        summary.sensor and set(PRIVATE) <= set(summary.sensor.assumed_networks)
    )
    when = period(summary.first_seen, summary.last_seen)
    skipped += f"; allow rules hid {summary.allowed:,}" * (summary.allowed > 0)
    skipped += f"; {units.counted(summary.duplicates, 'duplicate')} dropped" * (summary.duplicates > 0)
    lines = [f"{found} in {units.counted(summary.records, 'record')}{skipped}", f"{when} {summary.timezone}{assumed}"]
    lines.append(words.statuses(summary))
    if damaged := summary.damaged:
        lines.insert(1, f"Incomplete: {units.counted(len(damaged), 'log')} could not be read in full")
    return "\n".join(
        map(printable, filter(None, [*lines, words.unread_line(summary), *summary.sources.values(), summary.unjudged]))
    )


def _heading(severity: Severity, title: str) -> Text:
    return Text.assemble((severity, STYLES[severity]), (printable(f"  {title}"), "bold"))


def _lines(finding: Finding) -> list[Text]:
    heading = _heading(finding.severity, f"{words.kind_label(finding.kind)}  {words.parties(finding)}")
    heading.append(f"  ({finding.history})" if finding.history else "")
    why = f"Why, for {finding.reasons_for}: " if finding.reasons_for else "Why: "
    reasons = [reason.text for reason in finding.reasons]
    details = [finding.title]
    details += [f"- {text}" for text in reasons] if finding.timeline else [why + "; ".join(reasons)] * bool(reasons)
    details += _hosts("From", finding.sources, finding.source_count, finding)
    details += _hosts("To", finding.destinations, finding.destination_count, finding)
    for topic, clues in groupby(finding.context, lambda clue: clue.topic):
        own = list(clues)
        details += [clue.text for clue in own] if topic == TREE else [str(own[0])]
    details += [*finding.notes, *[f"Next: {finding.next_steps}"] * bool(finding.next_steps)]
    facts = [period(finding.first_seen, finding.last_seen), units.counted(finding.count, "record"), f"id {finding.id}"]
    trail = ["  ".join([*facts, *(attack.technique for attack in finding.attack)])]
    if finding.evidence and not finding.timeline:
        trail.append(f"uids {' '.join(map(str, finding.evidence[:MOST_EVIDENCE_SHOWN]))}")
    return [heading, *(Text(printable(line)) for line in details), *(Text(printable(line), "dim") for line in trail)]


def _hosts(label: str, addresses: list[str], total: int, finding: Finding) -> list[str]:
    """Says nothing of a lone address that the heading already gives."""
    if not addresses or (total == 1 and addresses[0] in (finding.source, finding.destination)):
        return []
    hosts = [words.described(address, finding) for address in addresses]
    return [f"{label} {units.first_few(hosts, MOST_HOSTS_SHOWN, total)}"]
