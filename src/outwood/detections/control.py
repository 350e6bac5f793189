"""Keeping in touch with a controller: beacons, retries, long connections and rare services."""

import polars as pl

from outwood import units
from outwood.detections.access import LOGIN_SERVICE
from outwood.detections.detection import Detection, Fold, Wording, grade, sunk
from outwood.detections.terms import (
    BY_SERVICE,
    BY_SOURCE,
    BYTES,
    CARRIED,
    COUNT,
    FEW_HOSTS,
    HOUR,
    HOUSEKEEPING,
    MB,
    MINUTE,
    NEW_SERVICE,
    ON_A_TIMER,
    ON_BEHALF,
    RARE,
    SERVER,
    TCP,
    TIMER_SHARE,
    UNLISTED_PORT,
    few,
    hosts_alike,
    many,
)
from outwood.entities import protocols
from outwood.findings.detail import Picture
from outwood.views.history import HABIT, NEW, RECURRING
from outwood.views.traffic import network
from outwood.views.traffic.conversations import INBOUND, INTERNAL, OUTBOUND
from outwood.views.traffic.features import (
    CLIENTS,
    CONNECTIONS,
    LONGEST,
    PORT_USERS,
    SAMENESS,
    STEADINESS,
    UNANSWERED_SHARE,
)
from outwood.views.traffic.rhythm import SHORTEST_PERIOD
from outwood.views.view import SPAN

_CHECK_INS, _PERIOD = pl.col("check_ins"), pl.col("period")
# One server under a few names, each with a beat of its own.
_BY_ADDRESS = Fold(("source", "server", "port"), least=2)
_ATTEMPTS = (2 * pl.col("strays") < COUNT) & ~pl.col("broadcast")


def _control(words: Wording) -> list[str]:
    return ["T1071", *["T1571"] * words.lead["unlisted_port"]]


# Heavy jitter leaves fewer gaps in step, but over hundreds of like calls that is still no accident.
_LOOSELY_STEADY = (
    (STEADINESS.column >= 0.45)
    & (_CHECK_INS >= 200)
    & (_PERIOD >= 10)
    & (COUNT <= 1.2 * _CHECK_INS)
    & SAMENESS.is_large
)
_STEADY = (
    ((STEADINESS.is_large & (_CHECK_INS >= 20)) | ((STEADINESS.column >= 0.9) & (_CHECK_INS >= 12)) | _LOOSELY_STEADY)
    & (SPAN >= 10 * MINUTE)
    & _ATTEMPTS
).fill_null(False)
# An operator at the keyboard turns an implant's sleep down to nothing.
_POLLING = (
    (_PERIOD < SHORTEST_PERIOD)
    & (CARRIED >= 200)
    & (SPAN >= 2 * MINUTE)
    & SAMENESS.is_large
    & (CLIENTS.column == 1)
    & ~HOUSEKEEPING
    & (OUTBOUND | (INTERNAL & UNLISTED_PORT))
).fill_null(False)
# A video player also fetches on a beat, but far more than a controller has to say.
_STREAMING = (pl.col("received") - pl.col("largest")) / COUNT > 0.2 * MB

