"""Windows events as XML, with or without a root. Columns are named as they are for an EVTX file.

Each event is parsed alone, from its own start tag. So damage costs one event, and no entity can ever be declared.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from xml.etree.ElementTree import Element, ParseError, fromstring

import numpy as np
import polars as pl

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
    text, line = _allowed(block.text), block.first_line
    starts = [start.start() for start in START.finditer(text)]
    before = text[: starts[0]] if starts else text
    _refuse_doctype(before, name)
    layouts: dict[object, list[tuple[str, int, str | None]]] = {}
    rows, lines, malformed = [], [], [line] * before.count(END)
    line += before.count(b"\n")
    for start, following in zip(starts, [*starts[1:], len(text)], strict=False):
        event, end, after = text[start:following].partition(END)
        try:
            elements = list(fromstring(event + end).iter())
        except ParseError:
            malformed.append(line)
        else:
            shape = tuple([(each.tag, len(each), each.get("Name"), *each.keys()) for each in elements])
            if (layout := layouts.get(shape)) is None:
                layout = layouts[shape] = _layout(elements, vocabulary)
            rows.append({column: elements[at].get(key) if key else elements[at].text for column, at, key in layout})
            lines.append(line)
        # An end with no start is all that is left of an event.
        malformed += [line] * after.count(END)
        line += text.count(b"\n", start, following)
    used = {column for layout in layouts.values() for column, *_ in layout}
    table = pl.DataFrame(rows, schema={column: pl.String for column in vocabulary.spellings if column in used})
    filled = [pl.Series(LINE, lines, pl.Int64), *(column for column in table if column.null_count() < len(table))]
    return replace(faulty(malformed, NOT_WHOLE), rows=pl.DataFrame(filled), keys=COLUMNS)


def _allowed(text: bytes) -> bytes:
    """The pattern is slow, and few files need it."""
    data = np.frombuffer(text, np.uint8)
    suspect = b"&#" in text or b"\xef\xbf" in text or not np.isin(data[data < ord(" ")], list(b"\t\n\r")).all()
    return FORBIDDEN.sub("\ufffd".encode(), text) if suspect else text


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
