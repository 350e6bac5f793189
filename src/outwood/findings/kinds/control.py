"""Keeping in touch with a controller: beacons, retries, long connections and rare services."""

import polars as pl

from outwood.features import network, protocols, units
from outwood.features.conversations import INBOUND, INTERNAL, OUTBOUND
from outwood.features.network import (
    CLIENTS,
    CONNECTIONS,
    LONGEST,
    PORT_USERS,
    SAMENESS,
    STEADINESS,
    UNANSWERED_SHARE,
)
from outwood.features.rhythm import SHORTEST_PERIOD
from outwood.findings import attack
from outwood.findings.kind import Fold, Kind, Story, grade, technique
from outwood.findings.kinds.access import LOGIN_SERVICE
from outwood.findings.kinds.terms import (
    BY_SERVICE,
    BY_SOURCE,
    BYTES,
    CARRIED,
    COUNT,
    HOUR,
    HOUSEKEEPING,
    LOCAL_CLIENTS,
    MB,
    MINUTE,
    ON_A_TIMER,
    RARE,
    SPAN,
    TCP,
    TIMER_SHARE,
    UNLISTED_PORT,
    hosts_alike,
)
from outwood.findings.record import Attack
from outwood.readers.times import MICROSECONDS

_CHECK_INS, _PERIOD = pl.col("check_ins"), pl.col("period")
_ATTEMPTS = (2 * pl.col("strays") < COUNT) & ~pl.col("broadcast")


def _control(story: Story) -> list[Attack]:
    return [Attack(attack.COMMAND_AND_CONTROL, each) for each in ["T1071", *["T1571"] * story.lead["unlisted_port"]]]


_STEADY = (
    ((STEADINESS.is_large & (_CHECK_INS >= 20)) | ((STEADINESS.column >= 0.9) & (_CHECK_INS >= 12)))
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

_MANY_DO_IT = (
    pl.when(OUTBOUND)
    .then(hosts_alike(_STEADY) >= (0.3 * LOCAL_CLIENTS).clip(3, 25))
    # A public server's callers have nothing in common, except for an uptime monitor's stations.
    .otherwise(hosts_alike(_STEADY & ON_A_TIMER, "pace") >= 3)
)
_MONITOR = (_STEADY & INTERNAL).sum().over("source") >= 5
# Honest software has no reason to hide its timer, so jitter counts against a beacon.
_JITTERED = ~ON_A_TIMER
_LIKE_AN_UPDATER = _STEADY & ON_A_TIMER & (_PERIOD >= 4 * MINUTE) & ~UNLISTED_PORT & ~HOUSEKEEPING & RARE & OUTBOUND
_ONE_OF_MANY_UPDATERS = _LIKE_AN_UPDATER & (_LIKE_AN_UPDATER.sum().over("source") >= 3)
_FEW_HOSTS = RARE | (_JITTERED & (CLIENTS.column <= (LOCAL_CLIENTS / 10).clip(2, 10)))
_LASTING = ((_CHECK_INS >= 20) & (SPAN >= HOUR)) | (_CHECK_INS >= 60)

_BEACON = (
    _STEADY
    & ~UNANSWERED_SHARE.is_large
    & ~_STREAMING
    & ~_MANY_DO_IT
    & ~(HOUSEKEEPING & (ON_A_TIMER | ~OUTBOUND | ~RARE | (COUNT > 2 * _CHECK_INS)))
    & ~(INTERNAL & (_MONITOR | ~RARE | (ON_A_TIMER & ~UNLISTED_PORT)))
    # From outside, only a steady exchange of data is a beacon. The rest is probing or guessing.
    & ~(INBOUND & (LOGIN_SERVICE | (CARRIED < 0.8 * COUNT)))
)


def _beacon_title(story: Story) -> str:
    lead = story.lead
    if lead["period"] < SHORTEST_PERIOD:
        return f"{story.who} polled {story.whom} on {story.where} without pause, with requests of one size."
    pace = f"every {units.duration(lead['period'])}"
    pace = pace if lead["exact"] >= TIMER_SHARE else f"about {pace}, with jitter,"
    span = units.duration((lead["last"] - lead["first"]) / MICROSECONDS)
    return f"{story.who} called {story.whom} on {story.where} {pace} for {span}."


BEACON = Kind(
    "beacon",
    network.CONVERSATIONS,
    floor=_BEACON | _POLLING,
    severity=grade(
        high=_LASTING
        & ~HOUSEKEEPING
        & ((OUTBOUND & _FEW_HOSTS & ~_ONE_OF_MANY_UPDATERS) | (INBOUND & _JITTERED & SAMENESS.is_large)),
        medium=_JITTERED | _POLLING | (OUTBOUND & _FEW_HOSTS & ~_ONE_OF_MANY_UPDATERS),
    ),
    title=_beacon_title,
    attack=_control,
    shows=(STEADINESS, CONNECTIONS),
    folds=(BY_SERVICE, Fold(("source", "port", "pace"))),
)

_RETRYING = (
    UNANSWERED_SHARE.is_large
    & (COUNT >= 20)
    & (_CHECK_INS >= 12)
    & (SPAN >= 20 * MINUTE)
    & _ATTEMPTS
    & ~HOUSEKEEPING
    # Inside, UDP that gets no reply is usually meant not to: syslog, flow exports, metrics.
    & (OUTBOUND | (INTERNAL & TCP))
)

RETRIES = Kind(
    "dead-controller",
    network.CONVERSATIONS,
    floor=_RETRYING,
    severity=grade(
        high=OUTBOUND & RARE & TCP & (SPAN >= HOUR) & ((COUNT >= 100) | UNLISTED_PORT),
        medium=RARE & (OUTBOUND | (UNLISTED_PORT & (COUNT >= 100))),
    ),
    title=lambda s: (
        f"{s.who} kept calling {s.whom} on {s.where} for"
        f" {units.duration((s.lead['last'] - s.lead['first']) / MICROSECONDS)},"
        f" {'and never got an' if s.lead['failed'] == s.lead['count'] else 'mostly with no'} answer."
    ),
    attack=_control,
    shows=(CONNECTIONS, UNANSWERED_SHARE),
    folds=(BY_SERVICE, Fold(("source", "port"))),
)

_INTERACTIVE = UNLISTED_PORT | (TCP & pl.col("port").is_in(list(protocols.REMOTE_SERVICES)) & ~INTERNAL)

LONG_CONNECTION = Kind(
    "long-connection",
    network.CONVERSATIONS,
    # Browsers and chat clients hold web connections for hours, so those must last much longer.
    floor=((LONGEST.is_large & ~INTERNAL) | ((LONGEST.column >= HOUR) & _INTERACTIVE))
    & ~HOUSEKEEPING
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
)

_IN_EARNEST = (CARRIED >= 10) | (LONGEST.column >= 5 * MINUTE) | (BYTES >= MB)

RARE_SERVICE = Kind(
    "rare-service",
    network.CONVERSATIONS,
    floor=UNLISTED_PORT
    & (PORT_USERS.column <= 2)
    & ~INBOUND
    & (CARRIED > 0)
    & (_IN_EARNEST | (OUTBOUND & TCP & (CARRIED >= 3))),
    severity=grade(medium=TCP & _IN_EARNEST & (OUTBOUND | (CARRIED >= 100))),
    title=lambda s: f"{s.who} talked to {s.whom} on {s.where}, which hardly any other host uses.",
    attack=technique(attack.COMMAND_AND_CONTROL, "T1571"),
    shows=(PORT_USERS,),
    folds=(BY_SOURCE,),
)
