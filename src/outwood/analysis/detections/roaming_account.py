"""An account turns up on machines that are new to it."""

from typing import Any

import polars as pl

from outwood.analysis.detections.detection import Detection, Fold, Wording
from outwood.analysis.detections.evidence import FAIR, GRAVE, MOSTLY, STRONG, Evidence, Impact
from outwood.analysis.views import movement
from outwood.common import units


def _reach(lead: dict[str, Any]) -> tuple[int, str]:
    if lead["new_that_day"] > movement.NEW_MACHINES.usual:
        return lead["new_that_day"], "that are new to it, within a day"
    if lead["passed_at_once"] > movement.AT_ONCE.usual and lead["passed_at_once"] == lead["passed_that_day"]:
        return lead["passed_at_once"], "within two minutes"
    return lead["passed_that_day"], "within a day"


def _title(words: Wording) -> str:
    machines, when = _reach(words.lead)
    # The finding's destinations took the logons, and for Kerberos those are the domain's controllers.
    differ = words.reached and words.whom != units.counted(machines, "host")
    checked = f" Its logons were checked by {words.whom}." * differ
    return f"{words.lead['user']} was used on {machines:,} machines {when}.{checked}"


ROAMING_ACCOUNT = Detection(
    "roaming-account",
    movement.VISITS,
    Evidence(
        {movement.NEW_MACHINES: GRAVE, movement.MACHINES: FAIR, movement.AT_ONCE: STRONG},
        {},
        {movement.SHARED: MOSTLY, movement.TRAVELS: MOSTLY},
    ),
    # Patching and backups make such rounds too, and only an earlier day tells them apart.
    impact=pl.when(pl.col("is_new")).then(Impact.SERIOUS).otherwise(Impact.LIMITED),
    title=_title,
    attack=("T1078", "T1021"),
    next_steps="Ask the account's owner whether this was their work. If not, change its password and examine each "
    "machine.",
    folds=(Fold(("user",), least=1, whole=True),),
    order=61,
    stage="action",
)
