"""Abuse of DNS: tunnels and generated domains."""

import polars as pl

from outwood import units
from outwood.detections.detection import Detection, Fold, Wording, grade
from outwood.detections.terms import BY_SERVICE, COUNT, LOCAL_CLIENTS, NEW_SERVICE, SERVER, few, hosts_alike, many
from outwood.findings.detail import Picture
from outwood.views.history import HABIT, NEW
from outwood.views.lookups import (
    ASKERS,
    CARRIED,
    FEWEST_CHARACTERS,
    LOOKS_RANDOM,
    LOOKUPS,
    MISSING_DOMAINS,
    NAME_LENGTH,
    NAMES,
    NO_SUCH_DOMAIN,
)

FEWEST_NAMES = 50
# A tunnel may spread itself over several domains, but its names are still long.
FEWEST_LONG_NAMES, LONG_NAME = 10, 60
# Room for a hash, which is what reputation services are asked for.
HASH_LENGTH = 45

# A cache answers for a name that repeats, so a tunnel never asks twice. Retries and record types make a few repeats.
_LONG = (NAME_LENGTH.column >= LONG_NAME) & (NAMES.column >= FEWEST_LONG_NAMES) & few(ASKERS.column)
NEAR_A_FLOOR = (NAMES.column >= FEWEST_NAMES) | _LONG | MISSING_DOMAINS.is_large
_NAMES = pl.when(_LONG).then((NAMES.column * _LONG).sum().over("source")).otherwise(NAMES.column)
_EVER_NEW = (_NAMES >= FEWEST_NAMES) & (5 * NAMES.column >= COUNT) & (NAME_LENGTH.column >= FEWEST_CHARACTERS)
_ALIKE = hosts_alike(_EVER_NEW)
# Where many hosts ask for such names, one that asks for more of them has only been busier.
_TYPICAL_LENGTH = pl.col("typical_length")
_LIKE_THE_REST = (
    ~few(ASKERS.column) & (NAME_LENGTH.column <= 1.5 * _TYPICAL_LENGTH) & (COUNT <= 50 * pl.col("typical_count"))
)
_ROUTINE = (many(_ALIKE) | _LIKE_THE_REST) & ~NEW_SERVICE
_SCANNING_MAIL = SERVER & HABIT & (NAME_LENGTH.column <= HASH_LENGTH) & (pl.col("failed") * 2 >= COUNT)


def _tunnel_title(words: Wording) -> str:
    amount = f"{'as many as' if words.lead['members'] > 1 else 'about'} {units.number(words.lead[NAMES.name])}"
    carried = units.size(words.lead[CARRIED.name])
    return f"{words.who} looked up {amount} distinct names, carrying {carried}, under {words.whom} in {words.span}."


TUNNEL = Detection(
    "dns-tunnel",
    LOOKUPS,
    floor=_EVER_NEW & ~_ROUTINE,
    severity=grade(
        high=(_NAMES >= NAMES.large)
        & ((NAME_LENGTH.column >= 24) | NEW | (NAMES.column >= 1000))
        & (few(_ALIKE) | (NAME_LENGTH.column >= 2 * _TYPICAL_LENGTH))
        & ~_SCANNING_MAIL,
        medium=(NAME_LENGTH.column >= 24) | few(_ALIKE),
    ),
    title=_tunnel_title,
    attack=lambda s: [
        *["T1071.004"],
        *["T1048"],
    ],
    shows=(NAMES, NAME_LENGTH, ASKERS),
    folds=(BY_SERVICE, Fold(("source",), least=2)),
    order=15,
    stage="control",
    pictures=(Picture.LOOKUPS, Picture.NAME_LENGTHS),
)

_MISSING = NO_SUCH_DOMAIN & (ASKERS.column <= (LOCAL_CLIENTS / 10).clip(10))
_DOMAINS, _RANDOM = _MISSING.sum().over("source"), (_MISSING & LOOKS_RANDOM).sum().over("source")
# Typing errors can be said aloud, and are few. So are the dead domains that a resolver or mail server asks for others.
_UNSAYABLE = (_RANDOM >= MISSING_DOMAINS.large / 2) & (3 * _RANDOM >= _DOMAINS)

GENERATED_DOMAINS = Detection(
    "generated-domains",
    LOOKUPS,
    floor=_MISSING & (_DOMAINS >= MISSING_DOMAINS.large) & (_UNSAYABLE | ((_DOMAINS >= 100) & ~SERVER)),
    severity=grade(high=_UNSAYABLE & (_DOMAINS >= 50), medium=True),
    title=lambda s: f"{s.who} looked up {s.whom} that do not exist, such as {s.lead['destination']}.",
    attack=("T1568.002",),
    shows=(MISSING_DOMAINS,),
    folds=(Fold(("source",), least=1),),
    order=16,
    stage="control",
    pictures=(Picture.LOOKUPS,),
    ceilings=("records",),
)
