"""Linux's auth.log, secure and syslog: logons, sudo, and changes to accounts."""

from dataclasses import replace
from datetime import UTC, datetime

import polars as pl

from outwood.events import action, logon
from outwood.events.kind import TIME
from outwood.formats import syslog
from outwood.formats.batches import Batch, Quirks
from outwood.formats.values import IPV4
from outwood.sources.audit import address, first
from outwood.sources.mapping import Fields, Kind, Table
from outwood.sources.source import Reading

ADMINISTRATORS = ["sudo", "wheel", "admin", "root"]
SSHD, CONSOLES = r"sshd(?:-session|-auth)?", r"login|gdm-password|lightdm|sddm"
_PEER = r" from (?P<peer>[^ ]+)(?: port (?P<port>[0-9]+))?"
_TYPED = r"(?P<unknown>(?:invalid|illegal) user )?(?P<user>.*)"
_PAM = r"^pam_(?:unix|sss)\((?P<service>su|su-l|" + CONSOLES + ")"
_ANY_LOGIN = rf"su|(?:{CONSOLES})\]?"
# For each kind of line, the programs that write it and its message. A name that a stranger typed is matched greedily,
# up to the end of the line, so the address is always the one that sshd wrote last. An accepted name is a real one,
# and there it is the text after the address, a certificate's id, that the client chooses.
LINES = {
    "accepted": (SSHD, rf"^Accepted [^ ]+ for (?P<user>.*?){_PEER}(?: |$)"),
    "failed": (
        SSHD,
        rf"^Failed (?:password|keyboard-interactive[^ ]*) for {_TYPED}{_PEER}(?: ssh2)?$",
    ),
    "challenged": (SSHD, rf"^error: PAM: Authentication failure for {_TYPED}{_PEER}$"),
    "invalid": (SSHD, rf"^(?P<unknown>Invalid user )(?P<user>.*){_PEER}$"),
    "opened": (_ANY_LOGIN, rf"{_PAM}:session\): session opened for user (?P<user>[^ (]+)"),
    "mistyped": (
        _ANY_LOGIN,
        rf"{_PAM}:auth\): authentication failure;.*? rhost=(?P<peer>[^ ]*)(?: +user=(?P<user>.*))?$",
    ),
    "sudo": (
        "sudo",
        r"^(?P<user>[^ ]+) : (?P<refusal>[0-9a-z])?.*?\bUSER=(?P<target>[^ ]+) ;.*? COMMAND=(?P<detail>.*)$",
    ),
    "useradd": ("useradd", r"^new user: name=(?P<target>[^,]+), UID="),
    "userdel": ("userdel", r"^delete user [`'](?P<target>.+)'$"),
    "usermod": ("useradd|usermod", r"^add [`'](?P<target>.+)' to group [`'](?P<detail>.+)'$"),
    "gpasswd": ("gpasswd", r"^user (?P<target>[^ ]+) added by (?P<user>[^ ]+) to group (?P<detail>.+)$"),
    "passwd": ("passwd|chpasswd", r"^pam_unix\([a-z]+:chauthtok\): password changed for (?P<target>.+)$"),
}
SSH_FAILURES = ["invalid", "challenged", "failed"]
"""One failure may write each of these, in this order."""
GROUPS = ("user", "peer", "port", "unknown", "service", "refusal", "target", "detail")
_WHAT = pl.col("what")


def _understood(batch: Batch, reading: Reading) -> Batch:
    """Adds `what` each line is, and the groups of its pattern."""
    rows, program = batch.rows, pl.col("program").str.replace(r"^.*/", "")
    if rows.is_empty():
        return batch
    found = []
    for what, (programs, pattern) in LINES.items():
        lines = rows.filter(program.str.contains(f"^(?:{programs})$"), pl.col("message").str.contains(pattern))
        groups = pl.col("message").str.extract_groups(pattern).struct.unnest()
        found.append(lines.select("line", "host", "pid", groups, what=pl.lit(what)))
    events = pl.concat(found, how="diagonal").sort("line")
    stage = _WHAT.replace_strict(SSH_FAILURES, range(len(SSH_FAILURES)), default=None)
    told_again = (stage.shift(-1) > stage).over("host", "pid", "peer", "user").fill_null(False)
    events = events.filter(~told_again).select("line", "what", *GROUPS)
    rows = rows.join(events, on="line", how="left", maintain_order="left")
    return replace(batch, rows=rows.with_columns(syslog.with_years(rows["stamp"], _written(reading)).alias("stamp")))


def _written(reading: Reading) -> datetime:
    path = reading.file.path
    if path and not reading.file.remote and path.is_file():
        return datetime.fromtimestamp(path.stat().st_mtime, UTC)
    return datetime.now(UTC)


_HOST = pl.col("host").str.to_lowercase()
_WHERE: Fields = {
    "ts": "stamp",
    "user": "user",
    "destination": pl.when(_HOST.str.contains(IPV4)).then(_HOST).otherwise(_HOST.str.extract(r"^([^.]+)")),
}
_SUCCESS, _SERVICE = _WHAT.is_in(["accepted", "opened"]), pl.col("service")
_LOGON: Fields = {
    **_WHERE,
    "source": address(pl.col("peer")),
    "source_port": "port",
    "method": first((_SERVICE.is_null(), "ssh"), (_SERVICE.str.starts_with("su"), "su"), (True, logon.CONSOLE)),
    "success": _SUCCESS,
    "reason": first(
        (_SUCCESS, None),
        (pl.col("unknown").is_not_null() | ((_WHAT == "mistyped") & pl.col("user").is_null()), logon.UNKNOWN_USER),
        (True, logon.BAD_PASSWORD),
    ),
    "attempts": "times",
}
_ACTION: Fields = {
    **_WHERE,
    "action": "what",
    "act": first(
        (_WHAT == "useradd", action.ACCOUNT_MADE),
        (_WHAT.is_in(["usermod", "gpasswd"]) & pl.col("detail").is_in(ADMINISTRATORS), action.PRIVILEGE),
        (_WHAT == "passwd", action.KEY),
    ),
    "target": pl.col("target").str.to_lowercase(),
    "detail": "detail",
    "denied": pl.col("refusal").is_not_null(),
}

LINUX = Table(
    "linux",
    telltales=[syslog.COLUMNS],
    kinds=[
        Kind("logon", logon.LOGON, _LOGON, _WHAT.is_in(["accepted", "opened", "mistyped", *SSH_FAILURES])),
        Kind("action", action.ACTION, _ACTION, _WHAT.is_not_null()),
    ],
    types={"stamp": TIME},
    local_times=True,
    quirks=Quirks(syslog=True),
    unpack=_understood,
    signs=((":",),),
    cannot_show="Linux's auth logs do not show what was done in a session, except through sudo.",
    # A message can hold any text, even another log's header.
    order=0,
).source()
