"""Looking around: scans and sweeps from inside, and probing from outside."""

import polars as pl

from outwood.detections.detection import Detection, Fold, Wording, grade, sunk
from outwood.entities import protocols
from outwood.findings.detail import Picture
from outwood.views.traffic import network
from outwood.views.traffic.features import (
    ATTEMPTS,
    ATTEMPTS_UNANSWERED,
    HOSTS_TRIED,
    PORTS_PROBED,
    PORTS_TRIED,
    PROBERS,
)

MOST_PORTS_NAMED = 8

_UNANSWERED, _HOSTS = ATTEMPTS_UNANSWERED.column, HOSTS_TRIED.column
_INSIDE = pl.col("internal_share") >= 0.5
# Peers that look for each other, as Windows does to share updates, each try a few dozen hosts.
_PEER_TO_PEER = (
    (pl.col("owns").sum().over("port") >= 5) & (_HOSTS < 100) & ~pl.col("port").is_in(list(protocols.REMOTE_SERVICES))
)
_HOURS = pl.col("hours")
# A site's own scanner works fast, or in a nightly window. One that creeps is hiding, however long it has done so.
_RATE, _DAILY_HOURS = ATTEMPTS.column / _HOURS, _HOURS / pl.col("days_alike")
_OPENLY = _INSIDE & ((_RATE >= 1000) | ((_RATE >= 200) & (_DAILY_HOURS <= 6)) | ((_RATE >= 20) & (_DAILY_HOURS <= 2)))
_MONITORING = _INSIDE & (pl.col("persistent") >= 0.8) & (_UNANSWERED < 0.5)


def _answers(words: Wording) -> str:
    ports = words.answered
    if not ports:
        return "no port answered"
    more = " and more" * (len(ports) > MOST_PORTS_NAMED)
    return f"{', '.join(ports[:MOST_PORTS_NAMED])}{more} answered"


PORT_SCAN = Detection(
    "port-scan",
    network.SCANNERS,
    floor=pl.col("owns"),
    severity=sunk(grade(high=(PORTS_TRIED.column >= 20) | (PORTS_TRIED.column * _HOSTS >= 100), medium=True), _OPENLY),
    title=lambda s: f"{s.who} scanned {s.whom} for open ports; {_answers(s)}.",
    attack=("T1046",),
    shows=(PORTS_TRIED, ATTEMPTS_UNANSWERED),
    order=0,
    stage="action",
    pictures=(Picture.PORTS, Picture.OVER_TIME),
)

HOST_SWEEP = Detection(
    "host-sweep",
    network.SWEEPERS,
    floor=pl.col("owns"),
    # Outside, a few dozen dead addresses may be a stale list. Inside, a sweep that every host
    # answers knew where they were, as an inventory tool does.
    severity=sunk(
        grade(
            high=pl.when(_INSIDE)
            .then((_HOSTS >= 20) & (_UNANSWERED >= 0.2) & ~_PEER_TO_PEER & ~_MONITORING)
            .otherwise((_HOSTS >= 50) & (_UNANSWERED >= 0.5)),
            medium=(_INSIDE | (_HOSTS >= 20)) & ~_PEER_TO_PEER & ~_MONITORING,
        ),
        _OPENLY,
    ),
    title=lambda s: f"{s.who} swept {s.whom} on {s.where}.",
    attack=(
        "T1018",
        "T1046",
    ),
    shows=(HOSTS_TRIED, ATTEMPTS_UNANSWERED),
    folds=(Fold(("port",)),),
    order=1,
    stage="action",
    pictures=(Picture.HOSTS, Picture.OVER_TIME),
)

OUTSIDE_PROBING = Detection(
    "outside-probing",
    network.TARGETS,
    floor=pl.col("owns") & (pl.col("wide") | (ATTEMPTS.column >= 30)),
    # Every address on the Internet gets this. It is weather.
    severity=grade(),
    title=lambda s: f"{s.whom} got probes from {s.who} outside; {_answers(s)}.",
    attack=("T1595",),
    shows=(PROBERS, PORTS_PROBED, ATTEMPTS_UNANSWERED),
    # One for each target, until a whole address range would fill the list.
    folds=(Fold((), least=11),),
    order=2,
    stage="",
    pictures=(Picture.PORTS, Picture.OVER_TIME),
    steady=True,
)
