"""Text in columns: Zeek's own logs, `zeek-cut -m` output and CSV."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from statistics import mode
from typing import Any

import numpy as np
import polars as pl

from outwood.logs.formats.batches import (
    FEWEST_TELLING_COLUMNS,
    LINE,
    NO_LINES,
    Batch,
    Vocabulary,
    joined_lines,
    numbered_lines,
)
from outwood.logs.formats.files import CACHED_BYTES, Block

SEPARATORS = "\t,;| "
LONGEST_HEADER = 2**16
# How far down a header is looked for, and how many lines one quoted cell may run over.
MOST_TITLE_LINES = 100
MOST_CELL_LINES = 200
DIRECTIVE = re.compile(rb"#(fields|path|unset_field|empty_field)([^\w\n])(.*)\n")
# IoT-23 puts three spaces, not the separator, before its label columns.
LABEL_GAP = "   "


@dataclass(frozen=True)
class Layout:
    header: tuple[str, ...] = ()
    separator: str = "\t"
    log: str = ""
    unset_field: str = "-"
    empty_field: str = "(empty)"
    label_gap: bool = False
    header_line: bytes = b""
    """The line that named the columns, unless that was Zeek's `#fields`. Zeek alone never quotes."""


def _headers(text: bytes, vocabulary: Vocabulary) -> Iterator[tuple[int, int, Layout]]:
    """Where each of the opening lines that name columns starts and ends, and what it says."""
    end = 0
    for line in _opening_lines(text):
        end += len(line)
        if layout := directed(Layout(), line) if line.startswith(b"#fields") else _plain_header(line, vocabulary):
            yield end - len(line), end, layout


def find_header(text: bytes, vocabulary: Vocabulary) -> tuple[str, ...]:
    return next((layout.header for *_, layout in _headers(text, vocabulary)), ()) or _implied(text, vocabulary).header


def through_header(text: bytes, vocabulary: Vocabulary) -> bytes:
    """The text up to the end of its header, or all of it if it has none."""
    return text[: next((end for _, end, _ in _headers(text, vocabulary)), None)]


def _implied(text: bytes, vocabulary: Vocabulary) -> Layout:
    for pattern, header in vocabulary.quirks.implied:
        for line in _opening_lines(text):
            if re.match(pattern, line):
                return Layout((*header, *["unnamed"] * (len(line.split()) - len(header))), " ")
    return Layout()


def likely_header(block: Block) -> tuple[str, ...]:
    """Where no line names the wanted columns: the first row of the usual width, if the text is a table at all."""
    lines = [line.decode().rstrip("\n") for line in _opening_lines(block.text) if 1 < len(line) <= LONGEST_HEADER]
    lines = [line for line in lines if line.replace("\t", "").isprintable()]
    best: list[list[str]] = []
    for separator in SEPARATORS.strip(" "):
        rows = [next(csv.reader([line], delimiter=separator)) for line in lines]
        width = mode([*map(len, rows), 0])
        alike = [row for row in rows if len(row) == width]
        if width > 1 and 2 * len(alike) > len(rows) > 1 and (not best or width > len(best[0])):
            best = alike
    return tuple(best[0]) if best else ()


def is_header(line: bytes, vocabulary: Vocabulary) -> bool:
    return not vocabulary.quirks.syslog and _plain_header(line, vocabulary) is not None


def read_delimited(blocks: Iterable[Block], vocabulary: Vocabulary) -> Iterator[Batch]:
    layout = Layout()
    for text, line, unended in blocks:
        start = 0
        for aside in vocabulary.quirks.asides:
            text = re.sub(aside, lambda found: b"\n" * found[0].count(b"\n"), text)
        if not layout.header and vocabulary.quirks.implied and through_header(text, vocabulary) == text:
            layout = _implied(text, vocabulary)
        for begin, end, changed in _layout_changes(text, layout, vocabulary):
            yield from read_rows(Block(text[start:begin], line), layout, changed, vocabulary)
            line += text.count(b"\n", start, end)
            start, layout = end, changed
        yield from read_rows(Block(text[start:], line, unended), layout, layout, vocabulary)


def _opening_lines(text: bytes) -> Iterator[bytes]:
    stream = io.BytesIO(text)
    return (stream.readline() for _ in range(MOST_TITLE_LINES))


def _plain_header(line: bytes, vocabulary: Vocabulary) -> Layout | None:
    if len(line) > LONGEST_HEADER or line.startswith(b"#fields"):
        return None
    text = line.decode(errors="replace").rstrip("\r\n").replace("\r", " ").lstrip("#\ufeff")
    for separator in SEPARATORS:
        if line.count(separator.encode()) < vocabulary.fewest - 1:
            continue
        cells = next(csv.reader([text], delimiter=separator), [])
        # A title such as "Source, destination and port by time" names columns too, but holds prose.
        least = 2 * FEWEST_TELLING_COLUMNS if separator == " " else vocabulary.fewest
        if len(vocabulary.locate(cells)) >= least:
            while not cells[-1].strip():
                cells.pop()
            return Layout(tuple(cells), separator, header_line=line)
    return None


