"""Windows events as XML, with or without a root. Columns are named as they are for an EVTX file.

Each event is parsed alone, from its own start tag. So damage costs one event, and no entity can ever be declared.
Of the events that differ only in their values, one is parsed, with a blank for each value, and all fill that in.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import count, pairwise
from xml.etree.ElementTree import Element, ParseError, fromstring

import numpy as np
import polars as pl

from outwood.common.large_tables import on_all_cores
from outwood.errors import InputError
from outwood.logs.formats.batches import LINE, Batch, Vocabulary, faulty
from outwood.logs.formats.files import Block, Unparsed

COLUMNS = ("Event.System.EventID", "Event.System.Computer", "Event.System.TimeCreated_attributes.SystemTime")
"""Those that every event has."""
START, END = re.compile(rb"<Event[\s>]"), b"</Event>"
OPENING = re.compile(
    rb"\s*+(?:<[?!][^<>]*+>?[^<]*+|<(?!Event[\s>])\w[^<>]*+>\s*+)*?"
    rb"(?:<Event(?:\s[^<>]*+)?>\s*<System[\s>]|<!DOCTYPE\s+Events?\b|<Events\s*/?>)"
)
# Windows writes control characters as they were typed, though XML forbids them.
FORBIDDEN = re.compile(
    rb"[\0-\x08\x0b\x0c\x0e-\x1f]|\xef\xbf[\xbe\xbf]"
    rb"|&#(?:x0*(?i:[0-8bcef]|1[\da-f]|fff[ef])|0*(?:[0-8]|1[124-9]|2\d|3[01]));"
)
NOT_WHOLE = "it is not a whole XML event"
# An element's text, or an attribute that changes from event to event.
VALUE = r""">[^<]+<|(?:ID|Time)=(?:'[^'<\t\r\n]*'|"[^"<\t\r\n]*")"""
BLANK = "\ufdd0"
ESCAPES = {"&lt;": "<", "&gt;": ">", "&amp;": "&", "&quot;": '"', "&apos;": "'", "\r\n": "\n", "\r": "\n"}
Row = dict[str, str | None]
Parse = Callable[[str], Row | None]
_TEXT = pl.col("text")


def starts_as_events(text: bytes) -> bool:
    return OPENING.match(text) is not None


def read_events(chunks: Iterable[bytes], name: str, vocabulary: Vocabulary, line: int = 1) -> Iterator[Batch]:
    """An event's number is that of the line on which it starts."""
    unparsed = Unparsed(name, line)
    for text in unparsed.growing(chunks):
        if (end := text.rfind(END)) >= 0:
            yield _batch(unparsed.take(end + len(END)), name, vocabulary)
    _refuse_doctype(rest := unparsed.text, name)
    if cut := [unparsed.line + rest.count(b"\n", 0, start.start()) for start in START.finditer(rest)]:
        yield faulty(cut, NOT_WHOLE)


def _refuse_doctype(text: bytes, name: str) -> None:
    if b"<!DOCTYPE" in text:
        raise InputError(f"{name} has a DOCTYPE, which Windows never writes and Outwood does not read; remove it.")


def _batch(block: Block, name: str, vocabulary: Vocabulary) -> Batch:
    text = _allowed(block.text)
    before, *pieces = (text[a:b] for a, b in pairwise([0, *(each.start() for each in START.finditer(text)), None]))
    _refuse_doctype(before, name)
    whole, end = pl.Series(pieces, dtype=pl.Binary).cast(pl.String), END.decode()
    breaks, ends = (whole.str.count_matches(each, literal=True).cast(pl.Int64) for each in ("\n", end))
    lines = breaks.cum_sum() - breaks + block.first_line + before.count(b"\n")
    events = pl.DataFrame({LINE: lines, "text": whole.str.splitn(end, 2).struct[0]}).with_row_index("place")

    parse = partial(_row, vocabulary, {})
    alike = _filled_in(events.filter(ends > 0), parse)
    alone = _parsed(events.filter(ends > 0).join(alike, on="place", how="anti"), parse)
    table = pl.concat([alike, alone], how="diagonal").sort("place")
    # An end with no start is all that is left of an event.
    unopened = [block.first_line] * before.count(END) + np.repeat(lines, (ends - 1).clip(0)).tolist()
    malformed = sorted([*unopened, *events.join(table, on="place", how="anti")[LINE]])
    filled = [column for column in vocabulary.spellings if column in table and table[column].count()]
    return replace(faulty(malformed, NOT_WHOLE), rows=table.select(LINE, *filled), keys=COLUMNS)


