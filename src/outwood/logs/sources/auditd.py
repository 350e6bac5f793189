"""The starts of processes in Linux's audit log, as auditd writes it and as `ausearch` prints it."""

import polars as pl

from outwood.common.large_tables import Groups, by_distinct
from outwood.logs.events.kind import TIME
from outwood.logs.events.process import PROCESS
from outwood.logs.formats.batches import LINE, Lines, Quirks
from outwood.logs.formats.values import with_texts
from outwood.logs.mapping.source import Fields, Kind, Reading
from outwood.logs.sources.lines import LineSource, writer_of

SOME_MACHINE = "linux-host"
_MARK = r"(?:node=[^ ]+ )?type=[^ ]+ msg=audit\("
_RECORD = (
    r"(?:node=(?P<node>[^ ]+) )?type=(?P<type>[^ ]+) msg=audit\((?P<stamp>[^)]*):(?P<serial>[0-9]+)\) ?:(?P<body>.*)"
)
_EVENT = ("machine", "stamp", "serial")
_TAIL = "[89ab]."
_UTF8_IN_HEX = (
    rf"^(?:[0-7].|(?:c[2-f]|d.){_TAIL}|(?:e0[ab].|ed[89].|e[1-cef]{_TAIL}){_TAIL}|f0[9ab].(?:{_TAIL}){{2}})*$"
)
# `ausearch -i` spells out times, names and arguments, and quotes nothing.
_IS_RAW = ~pl.col("stamp").str.contains(" ", literal=True)


def _as_hex(value: pl.Expr) -> pl.Expr:
    """The kernel quotes plain text, and gives in hexadecimal whatever has a space, a quote or an odd byte."""
    quoted = value.str.strip_chars('"').str.encode("hex")
    return pl.when(value.str.contains("^(?:[0-9A-F]{2})+$")).then(value.str.to_lowercase()).otherwise(quoted)


def _as_text(digits: pl.Expr) -> pl.Expr:
    """Where the bytes are no UTF-8, those beyond ASCII become question marks."""
    broken = pl.when(~digits.str.contains(_UTF8_IN_HEX)).then(digits).str.extract_all("..")
    mended = broken.list.eval(pl.element().str.replace("^[89a-f].", "3f")).list.join("")
    return pl.coalesce(mended, digits).str.decode("hex", strict=False).cast(pl.String)


def _command(arguments: pl.Expr, is_raw: pl.Expr) -> pl.Expr:
    """A long argument comes in pieces, as `a1[0]` and `a1[1]`, which may lie in several records."""
    piece, further = pl.element(), r"a[0-9]+\[[1-9][0-9]*\]="
    gap = pl.when(piece.str.contains(f"^ {further}")).then(pl.lit("")).otherwise(pl.lit("20"))
    pieces = pl.when(is_raw).then(arguments).str.extract_all(r" a[0-9]+(?:\[[0-9]+\])?=[^ ]*")
    raw = _as_text(pieces.list.eval(gap + _as_hex(piece.str.replace("^[^=]*=", ""))).list.join(""))
    spelled = arguments.str.replace_all(rf" +(?:argc=[0-9]+|a[0-9]+_len=[0-9]+|{further})", "")
    return pl.coalesce(raw, spelled.str.replace_all(r" +a[0-9]+(?:\[0\])?=", " ")).str.strip_chars()


def _starts(rows: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    """The first EXECVE record of an event stands for it, with what its other records say."""
    body, sort, call = pl.col("body"), pl.col("type"), pl.col("call")
    rows = with_texts(rows, "host").with_columns(
        machine=pl.coalesce("node", "host", pl.lit(writer_of(reading) or SOME_MACHINE))
    )
    calls = rows.filter(sort == "SYSCALL").unique(_EVENT, keep="first").select(*_EVENT, call=body)
    events = rows.filter(sort == "EXECVE").select(*_EVENT, LINE, arguments=body)
    events = Groups(events, *_EVENT).totals(events, _EVENT, pl.min(LINE), pl.col("arguments").str.join(""))
    events = events.join(calls, on=_EVENT, how="left")
    path, number, is_raw = pl.col("path"), pl.col("number"), pl.col("is_raw")
    events = events.with_columns(
        is_raw=_IS_RAW, path=call.str.extract(r" exe=([^ \x1d]+)"), number=call.str.extract(" uid=([^ ]+)")
    )
    decoded = by_distinct(
        events.select("is_raw", "arguments", "path", "number"),
        command=_command(pl.col("arguments"), is_raw),
        program=pl.when(is_raw).then(_as_text(_as_hex(path))).otherwise(path),
        user=number.replace("0", "root").str.replace("^([0-9]+)$", "uid-$1"),
    )
    # The enriched form adds names, after a separator that no value can hold.
    named = call.str.extract(r'\x1d.* UID="([^"]+)"')
    starts = events.hstack(decoded).select(
        LINE,
        "command",
        program=pl.coalesce("program", pl.when(pl.col("program").is_null()).then("command").str.extract("^([^ ]+)")),
        pid=call.str.extract(" pid=([0-9]+)"),
        parent_pid=call.str.extract(" ppid=([0-9]+)"),
        user=pl.coalesce(named, "user"),
    )
    return rows.join(starts, on=LINE, how="left", maintain_order="left")


_START: Fields = {
    "ts": "stamp",
    "uid": pl.col("machine") + ":" + pl.col("serial"),
    **{name: name for name in ("machine", "user", "pid", "program", "command", "parent_pid")},
}
AUDITD = LineSource(
    "auditd",
    kinds=[Kind("process", PROCESS, _START, pl.col("command").is_not_null())],
    types={"stamp": TIME},
    local_times=True,
    quirks=Quirks(lines=Lines((_RECORD,), mark=_MARK, asides="----$|time->", together="serial")),
    prepare=_starts,
    keywords=[["msg=audit("]],
    cannot_show="Linux's audit log shows only the processes that a rule on execve records, and no parent's name.",
)
