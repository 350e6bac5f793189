"""Getting in and moving on: password guessing, and remote services between inside hosts."""

import polars as pl

from outwood.features import network, protocols, units
from outwood.features.conversations import INBOUND, INTERNAL, SERVICE
from outwood.features.network import BYTES_SENT, CLIENTS, CONNECTIONS, LONGEST, SAMENESS, STEADINESS
from outwood.findings import attack
from outwood.findings.kind import Fold, Kind, Story, grade, technique
from outwood.findings.kinds.terms import (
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
from outwood.findings.record import Attack
from outwood.readers.times import MICROSECONDS

FEWEST_GUESSES = 20
# A refused SSH or RDP login is a key exchange and little more.
GUESS_BYTES = 12_000

_PORT, _BUSIEST, _LARGEST = pl.col("port"), pl.col("busiest_hour"), pl.col("largest")
_ATTEMPT_BYTES = (BYTES - _LARGEST) / (CARRIED.clip(2) - 1)
_SCHEDULED = ON_A_TIMER & STEADINESS.is_large & (pl.col("period") >= MINUTE - 1)
_FOR_PEOPLE = _PORT.is_in(protocols.LOGIN_PORTS) | pl.col("service").is_in(protocols.LOGIN_SERVICES).fill_null(False)
LOGIN_SERVICE = TCP & _FOR_PEOPLE

_AT_A_LOGIN = LOGIN_SERVICE & ((_BUSIEST >= FEWEST_GUESSES) | (INBOUND & ((_BUSIEST >= 10) | (CARRIED >= 100))))
# An application may log in to its database this fast, but it does so all day.
_AT_A_PROGRAM_LOGIN = (
    TCP
    & _PORT.is_in(protocols.PROGRAM_LOGIN_PORTS)
    & (_BUSIEST >= 100)
    & (pl.col("connection_rate") >= 0.2)
    & SAMENESS.is_large
    & (INBOUND | (pl.col("hours") <= 3))
)
_GUESSING = (
    (CARRIED >= FEWEST_GUESSES) & (_ATTEMPT_BYTES <= GUESS_BYTES) & (_AT_A_LOGIN | _AT_A_PROGRAM_LOGIN) & ~_SCHEDULED
)
# Zeek cannot see a login succeed inside encryption. It sees a session that outgrows the guesses.
_REAL_SESSION = (pl.max_horizontal(5 * _ATTEMPT_BYTES, 3000) <= _LARGEST) & (
    (_LARGEST >= 20_000) | (_ATTEMPT_BYTES < 1500) & (LONGEST.column >= 5 * MINUTE)
) | (LONGEST.column >= 10 * MINUTE) & (_LARGEST >= 2 * _ATTEMPT_BYTES)

LOGIN_AFTER_GUESSING = Kind(
    "password-guessing",
    network.CONVERSATIONS,
    floor=_GUESSING & _REAL_SESSION & (pl.col("before_largest") >= FEWEST_GUESSES / 2),
    severity=grade(high=True),
    title=lambda s: (
        f"{s.who} made many short login attempts to {s.whom} on {s.where}, then held a session of"
        f" {units.size(s.lead['largest'])}: a login may have succeeded."
    ),
    attack=lambda s: [Attack(attack.CREDENTIAL_ACCESS, "T1110"), Attack(attack.INITIAL_ACCESS, "T1078")],
    shows=(CONNECTIONS,),
)


def _guessing_title(story: Story) -> str:
    return f"{story.who} made many short login attempts to {story.whom} on {story.where}; no longer session followed."


GUESSING_FROM_OUTSIDE = Kind(
    "password-guessing",
    network.CONVERSATIONS,
    floor=_GUESSING & INBOUND,
    severity=grade(medium=True),
    title=_guessing_title,
    attack=technique(attack.CREDENTIAL_ACCESS, "T1110"),
    shows=(CONNECTIONS, SAMENESS),
    folds=(Fold(SERVICE, least=1, own_id=True),),
)

GUESSING = Kind(
    "password-guessing",
    network.CONVERSATIONS,
    floor=_GUESSING & ~INBOUND,
    severity=grade(high=(CARRIED >= 50) & (LOGIN_SERVICE | (CARRIED >= 300)), medium=True),
    title=_guessing_title,
    attack=technique(attack.CREDENTIAL_ACCESS, "T1110"),
    shows=(CONNECTIONS, SAMENESS),
    folds=(BY_SOURCE, BY_SERVICE),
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
_MACHINES = _ONE_A_MACHINE.sum().over("source")
_MACHINES_AN_HOUR = _ONE_A_MACHINE.sum().over("source", pl.col("first") // (HOUR * MICROSECONDS))


def _remote_service(story: Story) -> tuple[str, str]:
    return protocols.REMOTE_SERVICES[story.lead["port"]]


REMOTE_SERVICE = Kind(
    "remote-service",
    network.CONVERSATIONS,
    floor=_REMOTE,
    # Copying a tool over one service and starting it over another is the usual way to move.
    severity=grade(
        high=(_SEVERAL_SERVICES & _PUSHED) | (_MACHINES_AN_HOUR >= 8),
        medium=_SEVERAL_SERVICES | _PUSHED | (_MACHINES >= 3),
    ),
    title=lambda s: f"{s.who} used {_remote_service(s)[0]} to reach {s.whom} on {s.where}, as few other hosts do.",
    attack=lambda s: [Attack(attack.LATERAL_MOVEMENT, _remote_service(s)[1])],
    shows=(CLIENTS, BYTES_SENT),
    folds=(Fold(("source",), least=2),),
)