# Honest software has no reason to hide its timer, so jitter counts against a beacon.
_JITTERED = ~ON_A_TIMER
_MANY_DO_IT = (
    pl.when(OUTBOUND)
    .then(many(hosts_alike(_STEADY)) & ~UNLISTED_PORT & ~NEW_SERVICE)
    # A public server's callers have nothing in common, except for an uptime monitor's stations.
    .otherwise(hosts_alike(_STEADY & ON_A_TIMER, "pace") >= 3)
)
# An agent that the servers run, or software on a team's machines for as long as the logs go back.
_SERVERS_DO_IT = SERVER & many(hosts_alike(_STEADY & SERVER), among=pl.col("servers"))
_A_TEAM_DOES_IT = HABIT & ~few(hosts_alike(_STEADY & HABIT))
_OF_ITS_KIND = (_SERVERS_DO_IT | _A_TEAM_DOES_IT) & OUTBOUND & ~UNLISTED_PORT & ~NEW_SERVICE
_MONITOR = (_STEADY & INTERNAL).sum().over("source") >= 5
# Updaters, mail clients and link checks keep a plain timer on an everyday port.
_UNHURRIED = (_PERIOD >= 4 * MINUTE) | (pl.col("proto") == "icmp") | pl.col("port").is_in(protocols.MAILBOX_PORTS)
# A scheduler adds a random delay, but misses no hour of the clock. An implant's jitter adds up, and drifts.
_HOURLY = HABIT & (pl.col("hours") >= SPAN / HOUR + 0.5) & (COUNT <= 1.1 * pl.col("hours"))
_SCHEDULED = (ON_A_TIMER & (_UNHURRIED | ((hosts_alike(_STEADY & ON_A_TIMER) > 1) & ~NEW))) | _HOURLY
_LIKE_AN_UPDATER = _STEADY & _SCHEDULED & ~UNLISTED_PORT & ~HOUSEKEEPING & FEW_HOSTS & OUTBOUND
# Three hosts that have all done so for days run the same software. With no past, it takes more, and an idle pace.
_SHARED_SOFTWARE = (OUTBOUND & ~UNLISTED_PORT) & (
    (RECURRING & (hosts_alike(_STEADY & RECURRING) >= 3))
    | (pl.col("history").is_null() & (hosts_alike(_STEADY) >= 5) & (_PERIOD >= 9 * MINUTE))
)
_ONE_OF_MANY_UPDATERS = _LIKE_AN_UPDATER & (_LIKE_AN_UPDATER.sum().over("source") >= 3)
_LASTING = ((_CHECK_INS >= 20) & (SPAN >= HOUR)) | (_CHECK_INS >= 60)

_RESOLVER = (pl.col("role") == "resolver").fill_null(False)

_BEACON = (
    _STEADY
    & ~UNANSWERED_SHARE.is_large
    & ~_STREAMING
    & ~_MANY_DO_IT
    & ~(HOUSEKEEPING & (ON_A_TIMER | _RESOLVER | ~OUTBOUND | ~RARE | (COUNT > 2 * _CHECK_INS)))
    & ~(INTERNAL & (_MONITOR | ~RARE | (ON_A_TIMER & ~UNLISTED_PORT)))
    # From outside, only a steady exchange of data is a beacon. The rest is probing or guessing.
    & ~(INBOUND & (LOGIN_SERVICE | (CARRIED < 0.8 * COUNT)))
)


def _beacon_title(words: Wording) -> str:
    lead = words.lead
    if lead["period"] < SHORTEST_PERIOD:
        return f"{words.who} polled {words.whom} on {words.where} without pause, with requests of one size."
    pace = f"every {units.duration(lead['period'])}"
    pace = pace if lead["exact"] >= TIMER_SHARE else f"about {pace}, with jitter,"
    return f"{words.who} called {words.whom} on {words.where} {pace} for {words.span}."


BEACON = Detection(
    "beacon",
    network.CONVERSATIONS,
    floor=_BEACON | _POLLING,
    severity=grade(
        high=_LASTING
        & ~_OF_ITS_KIND
        & ~_SHARED_SOFTWARE
        & ~HOUSEKEEPING
        & pl.when(OUTBOUND)
        .then((FEW_HOSTS & ~_LIKE_AN_UPDATER) | (_JITTERED & (UNLISTED_PORT | NEW_SERVICE)))
        .otherwise(INBOUND & _JITTERED & SAMENESS.is_large),
        medium=~_OF_ITS_KIND
        & (_JITTERED | _POLLING | (OUTBOUND & (FEW_HOSTS | UNLISTED_PORT | NEW_SERVICE) & ~_ONE_OF_MANY_UPDATERS)),
    ),
    title=_beacon_title,
    attack=_control,
    shows=(STEADINESS, CONNECTIONS),
    folds=(BY_SERVICE, Fold(("source", "port", "pace")), _BY_ADDRESS),
    order=10,
    stage="control",
    pictures=(Picture.GAPS, Picture.OVER_TIME),
    steady=True,
)

