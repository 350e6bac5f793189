"""Prints a query's result a piece at a time. DuckDB makes the text, and keeps what attackers wrote inert."""

import json
import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import TextIO

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from outwood.common import units
from outwood.outputs.text import CONTROLS, FORMULA_START, printable
from outwood.review.query.sql import literal, quoted
from outwood.review.query.tables import Tables

MOST_IN_TABLE, ROWS_AT_ONCE = 1000, 10_000
# A longer cell pushes the rest of its own row along, and leaves the other rows as they are.
WIDEST_COLUMN, LINE = 70, 100
# Fields that SQL takes for its own words unless they are in quotes.
RESERVED = ("from", "to", "foreign")
NUMBER = r"U?(?:TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\([\d, ]+\)"
TIMESTAMP = r"TIMESTAMP(?:_\w+| WITH TIME ZONE)?"


def _text(place: int, kind: str) -> str:
    if not re.fullmatch(TIMESTAMP, kind):
        return f"CAST(#{place} AS VARCHAR)"
    return f"replace(CAST(CAST(#{place} AS TIMESTAMP) AS VARCHAR), ' ', 'T') || 'Z'"


def _columns(result: DuckDBPyRelation) -> list[tuple[int, str]]:
    return list(enumerate(map(str, result.types), 1))


def _lines(result: DuckDBPyRelation, line: str) -> Iterator[list[str]]:
    rows = result.project(line).iter_rows()
    while piece := [text for (text,) in islice(rows, ROWS_AT_ONCE)]:
        yield piece


def print_table(result: DuckDBPyRelation, out: TextIO) -> bool:
    """Whether that was all of it."""
    columns = _columns(result)
    rows = result.project(", ".join(_text(*each) for each in columns)).limit(MOST_IN_TABLE + 1).fetchall()
    numbers = [bool(re.fullmatch(NUMBER, kind)) for _, kind in columns]
    _print_aligned([result.columns, *rows[:MOST_IN_TABLE]], numbers, out)
    print(f"({units.counted(len(rows), 'row')})" if len(rows) <= MOST_IN_TABLE else "(and more)", file=out)
    return len(rows) <= MOST_IN_TABLE


def _print_aligned(rows: Sequence[Sequence[str | None]], numbers: Sequence[bool], out: TextIO) -> None:
    cells = [[printable(cell or "") for cell in row] for row in rows]
    widths = [min(max(map(len, column)), WIDEST_COLUMN) for column in zip(*cells, strict=True)]
    for row in (cells[0], ["-" * width for width in widths], *cells[1:]):
        padded = (
            cell.rjust(w) if right else cell.ljust(w) for cell, w, right in zip(row, widths, numbers, strict=True)
        )
        print("  ".join(padded).rstrip(), file=out)


def print_csv(result: DuckDBPyRelation, connection: DuckDBPyConnection, out: TextIO) -> None:
    def cell(text: str) -> str:
        plain = f"regexp_replace({text}, {literal(CONTROLS)}, '\ufffd', 'g')"
        inert = rf"regexp_replace({plain}, {literal(FORMULA_START)}, '''\1')"
        return rf"""regexp_replace(replace({inert}, '"', '""'), '^.*[",].*$', '"\0"')"""

    cells = (_text(*each) if re.fullmatch(NUMBER, each[1]) else cell(_text(*each)) for each in _columns(result))
    line = " || ',' || ".join(f"coalesce({each}, '')" for each in cells)
    heading = " || ',' || ".join(cell(literal(name)) for name in result.columns)
    [(names,)] = connection.execute(f"SELECT {heading}").fetchall()
    pieces = _lines(result, line)
    # A query that fails at once prints nothing.
    for piece in chain([[names, *next(pieces, [])]], pieces):
        out.write("\n".join(piece) + "\n")


def print_json(result: DuckDBPyRelation, out: TextIO) -> None:
    """A list of objects in ASCII, so that no byte of it can reach a terminal as a control."""

    def value(place: int, kind: str) -> str:
        if kind in ("FLOAT", "DOUBLE"):
            return f"CASE WHEN isfinite(#{place}) THEN #{place} END"
        return _text(place, kind) if re.fullmatch(TIMESTAMP, kind) else f"#{place}"

    seen, pairs = Counter[str](), []
    for name, column in zip(result.columns, _columns(result), strict=True):
        seen[name] += 1
        pairs.append(f"{literal(name + f'_{seen[name]}' * (seen[name] > 1))}, {value(*column)}")
    before = "[\n"
    for piece in _lines(result, f"CAST(json_object({', '.join(pairs)}) AS VARCHAR)"):
        out.write(
            before
            + re.sub(
                r"[^\n -~]+", lambda found: json.dumps(found[0])[1:-1].replace("\x7f", r"\u007f"), ",\n".join(piece)
            )
        )
        before = ",\n"
    out.write("[]\n" if before == "[\n" else "\n]\n")


def fields_of(tables: Tables, connection: DuckDBPyConnection) -> DuckDBPyRelation:
    """A row for each field of each table. The tables that have rows come first."""
    names = sorted(tables.files, key=lambda name: (tables.rows[name] == 0, name == "findings", name))
    counts = {name: "NULL" if rows is None else rows for name, rows in tables.rows.items()}
    described = (
        f'SELECT {literal(name)} AS "table", CAST({counts[name]} AS BIGINT) AS "rows", column_name AS field,'
        f" column_type AS type FROM (DESCRIBE {quoted(name)})"
        for name in names
    )
    return connection.sql(" UNION ALL ".join(described))


def print_fields(fields: DuckDBPyRelation, with_counts: bool, out: TextIO) -> None:
    listed: dict[tuple[str, int | None], list[str]] = {}
    for table, rows, field, _ in fields.fetchall():
        listed.setdefault((table, rows), []).append(
            quoted(field) if not re.fullmatch(r"\w+", field) or field in RESERVED else field
        )
    for (table, rows), names in listed.items():
        count = f" ({units.counted(rows, 'row')})" if with_counts and rows is not None else ""
        print(printable(table + count), file=out)
        print(textwrap.fill(printable(", ".join(names)), LINE, initial_indent="  ", subsequent_indent="  "), file=out)
