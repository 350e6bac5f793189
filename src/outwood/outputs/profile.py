"""All about one address, network, name or account, for a person at a terminal."""

from functools import partial
from math import ceil

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from outwood.common import units
from outwood.findings.profile import Peer, PeerGroup, Profile, Timeline, TimelineEntry
from outwood.findings.record import Finding
from outwood.outputs.terminal import STYLES
from outwood.outputs.text import period, printable, to_the_minute

BARS, PLAIN_BARS = " ▁▂▃▄▅▆▇█", " .:-=+*#@"
MOST_FINDINGS, MOST_ALIASES = 20, 5


def overview(profile: Profile) -> str:
    if not profile.first_seen or not profile.last_seen:
        return "No record holds this name; its addresses have the records."
    logs = ", ".join(f"{count:,} {log}" for log, count in profile.records.items())
    total = units.counted(sum(profile.records.values()), "record")
    return f"{total} ({logs}), {period(profile.first_seen, profile.last_seen)} {profile.timezone}."


def more_aliases(profile: Profile) -> str:
    more = len(profile.aliases) - MOST_ALIASES
    return f" and {more:,} more" * (more > 0)


def legend(profile: Profile) -> str:
    since = profile.new_since and to_the_minute(profile.new_since)
    new = f"New: first dealt with after {since}." if since else "Its records span too short a time to say what is new."
    return f"{new} Rare: only one host or account in these logs dealt with it."


def pace(profile: Profile) -> str:
    activity = profile.activity
    step, most = units.duration(activity.step_seconds), units.counted(max(activity.records), "record")
    return f"Each bar is {step}, and the tallest is {most}."


def _say(console: Console, text: str, style: str = "") -> None:
    console.print(Text(printable(text), style))


def _heading(console: Console, text: str) -> None:
    console.print()
    _say(console, text, "bold underline")


def _print_findings(findings: list[Finding], console: Console) -> None:
    for finding in findings[:MOST_FINDINGS]:
        when = f"{finding.id}  {period(finding.first_seen, finding.last_seen)}"
        console.print(Text.assemble((f"{finding.severity:<9}", STYLES[finding.severity]), (when, "dim")))
        console.print(Padding(Text(printable(finding.title)), (0, 0, 0, 2), expand=False))
    if (more := len(findings) - MOST_FINDINGS) > 0:
        _say(console, f"{more:,} more not shown; --format json lists all.")


def print_answer(answer: Profile | Timeline, console: Console) -> None:
    if isinstance(answer, Profile):
        print_profile(answer, console)
    else:
        print_timeline(answer, console)


def print_timeline(timeline: Timeline, console: Console) -> None:
    say, heading = partial(_say, console), partial(_heading, console)
    around, start, end = (each[:19].replace("T", " ") for each in (timeline.around, timeline.start, timeline.end))
    say(f"{timeline.subject or 'All sources'} around {around} {timeline.timezone}", "bold")
    logs = ", ".join(f"{count:,} {log}" for log, count in timeline.records.items())
    total = units.counted(sum(timeline.records.values()), "record")
    say(f"{f'{total} ({logs})' if logs else 'No records'}, {start} to {end.removeprefix(start[:11])}.")
    heading(f"{units.counted(len(timeline.findings), 'finding')} under way" if timeline.findings else "No findings")
    _print_findings(timeline.findings, console)
    if timeline.entries:
        heading("Timeline")
        console.print(_entries(timeline.entries, timeline.start[:10] != timeline.end[:10]), soft_wrap=True)
    if timeline.left_out:
        say(
            f"{timeline.left_out:,} more lines lie further from the time. Give WHAT or a shorter --window, or print all"
            " the records with --format csv.",
            "dim",
        )


def _entries(entries: list[TimelineEntry], dated: bool) -> Text:
    """A line each, however long, so that they can be searched."""
    clock = slice(0 if dated else 11, 19)
    width, lines = max(len(each.log) for each in entries), []
    for each in entries:
        who = " at ".join(filter(None, [each.user, each.source]))
        ends = " -> ".join(filter(None, [who, each.destination]))
        until = f", until {each.last[:19].replace('T', ' ').removeprefix(each.time[:10] + ' ')}" * (
            each.last != each.time
        )
        again = f"  ({each.records:,} times{until})" * (each.records > 1)
        start = f"{each.time[clock].replace('T', ' ')}  {each.log:<{width}}  "
        lines.append(
            Text.assemble((start, "dim"), (printable(ends), "bold"), "  ", printable(each.text), (again, "dim"))
        )
    return Text("\n").join(lines)


def print_profile(profile: Profile, console: Console) -> None:
    say, heading = partial(_say, console), partial(_heading, console)
    say(f"{profile.subject} ({', '.join(filter(None, [profile.kind, profile.role]))})", "bold")
    if profile.aliases:
        say(f"Also known as {', '.join(profile.aliases[:MOST_ALIASES])}{more_aliases(profile)}.")
    say(overview(profile))
    heading(units.counted(len(profile.findings), "finding") if profile.findings else "No findings")
    _print_findings(profile.findings, console)
    if not profile.records:
        return
    if profile.examples:
        shown, total = sum(each.records for each in profile.examples), sum(profile.records.values())
        heading("Records" if shown == total else "The first records; --format csv prints all")
        console.print(_entries(profile.examples, dated=True), soft_wrap=True)
    heading("Activity")
    bars, most = PLAIN_BARS if console.options.ascii_only else BARS, max(profile.activity.records)
    console.print(
        Text(f"|{''.join(bars[ceil(count / most * (len(bars) - 1))] for count in profile.activity.records)}|"),
        soft_wrap=True,
    )
    say(f"{period(profile.activity.start, profile.activity.end)}. {pace(profile)}", "dim")
    for each in profile.dealings:
        heading(f"{each.title} ({each.count:,})")
        console.print(_table(each))
    console.print()
    say(legend(profile), "dim")


def _table(group: PeerGroup) -> Table:
    peers = [*group.busiest, *group.unusual]
    cells = [peer_cells(each) for each in peers]
    headings = [name for name in cells[0] if any(row[name] for row in cells)]
    table = Table(box=None, pad_edge=False, padding=(0, 1, 0, 0))
    for name in ("", *headings):
        # An address that is cut short is of no use.
        table.add_column(name, overflow="fold", justify="right" if name in ("Records", "Sent", "Received") else "left")
    for peer, row in zip(peers, cells, strict=True):
        party = f"{peer.party} ({peer.name})" if peer.name else peer.party
        table.add_row(*(Text(printable(cell)) for cell in (party, *map(row.__getitem__, headings))))
    if (more := group.count - len(peers)) > 0:
        table.add_row(Text(f"and {more:,} more", "dim"))
    return table


def peer_cells(peer: Peer) -> dict[str, str]:
    moved = bool(peer.sent or peer.received)
    return {
        "Note": peer.remark,
        "Records": units.number(peer.records),
        "Sent": units.size(peer.sent) * moved,
        "Received": units.size(peer.received) * moved,
        "Ports": ", ".join(peer.services),
        "First": to_the_minute(peer.first_seen),
    }
