"""Traffic that met one of the user's indicators, or that the sensor itself flagged."""

import polars as pl

from outwood.analysis.detections.detection import Detection, Fold, Wording
from outwood.analysis.detections.evidence import (
    A_LITTLE,
    CERTAIN,
    LARGELY,
    MOSTLY,
    SLIGHT,
    WEAK,
    Evidence,
    Impact,
)
from outwood.analysis.views import context, matches

# Sources give these names themselves. Any other is the log's own text.
_TOOLS = ("Snort", "Suricata", "FortiGate", "Palo Alto", "Hayabusa", "Chainsaw", "Zircolite")
_INBOUND = pl.col("inbound")
_PROBE = _INBOUND & (matches.LET_IN == 0)


def _title(words: Wording) -> str:
    lead = words.lead
    others = words.distinct("indicator") - 1
    named = f"{lead['indicator']}{f', and {others:,} more' * (others > 0)}."
    if lead["on_machine"]:
        return f"{lead['by_tool']}'s rules fired on {words.who}: {named}"
    verb = f"was flagged by {lead['by_tool'] or 'the sensor'}:" if lead["reported"] else "matches the indicator"
    what = "Traffic" if not lead["of_account"] else f"Activity of {words.accounts or 'an account'}"
    # A notice may be about one host, and no connection.
    ends = f"from {words.who}" + f" to {words.whom}" * (words.reached and words.whom != words.who)
    return f"{what} {ends} {verb} {named}"


KNOWN_BAD = Detection(
    "known-bad",
    matches.MATCHES,
    Evidence(
        # It stays high where many other indicators match too.
        {matches.KNOWN_BAD: CERTAIN},
        {matches.CORROBORATED: WEAK, context.IS_NEW: SLIGHT},
        {
            matches.EVERYWHERE: MOSTLY,
            matches.FAMOUS: MOSTLY,
            context.RELAYING: LARGELY,
            matches.ROUTINE: LARGELY,
            matches.PROBE: A_LITTLE,
        },
    ),
    impact=pl.when("on_machine")
    .then(Impact.LIMITED)
    .when("from_inside")
    .then(Impact.SERIOUS)
    .when(_INBOUND)
    .then(Impact.WEATHER + (Impact.SERIOUS - Impact.WEATHER) * matches.LET_IN)
    .otherwise(Impact.LIMITED),
    title=_title,
    attack=lambda words: [] if words.lead["on_machine"] else ["T1595" if words.lead["inbound"] else "T1071"],
    next_steps="Check the origin and age of the indicator or rule, then find the program behind the traffic.",
    folds=(
        Fold(("source",), least=1, whole=True, where=pl.col("on_machine")),
        Fold(("address",), least=1, whole=True, ongoing=True, where=_PROBE),
        Fold(("indicator",), where=pl.col("hosts") >= 3),
        Fold(("source", "indicator"), least=2, whole=True),
        Fold(("source", "destination"), least=2, whole=True),
        Fold(("source",)),
        Fold(("indicator",), whole=True, where=pl.col("by_tool").is_not_null()),
    ),
    own_words={"by_tool": _TOOLS},
    stage="control",
)