_RETRYING = (
    UNANSWERED_SHARE.is_large
    & (COUNT >= 20)
    & (_CHECK_INS >= 12)
    & (SPAN >= 20 * MINUTE)
    & _ATTEMPTS
    & ~HOUSEKEEPING
    # A mail server retries for days before it gives up.
    & ~(SERVER & (pl.col("port") == protocols.MAIL_PORT) & (_PERIOD >= 4 * MINUTE))
    # UDP that gets no reply is often meant not to: syslog, flow exports, metrics.
    & ~INBOUND
    & (TCP | (OUTBOUND & (UNLISTED_PORT | (pl.col("port") == protocols.DNS_PORT))))
)

RETRIES = Detection(
    "dead-controller",
    network.CONVERSATIONS,
    floor=_RETRYING,
    severity=grade(
        high=OUTBOUND & FEW_HOSTS & TCP & (SPAN >= HOUR) & ((COUNT >= 100) | UNLISTED_PORT),
        medium=(OUTBOUND & (FEW_HOSTS | UNLISTED_PORT)) | (RARE & UNLISTED_PORT & (COUNT >= 100)),
    ),
    title=lambda s: (
        f"{s.who} kept calling {s.whom} on {s.where} for {s.span},"
        f" {'and never got an' if s.lead['failed'] == s.lead['count'] else 'mostly with no'} answer."
    ),
    attack=_control,
    shows=(CONNECTIONS, UNANSWERED_SHARE),
    folds=(Fold(("proto", "port", "direction"), least=30), BY_SERVICE, Fold(("source", "port"))),
    order=9,
    stage="control",
    pictures=(Picture.GAPS, Picture.OVER_TIME),
    steady=True,
)

_INTERACTIVE = UNLISTED_PORT | (TCP & pl.col("port").is_in(list(protocols.REMOTE_SERVICES)) & ~INTERNAL)

LONG_CONNECTION = Detection(
    "long-connection",
    network.CONVERSATIONS,
    # Browsers and chat clients hold web connections for hours, so those must last much longer.
    floor=((LONGEST.is_large & ~INTERNAL) | ((LONGEST.column >= HOUR) & _INTERACTIVE))
    & ~HOUSEKEEPING
    & ~ON_BEHALF
    & (pl.col("failed") < COUNT)
    & (RARE | (INBOUND & _INTERACTIVE)),
    severity=grade(
        high=OUTBOUND & TCP & UNLISTED_PORT & LONGEST.is_large & (PORT_USERS.column <= 2),
        medium=~INTERNAL & (_INTERACTIVE | (LONGEST.column >= 12 * HOUR)),
    ),
    title=lambda s: (
        f"{s.who} held a connection to {s.whom} on {s.where} open for {units.duration(s.lead[LONGEST.name])}."
    ),
    attack=_control,
    shows=(LONGEST,),
    folds=(BY_SOURCE,),
    order=12,
    stage="",
    pictures=(Picture.SPANS, Picture.OVER_TIME),
)

_IN_EARNEST = (CARRIED >= 10) | (LONGEST.column >= 5 * MINUTE) | (BYTES >= MB)

RARE_SERVICE = Detection(
    "rare-service",
    network.CONVERSATIONS,
    floor=UNLISTED_PORT
    & (PORT_USERS.column <= 2)
    & ~INBOUND
    & (CARRIED > 0)
    & (_IN_EARNEST | (OUTBOUND & TCP & (CARRIED >= 3))),
    severity=sunk(grade(medium=TCP & _IN_EARNEST & (OUTBOUND | (CARRIED >= 100))), INTERNAL),
    title=lambda s: f"{s.who} talked to {s.whom} on {s.where}, which hardly any other host uses.",
    attack=("T1571",),
    shows=(PORT_USERS,),
    folds=(BY_SOURCE,),
    order=13,
    stage="",
    pictures=(Picture.SIZES, Picture.OVER_TIME),
)
