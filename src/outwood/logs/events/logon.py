"""An attempt to prove who one is, to a machine or a service. There may be no address, port or connection."""

import polars as pl

from outwood.common.large_tables import by_distinct
from outwood.logs.events.kind import SOCKET, ZEEK_NAMES, Events, with_uids
from outwood.logs.formats.values import ADDRESS, COUNT, FLAG, NAME, TEXT, ValueType

KERBEROS, TICKET = "kerberos", "ticket"
"""Two of the methods: a logon to a Kerberos realm, and a later request for a ticket to a `service`."""
CLOUD = "cloud"
"""The usual method of a sign-in to a cloud service."""
CONSOLE, DESKTOP, NETWORK, UNATTENDED, EXPLICIT, DEVICE_CODE = (
    "console", "rdp", "network", "unattended", "explicit", "device code",
)  # fmt: skip
"""More methods. Services and batch jobs log on unattended. A program that offers another account's password to some
machine does so explicitly, and its own machine's log does not say whether that worked."""
OWN_PASSWORD, NO_PREAUTH = "password", "none"
"""Two values of `proof`, which is what a Kerberos logon showed before it got its ticket."""
BORROWED, PROGRAM_BORROWED, WEAK_KEY = "runas netonly", "new credentials", "weak key"
TYPED_REALM, MACHINES_NAME, BUILT_IN = "typed realm", "name of a machine", "built in"
TUNNELLED, REFLECTED, MADE_UP_CLIENT, NAMELESS_CLIENT = "tunnelled", "reflected", "random client", "nameless client"
FORBIDDEN, FOR_A_COMMAND, FROM_A_SHELL, DAEMON = "forbidden", "for a command", "from a shell", "daemon"
"""Values of `oddity`, which is something in one logon's record that ordinary logons do not have."""
REASONS = ("bad password", "unknown user", "locked", "expired", "prompt", "second factor", "other")
BAD_PASSWORD, UNKNOWN_USER, LOCKED, EXPIRED, PROMPT, SECOND_FACTOR, OTHER = REASONS
"""The reasons for a failure. A prompt only asks for proof, as ordinary logons do. A second factor was declined,
ignored or wrong."""

_NO_REASON = {False: "failure", None: "unknown"}

PLACE = ValueType(
    "an address or a name",
    lambda column: pl.coalesce(ADDRESS.quick(column), NAME.quick(column).str.to_lowercase().cast(pl.Categorical)),
    lambda text: text.cast(pl.Categorical),
)


def with_accounts(rows: pl.DataFrame) -> pl.DataFrame:
    """Splits accounts as `account_parts` does, so that every spelling gives one `user`, in any shard."""
    spelling = pl.col("user").str.to_lowercase()
    name = spelling.str.replace(r"^.*\\", "")
    domain = pl.coalesce(name.str.extract(r".@([^@.][^@]*)$"), spelling.str.extract(r"^([^.\\][^\\]*).*\\"))
    user = name.str.replace(r"(.)@[^@]*$", "$1").replace("", None)
    return rows.with_columns(by_distinct(rows.select("user"), user=user, realm=domain))


def _prepared(rows: pl.DataFrame) -> pl.DataFrame:
    return with_accounts(with_uids(rows.drop("sid"))).with_columns(pl.col("attempts").fill_null(1).clip(1))


LOGON = Events(
    "authentication",
    {
        **SOCKET,
        "destination": PLACE,
        "user": NAME,
        "sid": TEXT,
        "workstation": NAME,
        "method": TEXT,
        "success": FLAG,
        "reason": TEXT,
        "right_password": FLAG,
        "attempts": COUNT,
        "service": TEXT,
        "cipher": TEXT,
        "proof": TEXT,
        "oddity": TEXT,
        "foreign": FLAG,
        "client": TEXT,
        "country": TEXT,
    },
    beside=True,
    prepare=_prepared,
    shown_as={**ZEEK_NAMES, "source_port": ""},
    brief={
        "Server": lambda row: row["destination"] or "",
        "Account": lambda row: row["user"] or "",
        "Method": lambda row: row["method"] or "",
        "Result": lambda row: "success" if row["success"] else row["reason"] or _NO_REASON[row["success"]],
        "Service": lambda row: row["service"] or "",
    },
)
"""`user` becomes the bare name in lower case, and `realm` its domain as spelled. `sid` only tells whose SID that is,
and is not kept. `workstation` is what the client calls itself. `success` is unset where the log cannot tell.
`right_password` marks a logon that got past its password, and was stopped by a second factor or a policy. One record
may stand for several `attempts`. A `foreign` request is not made as Windows' own client makes it."""
