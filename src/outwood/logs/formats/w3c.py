"""The W3C's extended log format, of IIS and many proxies, in which a `#Fields:` line names the columns that follow."""

import re
from collections.abc import Iterable, Iterator

import polars as pl

from outwood.common.large_tables import on_all_cores
from outwood.logs.formats.batches import LINE, Batch, Vocabulary, numbered_lines
from outwood.logs.formats.files import Block
from outwood.logs.formats.patterns import TEXT

FIELDS = re.compile(rb"#Fields:[ \t]+(.*)\n")
MOST_DIRECTIVES = 20


def header_of(text: bytes) -> list[str]:
    found = re.match(rb"\s*(?:#.*\n){0,%d}?" % MOST_DIRECTIVES + FIELDS.pattern, text)
    return found[1].decode(errors="replace").split() if found else []


def read_w3c(blocks: Iterable[Block], vocabulary: Vocabulary) -> Iterator[Batch]:
    """IIS writes the directives again at each restart, perhaps with other fields."""
    text, header = pl.col("text"), ""
    for block in blocks:
        declared = pl.when(text.str.starts_with("#Fields:")).then(text.str.slice(len("#Fields:")))
        lines = numbered_lines(block.text, block.first_line).with_columns(text.str.strip_chars(" \t\0\ufeff"))
        rows = lines.with_columns(header=declared.forward_fill().fill_null(header)).collect()
        header = rows["header"][-1] if len(rows) else header
        for (names,), own in rows.filter(~text.str.contains("^(?:#|$)")).group_by("header", maintain_order=True):
            yield _batch(own, str(names).split(), vocabulary)


def _batch(rows: pl.DataFrame, header: list[str], vocabulary: Vocabulary) -> Batch:
    text, cells = pl.col("text"), pl.col("cells")
    # Proxies quote what has spaces. IIS never does, and there a stray quote in a request must not hide the line.
    rows, whole = on_all_cores(rows, cells=text.str.extract_all(r"[^ \t]+")), cells.list.len() == len(header)
    if not rows.select(whole.all()).item():
        quoted = pl.when(~whole).then(text).str.extract_all(r'"(?:[^"]|"")*"|[^ \t]+')
        rows = rows.with_columns(cells=pl.coalesce(quoted, cells))
    columns = {name: cells.list.get(at).str.strip_chars('"') for name, at in vocabulary.locate(header).items()}
    good = rows.filter(whole).select(LINE, text.alias(TEXT), **columns)
    return Batch(good, rows.filter(~whole)[LINE], "it does not have the fields that the #Fields line names")