def _allowed(text: bytes) -> bytes:
    """The pattern is slow, and few files need it."""
    data = np.frombuffer(text, np.uint8)
    # One byte is far quicker to look for than two.
    suspect = any(each[:1] in text and each in text for each in (b"&#", b"\xef\xbf"))
    suspect = suspect or not np.isin(data[data < ord(" ")], list(b"\t\n\r")).all()
    return FORBIDDEN.sub("\ufffd".encode(), text) if suspect else text


def _filled_in(events: pl.DataFrame, parse: Parse) -> pl.DataFrame:
    """Leaves out the events that only a parser can read, and the damaged."""
    escaped = _TEXT.str.count_matches("|".join(each for each in ESCAPES if each[0] == "&"))
    is_plain = ~_TEXT.str.contains(f"<[!?]|{BLANK}") & (_TEXT.str.count_matches("&", literal=True) == escaped)
    events = on_all_cores(events.filter(is_plain), form=_TEXT.str.replace_all(VALUE, BLANK))
    firsts = events.unique("form").select("form", "text")
    forms = _parsed(firsts.with_columns(pl.Series("text", map(_blanked, firsts["text"]), pl.String)), parse)
    columns = forms.columns[1:]
    # A `>` in an attribute was taken for the end of its tag.
    forms = forms.filter(~pl.any_horizontal(False, pl.col(columns).str.contains(f"(?s).{BLANK}").fill_null(False)))
    rows = on_all_cores(events.join(forms, on="form"), values=_TEXT.str.extract_all(VALUE))

    def value(column: str) -> pl.Expr:
        blank = pl.when(pl.col(column).str.starts_with(BLANK)).then(column).str.slice(1).cast(pl.Int64)
        found = pl.col("values").list.get(blank, null_on_oob=True).str.strip_chars_start("IDTime=").str.slice(1)
        plain = found.str.head(-1).str.replace_many(ESCAPES, leftmost=True)
        return pl.coalesce(plain, column).alias(column)

    return rows.lazy().select("place", LINE, *map(value, columns)).collect(engine="in-memory")


def _blanked(event: str) -> str:
    """With each value's number in its place."""
    numbers = count()

    def blank(found: re.Match[str]) -> str:
        attribute = found[0].removesuffix(rest := found[0].lstrip("IDTime="))
        return f"{attribute}{rest[0]}{BLANK}{next(numbers)}{rest[-1]}"

    return re.sub(VALUE, blank, event)


def _parsed(events: pl.DataFrame, parse: Parse) -> pl.DataFrame:
    """Those that are whole, with their columns in place of their `text`."""
    rows = list(map(parse, events["text"]))
    whole = [row for row in rows if row is not None]
    columns = (pl.Series(name, [row.get(name) for row in whole], pl.String) for name in set[str]().union(*whole))
    return (
        events.drop("text").filter(pl.Series([row is not None for row in rows], dtype=pl.Boolean)).with_columns(columns)
    )


def _row(vocabulary: Vocabulary, layouts: dict[object, list[tuple[str, int, str | None]]], event: str) -> Row | None:
    """`event` lacks its end tag."""
    try:
        elements = list(fromstring(event.encode() + END).iter())
    except ParseError:
        return None
    shape = tuple([(each.tag, len(each), each.get("Name"), *each.keys()) for each in elements])
    if (layout := layouts.get(shape)) is None:
        layout = layouts[shape] = _layout(elements, vocabulary)
    return {column: elements[at].get(key) if key else elements[at].text for column, at, key in layout}


def _layout(elements: list[Element], vocabulary: Vocabulary) -> list[tuple[str, int, str | None]]:
    """For each wanted column: which of an event's elements has it, and in which attribute if not as its text."""
    fields, numbers = dict(_fields(elements[0])), {each: at for at, each in enumerate(elements)}
    ways = [(numbers[element], key) for element, key in fields.values()]
    return [(column, *ways[place]) for column, place in vocabulary.locate(fields).items()]


def _fields(event: Element) -> Iterator[tuple[str, tuple[Element, str | None]]]:
    for part in event:
        path = f"Event.{_bare(part.tag)}"
        if path == "Event.UserData" and len(part):
            part, path = part[0], f"{path}.{_bare(part[0].tag)}"
        for field in part:
            if (tag := _bare(field.tag)) == "Data":
                yield f"{path}.{field.get('Name')}", (field, None)
            else:
                yield f"{path}.{tag}", (field, None)
                yield from ((f"{path}.{tag}_attributes.{key}", (field, key)) for key in field.attrib)


def _bare(tag: str) -> str:
    return tag.rpartition("}")[2]
