"""JSON logs: one object a line, with unset keys left out. A dotted name reaches a nested field."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache, reduce
from typing import Any

import polars as pl

from outwood.logs.formats.batches import LINE, NO_LINES, Batch, Vocabulary, joined_lines, numbered_lines, plain
from outwood.logs.formats.files import Block
from outwood.logs.formats.json_shapes import Keys, Shape

# A file cut out of a larger one may start in the middle of a record.
OPENING_LINES = 20
NOT_WHOLE = "it is not a whole JSON object"
# JSON forbids these, but Python writes them.
NOT_A_NUMBER = r'":\s*(NaN|-?Infinity)(\s*[,}])'
PLAIN_KEY = re.compile(r"[\w .@#()-]+", re.ASCII)
OBJECT_KEY = r'"[^"\\]+"\s*:\s*\{$'


def starts_as_json(text: bytes) -> bool:
    return re.match(rb'\s*(?:\[\s*)?\{\s*"|\s*\[\s*\]\s*$', text) is not None


def has_json_lines(text: bytes) -> bool:
    lines = [line.strip() for line in text.lstrip().split(b"\n", OPENING_LINES)[:OPENING_LINES]]
    return any(line.startswith(b"{") and line.endswith(b"}") for line in lines)


def read_block(block: Block, shape: Shape, vocabulary: Vocabulary) -> Batch:
    """A fixed schema finds a key that first appears a million lines in. The shape adds the file's own spellings."""
    records = pl.scan_lines(block.text, name="text").collect().to_series()
    objects, count = _object_keys(records), len(records)
    routes = _present(_routes(shape, vocabulary, frozenset(objects)), shape, records)
    groups = _without_clashes({keys for others in routes.values() for keys in others})
    text, lines, malformed = block.text, pl.int_range(count, eager=True).alias(LINE) + block.first_line, NO_LINES
    try:
        tables = [pl.read_ndjson(block.text, schema=_schema(group)) for group in groups]
    except pl.exceptions.PolarsError:
        tables = []
    if not tables or len(tables[0]) != count:
        text, lines, malformed = _valid_lines(block)
        # What can still fail is a plain value where other rows have an object, and it has no field to give.
        tables = [
            pl.read_ndjson(text, schema=schema, ignore_errors=True) if text else pl.DataFrame(schema=schema)
            for schema in map(_schema, groups)
        ]
    found = {keys: column for table in tables for keys, column in _fields(table, objects)}
    if b"\\" in text:
        found = {keys: _with_escapes(column, keys, text) for keys, column in found.items()}
    columns = [
        reduce(pl.Series.fill_null, present).alias(name)
        for name, others in routes.items()
        if (present := [found[keys] for keys in others if found[keys].null_count() < len(lines)])
    ]
    return Batch(pl.DataFrame([lines, *columns]), malformed, NOT_WHOLE, keys=shape.columns)


def _object_keys(records: pl.Series) -> set[str]:
    """The keys that hold an object in any record. A pattern that is tied to the end of a text is the quickest."""
    keys = pl.col("text").str.split("{", inclusive=True).explode().str.extract(OBJECT_KEY, 0).unique()
    return set(records.to_frame().lazy().select(keys).collect().to_series().str.extract(r'"(.*)"').drop_nulls())


@lru_cache(maxsize=16)
def _routes(shape: Shape, vocabulary: Vocabulary, objects: frozenset[str]) -> dict[str, list[Keys]]:
    """For each wanted column, the keys that may lead to it, best first."""
    seen: dict[str, list[Keys]] = {}
    for field in shape.fields:
        for keys in {field, shape.wrapper + field}:
            seen.setdefault(plain(".".join(keys)), []).append(shape.wrapper + field)
    routes = {}
    for name, spellings in vocabulary.spellings.items():
        if name in vocabulary.quirks.objects and name in objects:
            # Its fields are at hand, and asking for its text too would take a second pass.
            continue
        inner = [
            keys
            for spelling in spellings
            for keys in (*(shape.wrapper + way for way in _ways(spelling, objects)), *seen.get(plain(spelling), ()))
        ]
        outer = [keys for spelling in spellings for keys in _ways(spelling, objects)]
        # A wrapper's own fields, such as Splunk's `host`, say nothing of the record.
        routes[name] = list(dict.fromkeys(inner + [keys for keys in outer if len(keys) > 1]))
    return routes


