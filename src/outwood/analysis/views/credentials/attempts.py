"""Each source's attempts to log on as each account."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from outwood.analysis.behaviours.feature import Feature, fact, ramp
from outwood.analysis.behaviours.grouped import View, commonest, how_many
from outwood.analysis.behaviours.site import Network
from outwood.analysis.views.context import HABIT, IS_NEW, MACHINE_ACCOUNT
from outwood.common import units
from outwood.common.units import MICROSECONDS, MINUTE
from outwood.logs.events import logon
from outwood.logs.events.logon import LOGON

# Zeek often leaves the result of a refused NTLM logon to a share unset, but also that of some that were accepted.
UNCONFIRMED = 0.5
# A password that worked may have been tried this many turns before the first failure, or after the last.
TURNS = 3
# Within a spray this short, a machine's own user is unlikely to log on for the first time by chance.
SHORT_SPRAY = 60 * MINUTE * MICROSECONDS

_REASON, _FIRST, _LAST = pl.col("reason"), pl.col("first"), pl.col("last")
_FIRST_WRONG = pl.col("first_wrong")
# Where a log gives no reason for a refusal, the password is the likeliest.
WRONG = _REASON.is_in([logon.BAD_PASSWORD, logon.LOCKED]).fill_null(~pl.col("success")).fill_null(False)
_SUCCESS = pl.col("success").fill_null(False)
# A guess has worked once the password is right, even if a second factor then keeps the guesser out.
GOT_IN = _SUCCESS | pl.col("right_password").fill_null(False)
# In remote calls, NTLM's result is never logged.
_TO_A_SHARE = pl.col("port").is_in([139, 445])
_UNTOLD = ((pl.col("method") == "ntlm") & _TO_A_SHARE) | (pl.col("method") == logon.EXPLICIT)
_LET_IN_AMONG_THEM = pl.col("worked") > UNCONFIRMED
_NEVER_IN = (pl.col("successes") == 0) & pl.col("user").is_not_null() & ~MACHINE_ACCOUNT
_GUESSES = pl.col("attempts") * WRONG
_AT_ONCE = pl.col("at_once") * _NEVER_IN
_SEVERAL_AT_ONCE = pl.col("in_burst") > pl.col("at_once")


def _sprayed_phrase(row: Mapping[str, Any]) -> str:
    accounts = units.counted(row["kept_out"], "other account" if row["successes"] else "account")
    return f"{accounts} tried from there, and never let in"


SPRAYED = Feature("accounts_refused", pl.col("sprayed"), 3, 14, _sprayed_phrase)
# Nobody mistypes the passwords of several accounts in one minute.
HASTE = Feature("accounts_a_minute", pl.col("haste"), 1, 8, "{value} account[s] refused within a minute")
ONE_WORKED = fact(
    "one_worked",
    pl.col("spray_worked"),
    lambda row: f"an account that was new there {'was let in' if row['admitted'] else 'had the right password'}"
    " among the failures",
)  # fmt: skip
NO_SUCH_ACCOUNTS = Feature("unknown_accounts", pl.col("unknown"), 4, 22, "{value} name[s] that no account has")
SHARED = fact(
    "shared_source",
    ramp(pl.col("regulars") / pl.col("strangers").clip(1), 0.3, 2) * ramp(pl.col("regulars"), 2, 8),
    lambda row: f"{units.counted(row['regulars'], 'account')} log on from there",
)

GUESSES = Feature("wrong_passwords", _GUESSES.max(), 8, 50, "{value} wrong password[s] within an hour")
# A client with a stale password also retries at once, but only as its own account.
BURST = Feature(
    "burst", pl.col("in_burst") * pl.when(_SEVERAL_AT_ONCE).then(1).otherwise(0.5), 5, 15,
    lambda row: f"{units.counted(round(row['in_burst']), 'wrong password')} within seconds",
)  # fmt: skip
LET_IN = fact(
    "let_in", pl.col("broke_in"), lambda row: "a logon then succeeded" if row["admitted"] else "a password was right"
)
# A stored password that has gone stale is tried again slowly, for hours.
UNHURRIED = fact(
    "unhurried",
    (1 - ramp(pl.col("pace"), 1.5, 8)) * (1 + ramp(pl.col("wrong_hours"), 1, 4)) / 2 * ~_SEVERAL_AT_ONCE,
    "the pace is that of a program with an old password",
)
OWN_ACCOUNT = fact(
    "own_account",
    # The faster the failures come, the less an old password explains them.
    pl.max_horizontal((pl.col("first_in") < _FIRST_WRONG) * (1 - 0.7 * ramp(pl.col("pace"), 1.5, 8)), MACHINE_ACCOUNT),
    "the account is a machine's, or had logged on from there before",
)


def _derived(rows: pl.DataFrame) -> pl.DataFrame:
    """Where the log has no address, the client's name stands in, or else that of the machine that was logged on at."""
    origin = pl.coalesce(pl.col("source", "workstation", "destination").cast(pl.String)).str.to_lowercase()
    return rows.with_columns(failed=~pl.col("success"), source=origin)


