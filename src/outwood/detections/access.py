"""Getting in and moving on: password guessing, and remote services between inside hosts."""

import polars as pl

from outwood import units
from outwood.detections.detection import Detection, Fold, Wording, grade, sunk
from outwood.detections.terms import (
    BY_SERVICE,
    BY_SOURCE,
    BYTES,
    CARRIED,
    HOUR,
    LOCAL_CLIENTS,
    MB,
    MINUTE,
    ON_A_TIMER,
    TCP,
)
from outwood.entities import protocols
from outwood.findings.detail import Picture
from outwood.formats.times import MICROSECONDS
from outwood.views.traffic import network
from outwood.views.traffic.conversations import INBOUND, INTERNAL, SERVICE
from outwood.views.traffic.features import BYTES_SENT, CLIENTS, CONNECTIONS, LONGEST, SAMENESS, STEADINESS

FEWEST_GUESSES = 20
GUESS_BYTES = 12_000

_PORT, _BUSIEST, _LARGEST, _BULKY = (pl.col(name) for name in ("port", "busiest_hour", "largest", "bulky"))
_ATTEMPT_BYTES = (BYTES - pl.max_horizontal("bulky_bytes", _LARGEST)) / (CARRIED - _BULKY.clip(1).cast(pl.Int64)).clip(
    1
)
_FOR_PEOPLE = _PORT.is_in(protocols.LOGIN_PORTS) | pl.col("service").is_in(protocols.LOGIN_SERVICES).fill_null(False)
LOGIN_SERVICE = TCP & _FOR_PEOPLE

# A developer's tools also log in twenty times in an hour, but then they do so for most of the day.
_RAPID = (_BUSIEST >= 50) | ((_BUSIEST >= FEWEST_GUESSES) & (2 * _BUSIEST >= CARRIED))
_AT_A_LOGIN = LOGIN_SERVICE & (_RAPID | (INBOUND & ((_BUSIEST >= 10) | (CARRIED >= 100))))
# An application may log in to its database or directory this fast, but it does so all day.
_AT_A_PROGRAM_LOGIN = (
    TCP
    & _PORT.is_in(protocols.PROGRAM_LOGIN_PORTS)
    & (_BUSIEST >= 200)
    & SAMENESS.is_large
    & (INBOUND | (pl.col("hours") <= pl.when(_PORT.is_in(protocols.DATABASE_PORTS)).then(3).otherwise(8)))
)
_GUESSING = (
    (CARRIED >= FEWEST_GUESSES)
    & (_ATTEMPT_BYTES <= GUESS_BYTES)
    & (4 * _BULKY <= CARRIED)
    & (_AT_A_LOGIN | _AT_A_PROGRAM_LOGIN)
)
_SCHEDULED = ON_A_TIMER & STEADINESS.is_large & (pl.col("period") >= MINUTE - 1)
_MONITOR = _SCHEDULED & (_SCHEDULED.sum().over("source") >= 3)
# Zeek cannot see a login succeed inside encryption. It sees a session that outgrows the guesses.
_LARGER = (_BULKY > 0) & (_LARGEST >= 5 * _ATTEMPT_BYTES)
_LONGER = (LONGEST.column >= 10 * MINUTE) & (_LARGEST >= 2 * _ATTEMPT_BYTES)
_REAL_SESSION = _LARGER | _LONGER

LOGIN_AFTER_GUESSING = Detection(
    "password-guessing",
    network.CONVERSATIONS,
    floor=_GUESSING & _REAL_SESSION & (pl.col("before_largest") >= FEWEST_GUESSES / 2),
    severity=grade(high=True),
    title=lambda s: (
        f"{s.who} made many short login attempts to {s.whom} on {s.where}, then held a session of"
        f" {units.size(s.lead['largest'])}: a login may have succeeded."
    ),
    attack=lambda s: ["T1110", "T1078"],
    shows=(CONNECTIONS,),
    order=5,
    stage="action",
    pictures=(Picture.SIZES, Picture.OVER_TIME),
)


def _guessing_title(words: Wording) -> str:
    return f"{words.who} made many short login attempts to {words.whom} on {words.where}; no longer session followed."


