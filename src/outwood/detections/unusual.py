"""What scores high and fits no name."""

from outwood.detections import control
from outwood.detections.control import BY_SERVICE, BY_SOURCE, CONTROL
from outwood.detections.detection import Detection
from outwood.detections.evidence import Evidence
from outwood.findings.detail import Picture
from outwood.views.traffic import features as f
from outwood.views.traffic.network import CONVERSATIONS

_COMMON = {
    "title": "Traffic from {who} to {whom} on {where} is unlike the rest of this network's.",
    "next_steps": "Read the reasons and a few of the records, and find the program behind them.",
    "folds": (BY_SOURCE, BY_SERVICE),
    "pictures": (Picture.AGAINST_USUAL, Picture.OVER_TIME),
}

ODD_PEER = Detection(
    "unusual",
    CONVERSATIONS,
    CONTROL,
    shows=(f.SELF_SIGNED, f.BARE_POSTS, f.PROGRAM, f.OWN_RESOLVER),
    fit=0.5,
    order=control.ORDER,
    stage="control",
    **_COMMON,  # type: ignore[arg-type]
)
EXCESS = Detection(
    "unusual",
    CONVERSATIONS,
    Evidence(
        {f.OUTSIZED: 4.0, f.CONNECTIONS: 3.0},
        {f.BARE: 1.0, f.OBSCURE: 1.0, f.IS_NEW: 1.0},
        {f.FAMOUS: 0.6, f.HOUSEKEEPING: 0.3, f.INSIDE: 0.2, f.SCHEDULED: 0.8, f.RELAYING: 0.8, f.HABIT: 0.5},
    ),
    order=90,
    **_COMMON,  # type: ignore[arg-type]
)
