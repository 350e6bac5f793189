"""JSON logs: one object a line, with unset keys left out."""

import io
import re
from collections.abc import Iterable, Iterator

import polars as pl

from outwood.readers.batches import LINE, NO_LINES, Batch, Vocabulary
from outwood.readers.files import Block, count_lines

# A file cut out of a larger one may start in the middle of a record.
OPENING_LINES = 20
OPENING_BYTES = 4096


def looks_like_json(block: Block) -> bool:
    lines = [line.strip() for line in block.text.lstrip().split(b"\n", OPENING_LINES)[:OPENING_LINES]]
    return lines[0].startswith(b'{"') or any(line.startswith(b"{") and line.endswith(b"}") for line in lines)


def read_json_lines(blocks: Iterable[Block], vocabulary: Vocabulary) -> Iterator[Batch]:
    for block in blocks:
        # A fixed schema finds a key that first appears a million lines in. The first lines add their own spellings.
        opening = re.findall(r'"([^"]{1,80})"\s*:', block.text[:OPENING_BYTES].decode(errors="replace"))
        spellings = {name: list(others) for name, others in vocabulary.spellings.items()}
        for name, place in vocabulary.locate(opening).items():
            spellings[name].append(opening[place])
        schema = {key: pl.String for others in spellings.values() for key in others}
        rows, malformed = _parse_whole(block, schema), NO_LINES
        if rows is None:
            rows, malformed = _parse_valid_lines(block, schema)
        used = {name for name in schema if rows[name].null_count() < len(rows)}
        columns = [
            pl.coalesce(present).alias(name)
            for name, others in spellings.items()
            if (present := [key for key in others if key in used])
        ]
        yield Batch(rows.select(LINE, *columns), malformed, "it is not a whole JSON object")


def _parse_whole(block: Block, schema: dict[str, type[pl.String]]) -> pl.DataFrame | None:
    try:
        rows = pl.read_ndjson(block.text, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    if len(rows) != count_lines(block.text):
        return None
    return rows.with_columns((pl.int_range(len(rows)) + block.first_line).alias(LINE))


def _parse_valid_lines(block: Block, schema: dict[str, type[pl.String]]) -> tuple[pl.DataFrame, pl.Series]:
    text = pl.col("text")
    lines = (
        pl.scan_lines(block.text, name="text", row_index_name=LINE)
        .with_columns(pl.col(LINE).cast(pl.Int64) + block.first_line, text.str.strip_chars(" \t\ufeff"))
        .filter(text != "", ~text.str.starts_with("#"))
        .with_columns(valid=text.str.starts_with("{") & text.str.json_path_match("$").is_not_null())
        .collect()
    )
    good, written = lines.filter("valid"), io.BytesIO()
    good.select("text").write_csv(written, include_header=False, quote_style="never")
    rows = pl.read_ndjson(written.getvalue(), schema=schema) if len(good) else pl.DataFrame(schema=schema)
    return rows.with_columns(good[LINE]), lines.filter(~pl.col("valid"))[LINE]
