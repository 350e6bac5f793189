"""What the messages of sshd, PAM, sudo and the shadow tools say."""

import io
from contextlib import suppress

import polars as pl

from outwood.common.large_tables import Groups, on_all_cores
from outwood.errors import InputError
from outwood.logs.formats.batches import LINE
from outwood.logs.formats.files import HEAD_SIZE, Block, as_lines, opened
from outwood.logs.formats.syslog import read_syslog
from outwood.logs.mapping.source import Reading

SSHD, CONSOLES = r"sshd(?:-session|-auth)?", r"login|gdm-password|lightdm|sddm"
# `journalctl -o with-unit` names a unit in place of the program.
UNIT = r".*\.(?:service|scope)"
_PEER = r" from (?P<peer>[^ ]+)(?: port (?P<port>[0-9]+))?"
_TYPED = r"(?P<unknown>(?:invalid|illegal) user )?(?P<user>.*)"
_SERVICE = rf"\((?P<service>su|su-l|{CONSOLES})"
_ANY_LOGIN = rf"su|(?:{CONSOLES})(?:\]|-helper)?"
_WHO = r";.*? rhost=(?P<peer>[^ ]*)(?: +user=(?P<user>.*))?$"
_REFUSED = "(?i:authentication (?:failure|error))|User not known to the underlying authentication module"
# For each kind of line, the programs that write it and its message. A name that a stranger typed is matched greedily,
# up to the end of the line, so the address is always the one that sshd wrote last. An accepted name is a real one,
# and there it is the text after the address, a certificate's id, that the client chooses.
LINES = {
    "accepted": (SSHD, rf"^Accepted [^ ]+ for (?P<user>.*?){_PEER}(?: |$)"),
    "failed": (SSHD, rf"^Failed (?:password|keyboard-interactive[^ ]*) for {_TYPED}{_PEER}(?: ssh[12])?$"),
    "challenged": (SSHD, rf"^error: PAM: (?:{_REFUSED}) for {_TYPED}{_PEER}(?: via [^ ]+)?$"),
    "invalid": (SSHD, rf"^(?P<unknown>Invalid user )(?P<user>.*){_PEER}$"),
    "opened": (_ANY_LOGIN, rf"^pam_unix{_SERVICE}:session\): session opened for user (?P<user>[^ (]+)"),
    "mistyped": (_ANY_LOGIN, rf"^pam_unix{_SERVICE}:auth\): authentication failure{_WHO}"),
    "sssd refused": (_ANY_LOGIN, rf"^pam_sss{_SERVICE}:auth\): authentication failure{_WHO}"),
    "sssd agreed": (_ANY_LOGIN, rf"^pam_sss{_SERVICE}:auth\): authentication success{_WHO}"),
    "sudo": (
        "sudo",
        r"^ *(?P<user>[^ ]+) : (?P<refusal>[0-9a-z])?.*?\bUSER=(?P<target>[^ ]+) ;.*? COMMAND=(?P<detail>.*)$",
    ),
    "useradd": ("useradd", r"^new user: name=(?P<target>[^,]+), UID=(?P<uid_number>[0-9]*)"),
    "renumbered": ("usermod", r"^change user [`'](?P<target>.+)' UID from [`'][0-9]+' to [`'](?P<uid_number>[0-9]+)'$"),
    "userdel": ("userdel", r"^delete user [`'](?P<target>.+)'$"),
    "usermod": ("useradd|usermod", r"^add [`'](?P<target>.+)' to group [`'](?P<detail>.+)'$"),
    "gpasswd": ("gpasswd", r"^user (?P<target>[^ ]+) added by (?P<user>[^ ]+) to group (?P<detail>.+)$"),
    "passwd": (
        "passwd|chpasswd|usermod",
        r"^(?:pam_unix\([a-z]+:chauthtok\): password changed for |password for '|change user ')(?P<target>[^']+)"
        r"(?:' password|' changed by '(?P<user>.+)')?$",
    ),
}
LOGONS = ["accepted", "opened", "invalid", "challenged", "failed", "mistyped", "sssd refused"]
# One attempt may write a line of each stage, in this order. PAM refuses a domain's user before it asks SSSD.
STAGES = {"invalid": 0, "challenged": 1, "failed": 2, "mistyped": 0, "sssd refused": 1, "sssd agreed": 1}
GROUPS = ("user", "peer", "port", "unknown", "service", "refusal", "target", "detail", "uid_number")
_WHAT, _PLACE = pl.col("what"), pl.col("place")


def with_meanings(rows: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    """Adds `what` each line is, and the groups of its pattern. Of the lines of one attempt, only one has a `what`."""
    rows = rows.with_columns(place=pl.int_range(pl.len()))
    before = _lines_before(rows, reading)
    events = _events(pl.concat([before, rows.select(before.columns)]))
    events = events.with_columns(attempt=Groups(events, "host", "pid", "peer", "user").numbers)
    events = events.sort("attempt", maintain_order=True)
    stage, attempt = _WHAT.replace_strict(STAGES, default=None), pl.col("attempt")
    goes_on = ((stage.shift(-1) > stage) & (attempt.shift(-1) == attempt)).fill_null(False)
    # An attempt that began in lines that were read before has been counted by them.
    began = pl.when(~goes_on.shift(fill_value=False)).then(_PLACE).forward_fill()
    events = events.filter(~goes_on, began >= 0, _WHAT != "sssd agreed")
    return rows.join(events.select("place", "what", *GROUPS), on="place", how="left", maintain_order="left")


def _events(rows: pl.DataFrame) -> pl.DataFrame:
    # The journal keeps the line break that ends some messages.
    rows = rows.with_columns(pl.col("program").str.replace(r"^.*/", ""), pl.col("message").str.strip_chars_end())
    found, message, named = [], pl.col("message"), rows["program"].unique()
    for what, (programs, pattern) in LINES.items():
        own = named.filter(named.str.contains(f"^(?:{programs}|{UNIT})$"))
        lines = rows.select("place", "host", "pid", message).filter(rows["program"].is_in(own.implode()))
        lines = lines.filter(message.str.contains(pattern))
        groups = message.str.extract_groups(pattern).struct.unnest()
        found.append(on_all_cores(lines, groups, what=pl.lit(what)).drop("message"))
    return pl.concat(found, how="diagonal").sort("place")


def _lines_before(rows: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    """Those just above the new lines at the end of a watched file, with places below zero."""
    file, names = reading.file, ["host", "program", "pid", "message"]
    if file.path and not (reading.hunted or file.pipe or file.is_packed) and len(rows) and rows[LINE][0] > 1:
        with suppress(InputError), opened(file) as stream:
            stream.seek(max(stream.seek(0, io.SEEK_END) - HEAD_SIZE, 0))
            tail = next(read_syslog([Block(as_lines(stream.read(HEAD_SIZE)) + b"\n", 1)])).rows
            same = tail.select(
                pl.all_horizontal(
                    pl.col(name).eq_missing(pl.lit(rows[name][0], pl.String)) for name in ("stamp", *names)
                )
            )
            if len(found := same.to_series().arg_true()):
                return tail.head(found[0]).select(*names, place=pl.int_range(pl.len()) - found[0])
    return rows.select(*names, "place").clear()
