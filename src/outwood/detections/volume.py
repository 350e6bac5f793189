"""Too much of something: floods, large uploads, and excess that fits no name."""

import polars as pl

from outwood import units
from outwood.detections.detection import Detection, Fold, Wording, grade, sunk
from outwood.detections.terms import (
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
    ON_BEHALF,
    RARE,
    SERVER,
    hosts_alike,
)
from outwood.entities import protocols
from outwood.findings.detail import Picture
from outwood.findings.record import MEDIUM
from outwood.formats.times import MICROSECONDS
from outwood.views.history import CHANGED, NEW, RECURRING
from outwood.views.traffic import network
from outwood.views.traffic.conversations import INBOUND, INTERNAL, OUTBOUND, SERVICE
from outwood.views.traffic.features import BYTES_SENT, CLIENTS, CONNECTIONS, CROWD, OUTSIZED, STEADINESS

_FLOODING = pl.col("flooding")
_ONE_WAY = 2 * CARRIED < COUNT
# A busy link is busy all day. A flood comes and goes.
_ALL_DAY = (pl.col("hours") > 3) & (3 * pl.col("busiest_hour") < COUNT) | (pl.col("longest") > 3 * HOUR * MICROSECONDS)

CROWD_FLOOD = Detection(
    "flood",
    network.CONVERSATIONS,
    floor=_FLOODING & CROWD.is_large,
    severity=grade(high=True),
    title=lambda s: f"{s.who} flooded {s.whom} on {s.where}.",
    attack=("T1498",),
    shows=(CROWD,),
    folds=(Fold(("destination",), least=1),),
    order=3,
    stage="action",
    pictures=(Picture.AGAINST_USUAL, Picture.OVER_TIME),
)


def _flood_title(words: Wording) -> str:
    lead = words.lead
    by_packets = lead["busiest_hour"] < 1000
    amount = units.counted(lead["packets"], "packet") if by_packets else units.counted(lead["count"], "connection")
    several = lead["members"] > 1 and (words.whom != lead["destination"] or words.who != lead["source"])
    detail = f", such as {lead['destination']} with {amount}" if several else f" on {words.where} with {amount}"
    return f"{words.who} flooded {words.whom}{detail}."


FLOOD = Detection(
    "flood",
    network.CONVERSATIONS,
    floor=_FLOODING & ~pl.col("broadcast") & ((_ONE_WAY & ~INTERNAL) | ~(_ALL_DAY | HOUSEKEEPING)),
    severity=sunk(grade(high=_ONE_WAY, medium=True), ~_ONE_WAY),
    title=_flood_title,
    attack=("T1498",),
    shows=(),
    folds=(BY_SOURCE, BY_SERVICE),
    order=4,
    stage="action",
    pictures=(Picture.AGAINST_USUAL, Picture.OVER_TIME),
)

_SENT = BYTES_SENT.column
# A download's acknowledgements are a small share of it. A caller with the only camera on still hears the others.
_UDP = pl.col("proto") == "udp"
_CALL = _UDP & pl.col("port").is_in(protocols.CALL_PORTS)
_LOPSIDED = pl.when(_CALL).then(50).when(_UDP).then(10).otherwise(2)
_MOSTLY_SENT = _LOPSIDED * pl.col("received") <= _SENT
_UPLOAD = OUTBOUND & (_SENT >= 10 * MB) & _MOSTLY_SENT
_BIG_UPLOAD = pl.when(_UPLOAD).then(_SENT).quantile(0.9, "lower").over(SERVICE)
_DWARFS_THE_OTHERS = _SENT >= pl.max_horizontal(20 * _BIG_UPLOAD, 1000 * MB)
_ROUTINE_UPLOAD = (hosts_alike(_UPLOAD) >= 3) & ~FEW_HOSTS & ~NEW_SERVICE & ~_DWARFS_THE_OTHERS
_DAILY = pl.col("daily_sent")
# A job that grew, and not a busy day among hosts whose days vary as much.
_ONE_OF_FEW_CHANGED = 30 * hosts_alike(CHANGED & (_SENT >= 10 * MB)) <= hosts_alike(_SENT >= 10 * MB).clip(30)
_GROWN = (
    CHANGED
    & (pl.col("sent_before") >= 10 * MB)
    & (((CLIENTS.column <= 2) & (_DAILY >= 100 * MB)) | (_ONE_OF_FEW_CHANGED & (_DAILY >= 1000 * MB)))
).fill_null(False)
# Other hosts were sending there on earlier days too.
_SHARED_STORE = (CLIENTS.column >= 3) & (hosts_alike(_UPLOAD & (RECURRING | CHANGED)) >= 2)
_TO_A_PLACE_OF_ITS_OWN = FEW_HOSTS & ~_SHARED_STORE & (_SENT >= 100 * MB) & (NEW | ~ON_BEHALF)
_STAGED = INTERNAL & _MOSTLY_SENT & (_DAILY >= 1000 * MB) & (_GROWN | (NEW & RARE))
_FETCHED = INBOUND & RARE & (_SENT >= 500 * MB)