def _layout_changes(text: bytes, layout: Layout, vocabulary: Vocabulary) -> Iterator[tuple[int, int, Layout]]:
    """The span of each line that changes the layout. Joined files repeat a header, and may reorder it."""
    at = 0
    if not layout.header and (first := next(_headers(text, vocabulary), None)) and first[2].header_line:
        _, at, layout = first
        yield first
    marker = b"#"
    if layout.header_line:
        marker = max((layout.header[i] for i in vocabulary.locate(layout.header).values()), key=len).encode()
    while (at := text.find(marker, at)) >= 0:
        begin, at = text.rfind(b"\n", 0, at) + 1, text.index(b"\n", at) + 1
        line = text[begin:at]
        changed = directed(layout, line) or (layout.header_line and _plain_header(line, vocabulary))
        if changed and changed != layout:
            layout = changed
            yield begin, at, layout


def directed(layout: Layout, line: bytes) -> Layout | None:
    """The layout after one of Zeek's header lines."""
    if not (match := DIRECTIVE.match(line)) or not match[2].isascii():
        return None
    key, separator, value = (part.decode() for part in match.groups())
    value = value.rstrip(separator + " ")
    if key == "path":
        return replace(layout, log=value.lower())
    if key == "fields":
        header = tuple(value.replace(LABEL_GAP, separator).split(separator))
        return replace(layout, header=header, separator=separator, label_gap=LABEL_GAP in value, header_line=b"")
    return replace(layout, unset_field=value) if key == "unset_field" else replace(layout, empty_field=value)


def read_rows(block: Block, layout: Layout, following: Layout, vocabulary: Vocabulary) -> Iterator[Batch]:
    text, separator, width = block.text, layout.separator, len(layout.header)
    if not layout.header:
        yield from _headless(block, following.separator)
        return
    if layout.label_gap:
        text = text.replace(LABEL_GAP.encode(), separator.encode())
    if layout.header_line and max(layout.header, key=len).encode() in text and layout.header_line in text:
        text = re.sub(b"(?m)^" + re.escape(layout.header_line), b"\n", text)
    if separator == " " and b"  " in layout.header_line.strip():
        yield _aligned(Block(text, block.first_line), layout, vocabulary)
        return
    quoted = bool(layout.header_line) and b'"' in text
    if quoted and separator == "\t":
        # zeek-cut quotes nothing, so there a quote is an attacker's character unless whole cells have them.
        quoted = re.search(rb'\t"[^\t\n]*"[\t\n]', text) is not None
    text, first_line = (text, block.first_line) if layout.header_line else _within_comments(text, block.first_line)
    cells, commented = _separators_a_line(text, separator) + 1, b"#" in text and (text[:1] == b"#" or b"\n#" in text)
    if not quoted and not commented and (cells == width).all():
        lines, malformed = pl.int_range(len(cells), eager=True) + first_line, NO_LINES
    else:
        text, lines, malformed = _well_formed(Block(text, first_line), layout, quoted)
    places = vocabulary.locate(layout.header)
    try:
        rows = _parse(text, layout, quoted, places, vocabulary.hints)
    except pl.exceptions.PolarsError:
        rows = _parse(text, layout, quoted, places, {})
    rows = rows.with_columns(lines.alias(LINE)) if places else lines.alias(LINE).to_frame()
    fault = f"it does not have the header's {width} columns"
    yield Batch(rows, malformed, fault, layout.header, layout.log, block.unended and not quoted)


def _aligned(block: Block, layout: Layout, vocabulary: Vocabulary) -> Batch:
    """Columns of fixed width, each of which ends where its name does. A cell may be empty or hold spaces."""
    names = list(re.finditer(r"\S+", layout.header_line.decode(errors="replace")))
    header, ends = tuple(name[0] for name in names), [0, *(name.end() for name in names)]
    text, lines = pl.col("text"), _lines(block, layout.separator)
    # A value that is too wide for its column pushes the rest of the row along.
    fits = pl.lit(ends[-1]).is_between(text.str.strip_chars_end().str.len_chars(), text.str.len_chars())
    cells = {
        name: text.str.slice(ends[place], ends[place + 1] - ends[place]).str.strip_chars().replace("", None)
        for name, place in vocabulary.locate(header).items()
    }
    fault = "its cells do not line up under the header"
    return Batch(lines.filter(fits).select(LINE, **cells), lines.filter(~fits)[LINE], fault, header)


def _within_comments(text: bytes, first_line: int) -> tuple[bytes, int]:
    """Zeek's lines before and after its rows would otherwise have every row looked at closely."""
    start, last = re.match(rb"(?:#.*\n)*", text).end(), text.rfind(b"\n", 0, -1) + 1  # type: ignore[union-attr]
    return text[start : last if text.startswith(b"#", last) else None], first_line + text.count(b"\n", 0, start)


