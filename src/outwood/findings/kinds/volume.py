"""Too much of something: floods, large uploads, and excess that fits no name."""

import polars as pl

from outwood.features import network, units
from outwood.features.conversations import INBOUND, INTERNAL, OUTBOUND, SERVICE
from outwood.features.network import BYTES_SENT, CLIENTS, CONNECTIONS, CROWD, OUTSIZED, STEADINESS
from outwood.findings import attack
from outwood.findings.kind import Fold, Kind, Story, grade, technique
from outwood.findings.kinds.terms import (
    BY_SERVICE,
    BY_SOURCE,
    CARRIED,
    COUNT,
    FEW_HOSTS,
    HOUR,
    HOUSEKEEPING,
    MB,
    NEW_SERVICE,
    ON_A_TIMER,
    RARE,
    hosts_alike,
)
from outwood.readers.times import MICROSECONDS

_FLOODING = pl.col("flooding")
_ONE_WAY = 2 * CARRIED < COUNT
# A busy link is busy all day. A flood comes and goes.
_ALL_DAY = (pl.col("hours") > 3) & (3 * pl.col("busiest_hour") < COUNT) | (pl.col("longest") > 3 * HOUR * MICROSECONDS)

CROWD_FLOOD = Kind(
    "flood",
    network.CONVERSATIONS,
    floor=_FLOODING & CROWD.is_large,
    severity=grade(high=True),
    title=lambda s: f"{s.who} flooded {s.whom} on {s.where}.",
    attack=technique(attack.IMPACT, "T1498"),
    shows=(CROWD,),
    folds=(Fold(("destination",), least=1),),
)


def _flood_title(story: Story) -> str:
    lead = story.lead
    by_packets = lead["busiest_hour"] < 1000
    amount = units.counted(lead["packets"], "packet") if by_packets else units.counted(lead["count"], "connection")
    several = story.whom != lead["destination"] or story.who != lead["source"]
    detail = f", such as {lead['destination']} with {amount}" if several else f" on {story.where} with {amount}"
    return f"{story.who} flooded {story.whom}{detail}."


FLOOD = Kind(
    "flood",
    network.CONVERSATIONS,
    floor=_FLOODING & ~pl.col("broadcast") & ((_ONE_WAY & ~INTERNAL) | ~(_ALL_DAY | HOUSEKEEPING)),
    severity=grade(high=_ONE_WAY, medium=True),
    title=_flood_title,
    attack=technique(attack.IMPACT, "T1498"),
    shows=(),
    folds=(BY_SOURCE, BY_SERVICE),
)

_SENT = BYTES_SENT.column
# A call sends as much as it receives, and a download's acknowledgements are a small share of it.
_UPLOAD = OUTBOUND & (_SENT >= 10 * MB) & (2 * pl.col("received") <= _SENT)
_MEDIAN_UPLOAD = pl.when(_UPLOAD).then(_SENT).median().over(SERVICE)
_DWARFS_THE_OTHERS = _SENT >= pl.max_horizontal(20 * _MEDIAN_UPLOAD, 1000 * MB)
_ROUTINE_UPLOAD = (hosts_alike(_UPLOAD) >= 3) & ~FEW_HOSTS & ~NEW_SERVICE & ~_DWARFS_THE_OTHERS
_FETCHED = INBOUND & RARE & (_SENT >= 500 * MB)


def _upload_title(story: Story) -> str:
    amount = units.size(story.lead[BYTES_SENT.name])
    if story.lead["direction"] == "inbound":
        return f"{story.who}, outside, fetched {amount} from {story.whom} on {story.where}."
    several = story.whom != story.lead["destination"] or story.who != story.lead["source"]
    return f"{story.who} uploaded {'as much as ' * several}{amount} to {story.whom} on {story.where}."


LARGE_UPLOAD = Kind(
    "large-upload",
    network.CONVERSATIONS,
    floor=(_UPLOAD & (RARE | BYTES_SENT.is_large)) | _FETCHED,
    severity=grade(
        high=_UPLOAD & ((FEW_HOSTS & (_SENT >= 100 * MB)) | _DWARFS_THE_OTHERS),
        medium=BYTES_SENT.is_large & ~_ROUTINE_UPLOAD,
    ),
    title=_upload_title,
    attack=technique(attack.EXFILTRATION, "T1048"),
    shows=(BYTES_SENT, CLIENTS),
    folds=(BY_SERVICE, BY_SOURCE),
    beside=("beacon", "dead-controller"),
)

UNUSUAL = Kind(
    "unusual",
    network.CONVERSATIONS,
    floor=pl.any_horizontal(feature.is_large for feature in network.CONVERSATIONS.features if feature.suffices)
    & (RARE | OUTSIZED.is_large)
    & ~HOUSEKEEPING
    # A plain timer explains a high count, and `beacon` has already weighed it.
    & ~(ON_A_TIMER & STEADINESS.is_large),
    severity=grade(medium=OUTBOUND & ((CONNECTIONS.column >= 10 * CONNECTIONS.large) | (pl.col("proto") == "icmp"))),
    title=lambda s: f"Traffic from {s.who} to {s.whom} on {s.where} is unlike the rest of this network's.",
    attack=lambda s: [],
    shows=(),
    folds=(BY_SOURCE, BY_SERVICE),
    least_score=0.6,
)