GUESSING_FROM_OUTSIDE = Detection(
    "password-guessing",
    network.CONVERSATIONS,
    floor=_GUESSING & INBOUND,
    severity=grade(medium=True),
    title=_guessing_title,
    attack=("T1110",),
    shows=(CONNECTIONS, SAMENESS),
    folds=(Fold(SERVICE, least=1),),
    order=6,
    stage="action",
    pictures=(Picture.SIZES, Picture.OVER_TIME),
)

GUESSING = Detection(
    "password-guessing",
    network.CONVERSATIONS,
    floor=_GUESSING & ~INBOUND & ~_MONITOR,
    severity=sunk(
        grade(high=~_SCHEDULED & (CARRIED >= 50) & (LOGIN_SERVICE | (CARRIED >= 300)), medium=~_SCHEDULED),
        ~LOGIN_SERVICE,
    ),
    title=_guessing_title,
    attack=("T1110",),
    shows=(CONNECTIONS, SAMENESS),
    folds=(BY_SOURCE, BY_SERVICE),
    order=7,
    stage="action",
    pictures=(Picture.SIZES, Picture.OVER_TIME),
)

# A file server has many clients. A workstation that serves one other host is being driven from it.
_REMOTE = (
    INTERNAL
    & TCP
    & _PORT.is_in(list(protocols.REMOTE_SERVICES))
    & (CARRIED > 0)
    & (BYTES >= 10_000)
    & ((CLIENTS.column == 1) | ((CLIENTS.column == 2) & (LOCAL_CLIENTS >= 10)))
    & ~(ON_A_TIMER & STEADINESS.is_large)
)
# SMB has two ports and so has WinRM, but either is one service.
_FIRST_PORTS = {
    port: min(p for p, other in protocols.REMOTE_SERVICES.items() if other == service)
    for port, service in protocols.REMOTE_SERVICES.items()
}
_SERVICE_USED = pl.when(_REMOTE).then(_PORT.replace(_FIRST_PORTS))
_PAIR = ("source", "destination")
_SEVERAL_SERVICES = _SERVICE_USED.min().over(_PAIR) != _SERVICE_USED.max().over(_PAIR)
_PUSHED = (pl.col("sent") * _REMOTE).sum().over(_PAIR) >= MB
_ONE_A_MACHINE = (pl.when(_REMOTE).then(_PORT).min().over(_PAIR) == _PORT) & _REMOTE
# A backup server also visits every machine, to fetch far more than a command returns.
_COLLECTING = pl.col("received") >= 10 * MB
_MACHINES = _ONE_A_MACHINE.sum().over("source")
_MACHINES_AN_HOUR = _ONE_A_MACHINE.sum().over("source", pl.col("first") // (HOUR * MICROSECONDS))
# A help desk goes to other machines each day, and has from the start. Which ones says nothing.
_DAY = pl.when(_REMOTE).then((pl.col("first") - pl.col("host_first")) // (24 * HOUR * MICROSECONDS))
_ADMINISTERS = (_DAY.min().over("source", "port") == 0) & (_DAY.drop_nulls().n_unique().over("source", "port") >= 3)
# Copying a tool over one service and starting it over another is the usual way to move.
_MOVING = _SEVERAL_SERVICES & _PUSHED
_SPREADING = (_MACHINES_AN_HOUR >= 8) & ~_COLLECTING

REMOTE_SERVICE = Detection(
    "remote-service",
    network.CONVERSATIONS,
    floor=_REMOTE,
    severity=sunk(
        pl.when(_ADMINISTERS)
        .then(grade(medium=_MOVING | _SPREADING))
        .otherwise(grade(high=_MOVING | _SPREADING, medium=_SEVERAL_SERVICES | _PUSHED | (_MACHINES >= 3)))
    ),
    title=lambda s: f"{s.who} used remote services of {s.whom}, on {s.where}, as few other hosts do.",
    attack=lambda s: [protocols.REMOTE_SERVICES[s.lead["port"]]],
    shows=(CLIENTS, BYTES_SENT),
    folds=(Fold(("source",), least=2),),
    order=11,
    stage="action",
    pictures=(Picture.SIZES, Picture.OVER_TIME),
)