def _parse(
    text: bytes, layout: Layout, quoted: bool, places: dict[str, int], hints: Mapping[str, pl.DataType]
) -> pl.DataFrame:
    schema: dict[str, Any] = {str(place): pl.String for place in range(len(layout.header))}
    table = pl.scan_csv(
        text,
        has_header=False,
        separator=layout.separator,
        quote_char='"' if quoted else None,
        schema=schema | {str(place): hints[name] for name, place in places.items() if name in hints},
        # Zeek's usual empty marker is known later on, and a second marker here slows every cell.
        null_values=[layout.unset_field, *{layout.empty_field} - {Layout.empty_field}],
        truncate_ragged_lines=True,
        extra_columns="ignore",
        raise_if_empty=False,
    )
    table = table.select(**{name: str(place) for name, place in places.items()})
    # A header typed as "ts, uid" says that the cells are padded too.
    padded = any(name != name.strip() for name in layout.header)
    return (table.with_columns(pl.col(pl.String).str.strip_chars(" ")) if padded else table).collect()


def _separators_a_line(text: bytes, separator: str) -> np.ndarray:
    """Polars pads a short row with nulls, so rows are measured first: by counting bits, for speed."""
    data, words, found = np.frombuffer(text, np.uint8), np.zeros(len(text) // 64 + 1, "<u8"), [np.zeros(0, np.intp)]
    for at in range(0, len(data), CACHED_BYTES):
        piece = data[at : at + CACHED_BYTES]
        found.append(np.flatnonzero(piece == ord("\n")) + at)
        bits = np.packbits(piece == ord(separator), bitorder="little")
        words.view(np.uint8)[at // 8 :][: len(bits)] = bits
    ends = np.concatenate(found)
    word, bit = ends >> 6, (ends & 63).astype(np.uint64)
    before = np.cumsum(np.bitwise_count(words), dtype=np.int32)[word] - np.bitwise_count(words[word] >> bit)
    return np.diff(before, prepend=0)


def _lines(block: Block, separator: str, row_cells: float = math.inf) -> pl.DataFrame:
    """The numbered lines that are neither empty nor comments. A line of `row_cells` cells is no comment."""
    text = pl.col("text")
    empty = text.str.contains(rf'^[\s"\x{ord(separator):02x}]*$')
    comment = text.str.starts_with("#") & (text.str.count_matches(separator, literal=True) + 1 < row_cells)
    return numbered_lines(block.text, block.first_line).filter(~empty, ~comment).collect()


def _headless(block: Block, separator: str) -> Iterator[Batch]:
    """Above the first header, a title is no loss. A row is."""
    if re.search(rb"(?m)^[^#\n]", block.text):
        filled = pl.col("text").str.count_matches(rf"[^\x{ord(separator):02x}]+")
        rows = _lines(block, separator).filter(filled > 2 * FEWEST_TELLING_COLUMNS)
        yield Batch(NO_LINES.to_frame(), rows[LINE], "it comes before the header")


def _well_formed(block: Block, layout: Layout, quoted: bool) -> tuple[bytes, pl.Series, pl.Series]:
    """The text and line numbers of the rows that fit the header, and the numbers of those that do not."""
    gap = rf"\x{ord(layout.separator):02x}"
    cell = rf'(?:"(?:[^"]|"")*"|[^"{gap}]*)' if quoted else f"[^{gap}]*"
    # Spreadsheets pad rows with empty cells, which some quote.
    fits = pl.col("text").str.contains(rf'^{cell}(?:{gap}{cell}){{{len(layout.header) - 1}}}(?:{gap}(?:"")?)*$')
    # In a spreadsheet's export, a row can start with #VALUE!.
    row_cells = len(layout.header) if layout.header_line else math.inf
    lines = _lines(block, layout.separator, row_cells).with_columns(fits=fits)
    if quoted and not lines["fits"].all():
        lines = _rejoined(lines, fits)
    good = lines.filter("fits")
    return joined_lines(good.select("text")), good[LINE], lines.filter(~pl.col("fits"))[LINE]


def _rejoined(lines: pl.DataFrame, fits: pl.Expr) -> pl.DataFrame:
    """Join the lines of each cell that holds line breaks, without letting a stray quote swallow rows."""
    odd = pl.col("text").str.count_matches('"', literal=True) % 2
    inside = ((odd.cum_sum() - odd) % 2 == 1) & ~pl.col("fits")
    lines = lines.with_columns(row=(~inside).cum_sum())
    joined = (
        lines.filter(pl.len().over("row").is_between(2, MOST_CELL_LINES))
        .group_by("row")
        .agg(pl.col(LINE).first(), pl.col("text").str.join(" "))
        .with_columns(fits=fits)
        .filter("fits")
    )
    return pl.concat([lines.join(joined, on="row", how="anti"), joined.select(lines.columns)]).sort(LINE)