def _upload_title(words: Wording) -> str:
    amount = units.size(words.lead[BYTES_SENT.name])
    if words.lead["direction"] == "inbound":
        return f"{words.who}, outside, fetched {amount} from {words.whom} on {words.where}."
    before = words.lead["sent_before"]
    change = f": {units.size(words.lead['daily_sent'])} in a day, up from {units.size(before)}" if before else ""
    amount = "as much as " * (words.lead["members"] > 1) + amount
    return f"{words.who} uploaded {amount} to {words.whom} on {words.where}{change}."


def _upload_attack(words: Wording) -> list[str]:
    inside = words.lead["direction"] == "internal"
    return ["T1074" if inside else "T1048"]


_UPLOAD_SEVERITY = grade(
    high=(_UPLOAD & (_TO_A_PLACE_OF_ITS_OWN | _DWARFS_THE_OTHERS | _GROWN)) | _STAGED,
    medium=BYTES_SENT.is_large & ~_ROUTINE_UPLOAD,
)

LARGE_UPLOAD = Detection(
    "large-upload",
    network.CONVERSATIONS,
    floor=(_UPLOAD & (RARE | BYTES_SENT.is_large)) | _FETCHED | _STAGED,
    # Servers make backups. A workstation that sends much to a rare place every day is still worth a look.
    severity=pl.max_horizontal(
        sunk(_UPLOAD_SEVERITY), pl.when(_UPLOAD & RARE & ~SERVER).then(_UPLOAD_SEVERITY.clip(upper_bound=MEDIUM))
    ),
    title=_upload_title,
    attack=_upload_attack,
    shows=(BYTES_SENT, CLIENTS),
    folds=(BY_SERVICE, BY_SOURCE),
    beside=("beacon", "dead-controller"),
    order=8,
    stage="action",
    pictures=(Picture.AGAINST_USUAL, Picture.OVER_TIME),
    ceilings=("bytes",),
)

UNUSUAL = Detection(
    "unusual",
    network.CONVERSATIONS,
    floor=pl.any_horizontal(feature.is_large for feature in network.CONVERSATIONS.features if feature.suffices)
    & (RARE | OUTSIZED.is_large)
    & ~HOUSEKEEPING
    & ~ON_BEHALF
    & ~(_CALL & ~_MOSTLY_SENT)
    # A plain timer explains a high count, and `beacon` has already weighed it.
    & ~(ON_A_TIMER & STEADINESS.is_large),
    severity=grade(medium=OUTBOUND & ((CONNECTIONS.column >= 10 * CONNECTIONS.large) | (pl.col("proto") == "icmp"))),
    title=lambda s: f"Traffic from {s.who} to {s.whom} on {s.where} is unlike the rest of this network's.",
    attack=lambda s: [],
    shows=(),
    folds=(BY_SOURCE, BY_SERVICE),
    least_score=0.6,
    order=14,
    stage="",
    pictures=(Picture.AGAINST_USUAL, Picture.OVER_TIME),
)
