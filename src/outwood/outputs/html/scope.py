"""The scope of an incident, at the top of a report."""

from collections.abc import Container, Sequence
from typing import Any

from outwood.common import units
from outwood.findings.scope import Act, Link, Scope
from outwood.outputs import scope as words
from outwood.outputs.html.commands import typed
from outwood.outputs.text import to_the_minute


def scope_part(scope: Scope, command: Sequence[str], listed: Container[str]) -> dict[str, Any]:
    """`listed` has the ids of the findings that are on the page."""
    severities = {each.id: each.severity for each in scope.findings}

    def step(each: Link | Act) -> dict[str, Any]:
        return {
            "step": each,
            "is_move": isinstance(each, Link) and each.kind == "move",
            "reasons": each.reasons if isinstance(each, Link) else [],
            "records": units.counted(each.count, "record") if isinstance(each, Link) else "Its records",
            "severity": severities.get(each.id),
            "is_listed": each.id in listed,
            "command": typed([*command, "--records", each.id]),
        }

    return {
        "whole": scope,
        "headline": words.headline(scope),
        "duration": words.duration(scope),
        "days": [(day, list(map(step, steps))) for day, steps in words.by_day(scope)],
        "uncertain": list(map(step, scope.uncertain)),
        "reached": [
            (words.labelled(each), each.since and to_the_minute(each.since), each.why)
            for each in scope.contain
            if each.type in ("host", "user")
        ],
        "actions": [(action, list(map(words.labelled, group))) for action, group in words.by_action(scope)],
        "exposed": words.EXPOSED,
    }
