"""A first logon to a shell or a desktop on another machine. It matters when its source is in trouble."""

import polars as pl

from outwood.analysis.detections.detection import Detection, Fold
from outwood.analysis.detections.evidence import FAIR, LARGELY, SLIGHT, Evidence, Impact
from outwood.analysis.views import context, movement

ONWARD_LOGON = Detection(
    "onward-logon",
    movement.SESSIONS,
    Evidence(
        {movement.FIRST_SESSION: FAIR},
        dict.fromkeys([context.SERVER, movement.BUILT_IN, context.IS_NEW], SLIGHT),
        {movement.JUMP_HOST: LARGELY},
    ),
    impact=Impact.WEATHER,
    title=lambda s: f"{s.who} logged on to {s.whom} as {s.accounts}, by {s.lead['way'].upper()}, as it had not before.",
    attack=lambda s: ["T1021.004" if s.lead["way"] == "ssh" else "T1021.001"],
    next_steps="Ask the account's owner whether this was their work. If not, see what was run in that session.",
    folds=(Fold(("source", "user")),),
    own_words={"way": movement.WAYS_IN},
    order=61,
    stage="action",
    is_a_move=True,
    # Every machine has its own root.
    as_account=pl.col(movement.BUILT_IN.name) == 0,
)