def _present(routes: dict[str, list[Keys]], shape: Shape, records: pl.Series) -> dict[str, list[Keys]]:
    """Without the routes whose last key is nowhere in the text, since polars looks for each in every record."""
    known = {keys[-1] for keys in shape.fields}
    # A key with other characters may be written with escapes.
    doubted = {keys[-1] for each in routes.values() for keys in each if PLAIN_KEY.fullmatch(keys[-1])} - known
    met = pl.col("text").str.extract_many([f'"{key}"' for key in doubted], overlapping=True).explode().unique()
    found = records.to_frame().lazy().select(met).collect().to_series().str.strip_chars('"')
    absent = doubted - set(found)
    kept = {name: [keys for keys in each if keys[-1] not in absent] for name, each in routes.items()}
    return kept if any(kept.values()) else routes


def _ways(name: str, objects: frozenset[str]) -> Iterator[Keys]:
    """Each dot may be part of a key, or a step into an object."""
    yield (name,)
    for dot in re.finditer(r"\.", name):
        if (key := name[: dot.start()]) in objects:
            yield from ((key, *rest) for rest in _ways(name[dot.end() :], objects))


def _without_clashes(routes: set[Keys]) -> list[list[Keys]]:
    """One schema cannot have `user` as both text and the object that holds `user.name`."""
    groups = []
    while routes:
        parents = {keys[:end] for keys in routes for end in range(1, len(keys))}
        groups.append(sorted(routes - parents))
        routes = routes & parents
    return groups


def _schema(routes: Iterable[Keys]) -> dict[str, Any]:
    below: dict[str, list[Keys]] = {}
    for keys in routes:
        below.setdefault(keys[0], []).append(keys[1:])
    return {key: pl.Struct(_schema(rest)) if rest[0] else pl.String for key, rest in below.items()}


def _fields(table: pl.DataFrame, objects: set[str], above: Keys = ()) -> Iterator[tuple[Keys, pl.Series]]:
    for column in table:
        keys = (*above, column.name)
        if column.dtype == pl.Struct:
            yield from _fields(column.struct.unnest(), objects, keys)
        elif column.name in objects:
            # Asked for text, polars writes out an object, which is no user's or host's name.
            yield keys, column.set(column.str.starts_with("{").fill_null(False), None)
        else:
            yield keys, column


def _with_escapes(column: pl.Series, keys: Keys, text: bytes) -> pl.Series:
    """polars writes out a list of objects without escaping its backslashes, so one in a value could hide the rest."""
    if column.null_count() == len(column) or not (lists := column.str.starts_with("[{")).any():
        return column
    places = (lists & column.str.contains("\\", literal=True)).arg_true()
    if places.is_empty() or any("'" in key for key in keys):
        return column
    records = pl.scan_lines(text, name="text").collect()["text"].gather(places)
    return column.clone().scatter(places, records.str.json_path_match("$" + "".join(f"['{key}']" for key in keys)))


def _valid_lines(block: Block) -> tuple[bytes, pl.Series, pl.Series]:
    """The text and numbers of the lines that are objects, and the numbers of those that are not."""
    text = pl.col("text")
    lines = (
        numbered_lines(block.text, block.first_line)
        .with_columns(text.str.strip_chars(" \t\ufeff"))
        .filter(text != "", ~text.str.starts_with("#"))
        .with_columns(text.str.replace_all(NOT_A_NUMBER, '":"${1}"${2}'))
        .with_columns(valid=text.str.starts_with("{") & text.str.json_path_match("$").is_not_null())
        .collect()
    )
    good = lines.filter("valid")
    return joined_lines(good.select("text")), good[LINE], lines.filter(~pl.col("valid"))[LINE]
