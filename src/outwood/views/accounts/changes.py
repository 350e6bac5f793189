"""The changes that an account makes to rights, mail rules, keys and logging. One may be enough."""

import polars as pl

from outwood.events import action
from outwood.events.action import ACTION
from outwood.views.accounts.context import COMMON, IS_ROBOT, ROBOT, ROUTINE, commonest, with_actors
from outwood.views.feature import Feature, fact, ramp
from outwood.views.grouped import View, share
from outwood.views.traffic.network import Network

_ACT, _TARGETS = pl.col("act"), pl.col("targets")
_DID = {
    action.ACCOUNT_MADE: "an account was made",
    action.PRIVILEGE: "an administrator's rights were given",
    action.FORWARDING: "mail is now sent on to another address",
    action.HIDING: "a rule deletes mail, or puts it out of sight",
    action.MAIL_RULE: "a mail rule or a mailbox's access changed",
    action.MFA: "a second factor changed",
    action.KEY: "a key or a password was set",
    action.CONSENT: "an application was given access",
    action.LOG_CLEARED: "a log was cleared",
    action.LOGGING_OFF: "logging was switched off",
    action.LOG_CLOSED: "the logging service stopped",
    action.SERVICE: "a service or a task was installed",
}
DID: dict[str, Feature] = {act: fact(act.replace(" ", "_"), _ACT == act, phrase) for act, phrase in _DID.items()}
"""By act."""

FRESH = fact("new_account", pl.col("fresh").is_not_null(), "the same account had made the one that got them")
SEVERAL = fact(
    "other_changes",
    ramp(pl.col("sorts"), 1, 3),
    lambda row: f"the account made {row['sorts']:,} sorts of sensitive change",
)
FOR_ITSELF = fact("own_account", pl.col("for_itself"), "it is the account's own")
STAYS_INSIDE = fact("own_domain", pl.col("stays_inside"), "the mail stays in the account's own domain")
REFUSED = fact("denied", pl.col("refusals"), "it was denied")


def _derived(rows: pl.DataFrame) -> pl.DataFrame:
    domain = pl.col("detail").str.to_lowercase().str.extract_all(r"@[^@.\s]+").list.unique()
    inside = (_ACT == action.FORWARDING) & (domain.list.len() == 1) & (domain.list.first() == "@" + pl.col("realm"))
    return with_actors(rows.filter(_ACT.is_in(list(DID)))).with_columns(
        act=_ACT.cast(pl.Enum(list(DID))), inside=inside.fill_null(False), failed=pl.col("denied").fill_null(False)
    )


def _among_own(table: pl.DataFrame, network: Network) -> pl.DataFrame:
    made = table.filter(_ACT == action.ACCOUNT_MADE).select("user", made=_TARGETS)
    fresh = _TARGETS.list.set_intersection("made").list.min()
    # Making an account sets its password, and every machine stops its logging service and installs software.
    telling = ~_ACT.is_in([action.ACCOUNT_MADE, action.LOG_CLOSED, action.SERVICE, action.KEY])
    return (
        table.join(made, on="user", how="left", maintain_order="left")
        .with_columns(fresh=pl.when(_ACT == action.PRIVILEGE).then(fresh), sorts=telling.sum().over("user"))
        .with_columns(target=pl.coalesce("fresh", "target"), target_count=_TARGETS.list.len())
        .drop("made", "targets")
    )


CHANGES = View(
    "account-changes",
    ("user", "act"),
    (*DID.values(), FRESH, SEVERAL, FOR_ITSELF, STAYS_INSIDE, REFUSED, ROBOT, ROUTINE, COMMON),
    events=ACTION,
    derive=_derived,
    totals={
        **{name: commonest(name) for name in ("action", "target", "detail")},
        "targets": pl.col("target").drop_nulls().unique(),
        "is_robot": IS_ROBOT,
        "for_itself": share(pl.col("target").eq_missing(pl.col("user"))),
        "stays_inside": share(pl.col("inside")),
        "refusals": pl.sum("failed") / pl.sum("count"),
    },
    among_own=_among_own,
)
