"""Words that every output shares. Logs are written by attackers, so their text is kept inert."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec import structs

from outwood.common import units
from outwood.findings.record import Finding, Severity, Status, Story, Summary, kind_in_words

# Controls, and the invisible characters that reorder or break a line.
UNSAFE_CATEGORIES = {"Cc", "Cf", "Cs", "Zl", "Zp"}
# A spreadsheet runs a cell that starts with one of these.
FORMULA_START = r"^(\s*[=+\-@]|[\t\r])"
CONTROLS = r"[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]"
HEADINGS = {
    Status.NEW: "New",
    Status.ACTIVE: "Marked a threat, and still active",
    Status.SEEN: "Seen before",
    Status.DECIDED: "Decided: like what was marked benign",
}


def printable(text: str) -> str:
    """Spell out whatever a terminal would act on, or hide."""
    if text.isprintable():
        return text
    return "".join(
        char.encode("unicode_escape").decode() if unicodedata.category(char) in UNSAFE_CATEGORIES else char
        for char in text
    )


def kind_label(kind: str) -> str:
    label = kind_in_words(kind)
    return label[:1].upper() + label[1:]


def parties(finding: Finding, arrow: str = "->") -> str:
    """Who acted and on what, by name where one is known."""
    source = described(finding.source, finding) if finding.source else f"{finding.source_count:,} hosts"
    many = f"{finding.destination_count:,} {'domains' if finding.services == ['dns'] else 'hosts'}"
    destination = described(finding.destination, finding) if finding.destination else many
    who = " at ".join(filter(None, [finding.user, source * bool(finding.sources)])) or "several accounts"
    return f"{who} {arrow} {destination}" if finding.destinations else who


def described(address: str, finding: Finding) -> str:
    """With its name and role. The address stays, because a host chooses its own name."""
    name, role = finding.names.get(address), finding.roles.get(address)
    # A name with many addresses is given once, in their place.
    name = None if name == finding.destination else name
    first, *rest = dict.fromkeys([name or address, address, role or address])
    return f"{first} ({', '.join(rest)})" if rest else first


class ShownStory(NamedTuple):
    story: Story
    steps: list[Finding]
    """Those of its findings that are shown and have one status, in time order."""
    elsewhere: int = 0
    """How many more are shown, under another status."""

    @property
    def status(self) -> Status:
        return self.steps[0].status

    @property
    def alone(self) -> bool:
        return len(self.story.findings) == 1

    @property
    def left_out(self) -> int:
        return len(self.story.findings) - len(self.steps) - self.elsewhere

    def numbered(self, number: int) -> list[tuple[str, Finding]]:
        return [(str(number) if self.alone else f"{number}.{n}", step) for n, step in enumerate(self.steps, 1)]


def shown_stories(stories: Sequence[Story], findings: Sequence[Finding]) -> list[ShownStory]:
    """By status. A story whose steps differ in that is shown in parts, each placed by its own severity."""
    shown = {finding.id: finding for finding in findings}
    parts = [part for story in stories for part in _parts(story, [shown[n] for n in story.findings if n in shown])]
    if any(each.elsewhere for each in parts):
        parts.sort(key=lambda each: -each.story.severity.level)
    return sorted(parts, key=lambda each: list(Status).index(each.status))


def _parts(story: Story, steps: list[Finding]) -> Iterator[ShownStory]:
    parts = [own for status in Status if (own := [each for each in steps if each.status == status])]
    for number, own in enumerate(parts, 1):
        worst = max((each.severity for each in own), key=lambda each: each.level)
        title = f"Part {number} of {len(parts)} of the story of {story.title}"
        told = story if len(parts) == 1 else structs.replace(story, severity=worst, title=title)
        yield ShownStory(told, own, len(steps) - len(own))


def statuses(summary: Summary) -> str:
    """Such as "2 new, 1 active threat, 4 seen before", or nothing if all are new."""
    counts = Counter(summary.by_status)
    if counts[Status.NEW] == counts.total():
        return ""
    told = [f"{counts[Status.NEW]:,} new", units.counted(counts[Status.ACTIVE], "active threat")]
    told += [f"{counts[Status.SEEN]:,} seen before", f"{counts[Status.DECIDED]:,} decided"]
    return f"In all: {', '.join(told)}"


def tally(counts: Mapping[Severity, int]) -> str:
    """Such as "7 findings (5 high, 2 low)", or nothing."""
    each = ", ".join(f"{count:,} {severity}" for severity, count in counts.items() if count)
    return each and f"{units.counted(sum(counts.values()), 'finding')} ({each})"


def not_shown(summary: Summary, shown: Sequence[Finding]) -> str:
    return tally(Counter(summary.by_severity) - Counter(each.severity for each in shown))


def unread_line(summary: Summary) -> str:
    reasons = "; ".join(f"{reason} ({count:,})" for reason, count in summary.unread.items())
    return f"Files not read: {reasons}" * bool(reasons)


def to_the_minute(moment: str) -> str:
    return moment[:16].replace("T", " ")


def period(first: str, last: str) -> str:
    start, end = to_the_minute(first), to_the_minute(last)
    return start if start == end else f"{start} to {end.removeprefix(start[:11])}"
