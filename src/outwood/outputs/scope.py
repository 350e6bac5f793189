"""The scope of an incident in the words that the terminal and the report share, and at a terminal."""

from collections.abc import Iterable
from itertools import groupby

from rich.console import Console
from rich.text import Text

from outwood.common import units
from outwood.findings.scope import Act, Link, Reached, Scope
from outwood.outputs.terminal import STYLES, print_block
from outwood.outputs.text import period, printable, to_the_minute

MOST_LISTED, MOST_NAMED = 20, 5
EXPOSED = (
    "They were logged on there, but nothing shows that the attacker used them. Reset them too, administrators first."
)


def headline(scope: Scope) -> str:
    counts = {"machine": scope.hosts, "account": scope.users, "indicator": scope.indicators}
    reach = units.listed([units.counted(len(names), noun) for noun, names in counts.items() if names])
    leads = units.first_few(scope.leads, MOST_NAMED)
    if len(scope.contain) == len(scope.leads):
        return f"Nothing in these logs leads on from {leads}"
    return f"From {leads}, the incident reaches {reach}"


def duration(scope: Scope) -> str:
    steps = scope.timeline
    return f"{period(steps[0].time, steps[-1].time)} UTC" if steps else ""


def by_day(scope: Scope) -> list[tuple[str, list[Link | Act]]]:
    return [(day, list(steps)) for day, steps in groupby(scope.timeline, lambda each: each.time[:10])]


def by_action(scope: Scope) -> list[tuple[str, list[Reached]]]:
    groups: dict[str, list[Reached]] = {}
    for each in scope.contain:
        groups.setdefault(each.action, []).append(each)
    return list(groups.items())


def labelled(reached: Reached) -> str:
    return f"{reached.name} ({reached.address})" if reached.address else reached.name


def print_scope(scope: Scope) -> None:
    console = Console(highlight=False)

    def section(title: str, lines: Iterable[str] = ()) -> None:
        console.print()
        print_block([Text(printable(title), "bold underline"), *(Text(printable(each)) for each in lines)], console)

    section(headline(scope), scope.notes)
    for day, steps in by_day(scope):
        section(f"What happened on {day}, UTC")
        for step in steps:
            print_block(_lines(step), console, f"{step.time[11:16]}  ")
    if scope.uncertain:
        section("Uncertain, and not followed")
        for link in scope.uncertain:
            print_block(_lines(link), console, f"{to_the_minute(link.time)}  ")
    if exposed := [f"- {each.user}, on {units.first_few(each.hosts, MOST_NAMED)}" for each in scope.exposed]:
        more = len(exposed) - MOST_LISTED
        rest = [f"And {more:,} more, which --format json lists."] * (more > 0)
        section("Exposed accounts", [EXPOSED, *exposed[:MOST_LISTED], *rest])
    section("What to contain")
    for action, group in by_action(scope):
        print_block([Text(printable(action))], console)
        for each in group[:MOST_LISTED]:
            since = f"  since {to_the_minute(each.since)}" if each.since else ""
            print_block([Text.assemble("- ", (printable(labelled(each)), "bold"), (since, "dim"))], console)
        if rest := [each.name for each in group[MOST_LISTED:]]:
            print_block([Text(printable(f"- And {', '.join(rest)}"))], console)


def _lines(step: Link | Act) -> list[Text]:
    if isinstance(step, Act):
        return [
            Text.assemble(
                printable(step.text), "  ", (step.severity, STYLES[step.severity]), (f", id {step.id}", "dim")
            )
        ]
    line = Text(printable(step.text), "bold" if step.kind == "move" else "")
    line.append(f"  {units.counted(step.count, 'record')}, id {step.id}", "not bold dim")
    return [line, *[Text(f"Why: {'; '.join(step.reasons)}", "dim")] * bool(step.reasons)]
