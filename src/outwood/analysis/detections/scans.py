"""Looking around: scans and sweeps from inside, and probing from outside."""

import polars as pl

from outwood.analysis.detections.detection import Detection, Fold, Wording
from outwood.analysis.detections.evidence import (
    A_LITTLE,
    CERTAIN,
    FAIR,
    GRAVE,
    LARGELY,
    MOSTLY,
    PARTLY,
    STRONG,
    WEAK,
    Evidence,
    Impact,
)
from outwood.analysis.views.traffic import open_ports, probing
from outwood.analysis.views.traffic.network import SCANNERS, SWEEPERS, TARGETS
from outwood.findings.detail import Picture

MOST_PORTS_NAMED = 8
_OWN_TOOL = "Check whether the source is one of the site's scanners. If not, find the program, and what it did next."


def _answers(words: Wording) -> str:
    """It never says that none did, since a sensor may have missed the answers."""
    ports = words.answered
    if not ports:
        return ""
    more = " and more" * (len(ports) > MOST_PORTS_NAMED)
    return f"; {', '.join(ports[:MOST_PORTS_NAMED])}{more} answered"


PORT_SCAN = Detection(
    "port-scan",
    SCANNERS,
    Evidence(
        {probing.PORTS_TRIED: STRONG, probing.PROBES: FAIR},
        {probing.UNANSWERED: WEAK},
        {probing.OWN_SCANNER: MOSTLY, probing.REPLIES: MOSTLY, probing.TRAVERSAL: MOSTLY},
    ),
    title=lambda s: f"{s.who} scanned {s.whom} for open ports{_answers(s)}.",
    attack=("T1046",),
    next_steps=_OWN_TOOL,
    pictures=(Picture.PORTS, Picture.OVER_TIME),
    clues=open_ports.clues,
    also_answered=open_ports.answered,
    stage="action",
    dated=pl.col("onset"),
    targets=("destination",),
)
HOST_SWEEP = Detection(
    "host-sweep",
    SWEEPERS,
    Evidence(
        {probing.HOSTS_TRIED: STRONG, probing.HOSTS_TRIED_OUTSIDE: STRONG},
        {probing.UNANSWERED: WEAK, probing.ODD_PORTS: WEAK},
        {
            probing.OUTSIDE: A_LITTLE,
            probing.KNEW_THEM: A_LITTLE,
            probing.MONITORING: PARTLY,
            probing.OWN_SCANNER: LARGELY,
            probing.PEER_TO_PEER: LARGELY,
            probing.FILE_SHARING: MOSTLY,
            probing.TRAVERSAL: MOSTLY,
            probing.LOOKED_UP: LARGELY,
            probing.CUT_OFF: LARGELY,
            probing.FOR_PRINTERS: MOSTLY,
            probing.FROM_A_LIST: PARTLY,
        },
    ),
    title="{who} swept {whom} on {where}.",
    attack=("T1018", "T1046"),
    next_steps=_OWN_TOOL,
    folds=(Fold(("port",)),),
    pictures=(Picture.HOSTS, Picture.OVER_TIME),
    stage="action",
    dated=pl.col("onset"),
    targets=("block", "port"),
)
OUTSIDE_PROBING = Detection(
    "outside-probing",
    TARGETS,
    Evidence({probing.PROBERS: FAIR, probing.PORTS_PROBED: FAIR, probing.ATTEMPTS: GRAVE, probing.SWEPT: CERTAIN}),
    impact=Impact.WEATHER,
    title=lambda s: f"{s.whom} got probes from {s.who} outside{_answers(s)}.",
    attack=("T1595",),
    next_steps="Check that each port which answered is meant to be open to the Internet.",
    # One for each target, until a whole address range would fill the list.
    folds=(Fold((), least=11, ongoing=True),),
    pictures=(Picture.PORTS, Picture.OVER_TIME),
    clues=open_ports.clues,
    also_answered=open_ports.answered,
    steady=True,
)
