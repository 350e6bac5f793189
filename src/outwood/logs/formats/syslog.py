"""Syslog's lines, in the classic, ISO, RFC 5424 and journalctl forms, split into time, host, program and message."""

import re
from collections.abc import Iterable, Iterator

import polars as pl

from outwood.common.large_tables import on_all_cores
from outwood.logs.formats.batches import LINE, Batch, numbered_lines
from outwood.logs.formats.files import Block

COLUMNS = ("stamp", "host", "program", "pid", "message")
WHOLE = "whole line"
MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
CLOCK = r"[0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?"
_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_CLASSIC = rf"(?:{'|'.join(MONTHS)}) +[0-9]{{1,2}} {CLOCK}"
ISO = rf"{_DATE}[T ]{CLOCK}(?:Z|[+-][0-9]{{2}}:?[0-9]{{2}})?"
FULL_STAMP = rf"[A-Z][a-z]{{2}} {_DATE} {CLOCK} (?:[A-Za-z]{{3,5}}|[+-][0-9]{{2,4}})"
_STAMP = rf"{_CLASSIC}|{ISO}|{FULL_STAMP}|[0-9]{{10}}\.[0-9]{{6}}"
# journalctl may leave the host out, and BusyBox puts the facility and level after it.
_HOST = r"(?:([^ ]*[^ :]) )?(?:[a-z0-9]+\.[a-z]+ )?"
_TAG = r"([^ \[:]+)(?:\[([0-9]+)\])?:"
_ELEMENTS = r'(?:-|(?:\[(?:[^\]"]|"(?:[^"\\]|\\.)*")*\])+)'
_AGAIN = "last message repeated [0-9]+ times?$"
# Each has a group for each of the columns. They are anchored, so no message can stand in for a header.
FORMS = (
    rf"^(?:<[0-9]+>)?({_STAMP}) {_HOST}(?:{_TAG} *|{_AGAIN})(.*)$",
    rf"^(?:<[0-9]+>)?1 ({ISO}) ([^ ]+) ([^ ]+) ([^ ]+) [^ ]+ {_ELEMENTS}[ \x{{feff}}]*(.*)$",
)
START = rf"^(?:<\d+>)?(?:{_CLASSIC} \S+ \S|(?:{_STAMP}) (?:\S+ [^\s\[:]+(?:\[\d+\])?|[^\s\[:]+\[\d+\]): |1 {ISO} \S)"
# journalctl indents a message's further lines by the width of its header.
CONTINUED = " " * 16


def starts_as_syslog(text: bytes) -> bool:
    """The first line may be cut short, or be journalctl's title."""
    return any(re.match(START.encode(), line) for line in text.lstrip().split(b"\n", 2)[:2])


def read_syslog(blocks: Iterable[Block]) -> Iterator[Batch]:
    """`times` is how many lines each row stands for. A line that names no program has no message."""
    text, message = pl.col("text"), pl.col("message")
    for block in blocks:
        lines = numbered_lines(block.text, block.first_line).filter(~text.str.starts_with(CONTINUED))
        lines = lines.with_columns(text.str.strip_chars(" \t\0\ufeff"))
        rows = lines.filter(text != "", ~text.str.starts_with("-- ")).collect()
        split = (text.str.extract_groups(form).struct.rename_fields(COLUMNS) for form in FORMS)
        tagged, numbered = (on_all_cores(rows, each)["text"] for each in split)
        rows = rows.with_columns(tagged.struct[name].fill_null(numbered.struct[name]) for name in COLUMNS)
        unread = rows["stamp"].is_null() & ~rows["text"].str.contains(rf"^(?:<[0-9]+>)?(?:{_STAMP}) [^ ]+ ")
        again = pl.col("stamp").is_not_null() & pl.col("program").is_null()
        folded = message.str.extract_groups(r"^message repeated ([0-9]{1,9}) times: \[ ?(.*?) ?\]$").struct
        good = (
            rows.filter(~unread)
            .with_columns(
                pl.when(~again).then(pl.col("program", "pid", "message")).forward_fill().over("host"),
                times=pl.when(again).then(text.str.extract(r" ([0-9]{1,9}) times?$")),
            )
            .with_columns(message=pl.coalesce(folded[1], message), times=pl.coalesce("times", folded[0], pl.lit("1")))
        )
        yield Batch(
            good.rename({"text": WHOLE}), rows.filter(unread)[LINE], "it does not start with syslog's time and host"
        )