def _among_own(table: pl.DataFrame, network: Network) -> pl.DataFrame:
    wrong, first_in = pl.col("wrong") > 0, pl.col("first_in")
    refused = _NEVER_IN * pl.when(wrong).then(1).otherwise(UNCONFIRMED * (pl.col("unconfirmed") > 0))
    unknown = _NEVER_IN & (pl.col("no_such") > 0)
    tried = refused > 0
    start, end = _FIRST.filter(tried).min().over("source"), _LAST.filter(tried).max().over("source")
    slack = TURNS * (end - start) / tried.sum().over("source") + MINUTE * MICROSECONDS
    worked = first_in.is_between(start - slack, end + slack) & ~MACHINE_ACCOUNT & pl.col("user").is_not_null()
    guessed = wrong & pl.col("user").is_not_null() & ~MACHINE_ACCOUNT & (first_in > _FIRST_WRONG).fill_null(True)
    # A sprayer's list has names that no account has, too.
    guessed |= unknown & guessed.any().over("source")
    haste = guessed * pl.max_horizontal(
        guessed.sum().over("source", (_FIRST_WRONG.fill_null(_FIRST) + shift) // (MINUTE * MICROSECONDS))
        for shift in (0, MINUTE * MICROSECONDS // 2)
    )
    worked |= (haste > 1) & (first_in <= _FIRST_WRONG + 60 * MINUTE * MICROSECONDS)
    local = network.inside.among(table["source"]).implode()
    outsider = ~pl.col("source").is_in(local) & pl.col("source").cast(pl.String).str.contains(r"^[\d.]+$|:")
    # An outsider may use the password long after finding it.
    worked |= outsider & (first_in >= start) & ~MACHINE_ACCOUNT & pl.col("user").is_not_null()
    # A machine's own user comes back again and again, but so does an intruder who has found a password.
    intruder = outsider | ((first_in >= start) & (end - start <= SHORT_SPRAY))
    worked = worked.fill_null(False) / pl.when(intruder).then(1).otherwise(pl.col("hours_in").clip(1) ** 2)
    entrants, kept_out = (worked > 0).sum().over("source"), tried.sum().over("source")
    crowded = ramp(entrants, 3, 12) * ramp(entrants / kept_out.clip(1), 0.3, 1)
    # The evidence of a spray is its source's. Every account in it shares that, or the finding would lack some of them.
    in_spray = tried | (pl.col("haste") > 1) | _LET_IN_AMONG_THEM
    best = (pl.col("worked") * _LET_IN_AMONG_THEM).max().over("source")
    return table.with_columns(
        haste=haste,
        in_burst=_AT_ONCE.sum().over("source", _FIRST_WRONG // (MINUTE * MICROSECONDS)) * (_AT_ONCE > 0),
        kept_out=kept_out,
        refused=pl.max_horizontal(kept_out, haste.max().over("source")),
        # Where many accounts come and go, none of them stands out by being let in.
        worked=worked * (1 - crowded),
        unknown=unknown.sum().over("source") * unknown,
        strangers=(tried | unknown).sum().over("source"),
        regulars=((pl.col("successes") > 0) & ~MACHINE_ACCOUNT).sum().over("source"),
        broke_in=first_in.is_between(
            pl.col("first_wrong"), pl.col("last_wrong") + 10 * MINUTE * MICROSECONDS
        ).fill_null(False),
        outsider=outsider,
        named=pl.col("user").is_not_null(),
    ).with_columns(
        sprayed=refused.sum().over("source") * (tried | _LET_IN_AMONG_THEM),
        fellows=_LET_IN_AMONG_THEM.sum().over("source") - _LET_IN_AMONG_THEM,
        haste=pl.when(in_spray).then(pl.col("haste").max().over("source")).otherwise("haste"),
        spray_worked=pl.when(in_spray & (best > 0)).then(best).otherwise("worked"),
    )


ATTEMPTS = View(
    "logon-attempts",
    ("source", "user"),
    (
        SPRAYED,
        HASTE,
        ONE_WORKED,
        NO_SUCH_ACCOUNTS,
        SHARED,
        GUESSES,
        BURST,
        LET_IN,
        UNHURRIED,
        OWN_ACCOUNT,
        IS_NEW,
        HABIT,
    ),
    events=LOGON,
    where=pl.col("method").ne_missing(logon.TICKET) & (_REASON.ne_missing(logon.PROMPT) | GOT_IN),
    derive=_derived,
    totals={
        "destination": commonest("destination"),
        "wrong": _GUESSES.sum(),
        "no_such": how_many(_REASON == logon.UNKNOWN_USER),
        "unconfirmed": how_many(pl.col("success").is_null() & _UNTOLD),
        "successes": how_many(GOT_IN),
        "admitted": _SUCCESS.any(),
        "pace": (_GUESSES / ((_LAST - _FIRST) / (MINUTE * MICROSECONDS) + 2)).max(),
        "at_once": (_GUESSES * (_GUESSES > 2) * (_LAST - _FIRST <= _GUESSES * MICROSECONDS // 2)).max(),
        "wrong_hours": pl.col("bucket").filter(WRONG).n_unique(),
        "hours_in": pl.col("bucket").filter(GOT_IN).n_unique(),
        "first_wrong": _FIRST.filter(WRONG).min(),
        "last_wrong": _LAST.filter(WRONG).max(),
        "first_in": _FIRST.filter(GOT_IN).min(),
    },
    among_own=_among_own,
)
