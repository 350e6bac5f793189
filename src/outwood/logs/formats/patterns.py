"""Text with a record a line, plain or behind a syslog header, split by patterns whose named groups are its columns."""

import re
from collections.abc import Iterable, Iterator

import polars as pl

from outwood.common.large_tables import on_all_cores
from outwood.logs.formats import syslog
from outwood.logs.formats.batches import LINE, Batch, Lines, numbered_lines
from outwood.logs.formats.files import Block

# Devices add a year or a zone to syslog's time, and leave out its host or its program.
_STAMP = (
    rf"(?:{'|'.join(syslog.MONTHS)}) +[0-9]{{1,2}} (?:[0-9]{{4}} )?{syslog.CLOCK}(?: (?:UTC|GMT|[A-Z]{{1,3}}T))?"
    rf"|{syslog.ISO}"
)
_WHO = r"(?: ?: | )(?:(?P<host>[^ ]*[^ :])(?: ?: | ))??(?:[^ :]+: +|[^ ]+ [^ ]+ [^ ]+ - )??"
# A relay puts its own header before the device's. Nothing else may come first, so no message can pose as a record.
HEADER = rf"(?:<[0-9]+>(?:1 )?)?(?:(?P<stamp>{_STAMP}){_WHO}(?:(?:{_STAMP})(?: [^ ]+?)?? ?:? )??)??(?:: )?"
TEXT, OWN = syslog.WHOLE, "own line"
"""Every row has its text, and says whether it is of this log. The others may be another program's, in syslog."""
MISFIT = "it does not have the form of this log's lines"
# No device writes a longer line, and splitting one costs far more than its share.
LONGEST = 2**16
LINES_SAMPLED = 20

_TEXT = pl.col(TEXT)


def is_marked(text: pl.Expr, form: Lines) -> pl.Expr:
    return text.str.contains(rf"^{_nameless(HEADER)}(?:{form.mark or '|'.join(map(_nameless, form.patterns))})")


def _nameless(pattern: str) -> str:
    return re.sub(r"\(\?P?<\w+>", "(?:", pattern)


def starts_as_lines(text: bytes, form: Lines) -> bool:
    """Most of the first lines are this log's. A title or a line that was cut short may be among them."""
    if re.match(rb'\s*\{\s*"', text):
        return False
    first = b"\n".join(text.lstrip().split(b"\n", LINES_SAMPLED)[:LINES_SAMPLED])
    marks = _rows(Block(first + b"\n", 1), form).select(is_marked(_TEXT, form)).to_series()
    return 2 * marks.sum() >= max(len(marks), 1)


def _rows(block: Block, form: Lines) -> pl.DataFrame:
    lines = numbered_lines(block.text, block.first_line).select(LINE, pl.col("text").alias(TEXT))
    lines = lines.with_columns(_TEXT.str.strip_chars(" \t\0\ufeff"))
    return lines.filter(~_TEXT.str.contains(rf"^(?:$|#|{form.asides or '$'})")).collect()


def read_lines(blocks: Iterable[Block], form: Lines) -> Iterator[Batch]:
    held = pl.DataFrame()
    for block in blocks:
        batch = split_lines(_rows(block, form), form)
        if form.together:
            # The last record's other lines may be in the next block.
            rows = pl.concat([held, batch.rows], how="diagonal")
            last = pl.col(form.together).eq_missing(pl.col(form.together).last()) & pl.col(OWN)
            held, batch = rows.filter(last), Batch(rows.filter(~last), batch.malformed, MISFIT)
        yield batch
    if len(held):
        yield Batch(held, held[LINE].clear())


def split_lines(lines: pl.DataFrame, form: Lines) -> Batch:
    """The first pattern that fits a line splits it. A line that has the mark and fits none is a row with no values."""
    rest = on_all_cores(lines, is_marked(_TEXT, form).alias(OWN))
    foreign = ~pl.when(~pl.col(OWN)).then(_TEXT).str.contains(syslog.START).fill_null(True)
    bad = rest.select(foreign | (pl.col(OWN) & (_TEXT.str.len_bytes() > LONGEST))).to_series()
    malformed, rest, parts = rest[LINE].filter(bad), rest.filter(~bad), []
    for pattern in form.patterns:
        header = HEADER
        for name in ("stamp", "host"):
            header = header.replace(f"?P<{name}>", "?:") if f"<{name}>" in pattern else header
        whole = f"^{header}(?:{pattern})"
        # Where the only pattern is the mark too, it has been tried already.
        tried = not form.mark and len(form.patterns) == 1
        fits = rest[OWN] if tried else on_all_cores(rest, pl.col(OWN) & _TEXT.str.contains(whole))[OWN]
        parts.append(on_all_cores(rest.filter(fits), _TEXT.str.extract_groups(whole).struct.unnest()))
        rest = rest.filter(~fits)
    # Such a line is damaged if it begins as one that is wanted.
    damaged = pl.col(OWN) & (is_marked(_TEXT, form._replace(mark=form.wanted)) if form.wanted else pl.lit(True))
    lost = rest.select(damaged).to_series()
    malformed = pl.concat([malformed, rest[LINE].filter(lost)]).sort()
    rows = pl.concat([*parts, rest.filter(~lost)], how="diagonal")
    return Batch(rows if rows[LINE].is_sorted() else rows.sort(LINE), malformed, MISFIT)
