"""What an account did, as an audit log records it."""

from typing import NamedTuple

import polars as pl

from outwood.logs.events.command_lines import with_decoded
from outwood.logs.events.kind import TIME, Events, with_uids
from outwood.logs.events.logon import PLACE, with_accounts
from outwood.logs.formats.values import ADDRESS, COUNT, FLAG, NAME, TEXT

# The acts. Each source sorts its own actions into these, and leaves the rest with none.
ACCOUNT_MADE = "account made"
PRIVILEGE = "privilege"
"""The `target` account was given an administrator's rights, by the group, role or policy in `detail`."""
FORWARDING = "forwarding"
"""A rule or a setting now sends mail on to the address in `detail`."""
HIDING = "hiding"
"""A rule now deletes mail, or moves it to a folder that nobody reads."""
MAIL_RULE = "mail rule"
"""Any other rule, or access to another's mailbox."""
MFA = "mfa"
KEY = "key"
"""A key, secret or password was made or set for the `target`."""
CONSENT = "consent"
LOG_CLEARED = "log cleared"
LOGGING_OFF = "logging off"
LOG_CLOSED = "log closed"
"""The logging service stopped, as it does whenever a machine shuts down."""
SERVICE = "service"
"""A service or a scheduled task was installed."""
DEFENCE_OFF = "defence off"
"""A protection other than logging was switched off, loosened or given an exception."""
RIGHTS_REMOVED = "rights removed"
"""The `target` lost an administrator's rights."""
TRUST = "trust"
"""The outside account, domain or identity provider in `detail` may now vouch for who logs on."""
EXPOSURE = "exposure"
"""The `target` was opened to the accounts in `detail`, or to anyone."""
EXPORT = "export"
"""A mailbox, a database or a machine was copied out whole."""
COMMAND = "command"
"""A cloud's own controls were used to run something on the `target` machine, or to open a shell there."""
CODE = "code"
"""What a cloud function runs was replaced."""
SPENDING = "spending"
"""Costly machines or services were asked for."""
LOCKING = "locking"
"""Stored data was encrypted again, under a key that its owner may not hold."""
SECRET = "secret"
"""A password or a key was asked for, from where such things are kept."""
ACCOUNT_CHANGED = "account changed"
"""The `target` account was enabled or renamed, or the way that it proves itself or acts for others was changed."""
PERMISSIONS = "permissions"
"""Those of the `target`, which is an object in a directory or a share."""
DOMAIN_CHANGED = "domain changed"
"""A domain's policies or controllers were changed."""
CREDENTIAL_TAKEN = "credential taken"
"""A key or a certificate was obtained that lets its holder pass for others."""
LISTING, READING, DELETING, SENDING = "listing", "reading", "deleting", "sending"
"""Reading includes downloading. Sending is data that leaves, by mail or by a shared link."""
ACTS = tuple(word for name, word in list(globals().items()) if name.isupper() and isinstance(word, str))

# How far an act's details set it apart from others of its sort. Most acts have none of these.
# An administrator's ordinary change is minor and has no act. A listing is minor if it asks about one named resource.
GRAVITIES = MINOR, SERIOUS, GRAVE = "minor", "serious", "grave"
CREDENTIALS = LASTING_KEY, SESSION, INSTANCE_KEY = "lasting key", "session", "instance key"


class Case(NamedTuple):
    """One row of a source's table of acts."""

    when: pl.Expr | bool
    act: str | pl.Expr | None
    gravity: str | None = None
    why: str | None = None
    """The detail that gives it that gravity, as a finding's reason. It quotes nothing from the log."""


def sorted_by(*cases: Case) -> dict[str, pl.Expr]:
    """The fields `act`, `gravity` and `why`, from the first case that holds."""
    place = pl.coalesce(pl.when(case.when).then(pl.lit(number, pl.UInt16)) for number, case in enumerate(cases))

    def field(name: str) -> pl.Expr:
        given = {number: getattr(case, name) for number, case in enumerate(cases)}
        words = {number: each for number, each in given.items() if not isinstance(each, pl.Expr)}
        worked_out = (pl.when(place == number).then(each) for number, each in given.items() if number not in words)
        return pl.coalesce(place.replace_strict(words, default=None, return_dtype=pl.String), *worked_out)

    return {name: field(name) for name in ("act", "gravity", "why")}


def _prepared(rows: pl.DataFrame) -> pl.DataFrame:
    # What a service, a task or sudo runs is a command line too.
    runs = pl.col("act").is_in([SERVICE, COMMAND]) | (pl.col("undoes") == SERVICE) | (pl.col("action") == "sudo")
    if (commands := rows.select(pl.when(runs).then("detail")))["detail"].count():
        rows = rows.with_columns(with_decoded(commands, "detail")["detail"].fill_null(rows["detail"]))
    # A made uid takes in every number, and must be the same as in the releases that had no `items`.
    return with_accounts(rows.with_columns(with_uids(rows.drop("items"))["uid"]).drop("sid"))


ACTION = Events(
    "action",
    {
        "ts": TIME,
        "uid": TEXT,
        "user": NAME,
        "sid": TEXT,
        "robot": FLAG,
        "source": ADDRESS,
        "destination": PLACE,
        "action": NAME,
        "act": TEXT,
        "gravity": TEXT,
        "why": TEXT,
        "undoes": TEXT,
        "target": TEXT,
        "detail": TEXT,
        "denied": FLAG,
        "items": COUNT,
        "bytes": COUNT,
        "client": TEXT,
        "country": TEXT,
        "credential": TEXT,
        "instance": TEXT,
    },
    needed=("ts", "action"),
    prepare=_prepared,
    secret=("detail",),
    brief={
        "Account": lambda row: row["user"] or "",
        "Where": lambda row: row["destination"] or "",
        "Action": lambda row: (row["action"] or "") + " (denied)" * bool(row["denied"]),
        "Target": lambda row: row["target"] or "",
        "Detail": lambda row: row["detail"] or "",
    },
)
"""`user` did it, from `source`, on the machine or service in `destination`. `action` is the log's own name for it.
`robot` says that the log marks the user as a service, a machine or the system. `denied` is a refusal for want of
rights. `items` is how many things were read, where one record stands for several. `credential` is what signed a
call to a cloud, and `instance` the machine that it was issued to. `undoes` is the act that it reverses, as a
deletion reverses the making of its `target`."""
