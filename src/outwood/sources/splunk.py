"""Zeek's logs as Splunk exports them, in CSV or JSON, with each row inside `_raw`."""

import io
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from outwood.formats.batches import LINE, NO_LINES, Batch, Vocabulary
from outwood.formats.files import Block
from outwood.formats.json_shapes import Shape
from outwood.formats.jsonlines import read_block
from outwood.sources import zeek
from outwood.sources.source import Reading, Rows, Source

COLUMNS = Vocabulary({name: [name] for name in ("_raw", "_time", "sourcetype", "source", "host", "index")}, {})
# Splunk drops a text log's header. These are the columns that have come first, in this order, since Zeek 3.
SOCKET = "ts uid id.orig_h id.orig_p id.resp_h id.resp_p"
USUAL_COLUMNS = {
    "conn": f"{SOCKET} proto service duration orig_bytes resp_bytes conn_state local_orig local_resp missed_bytes"
    " history orig_pkts orig_ip_bytes resp_pkts resp_ip_bytes",
    "dns": f"{SOCKET} proto trans_id rtt query qclass qclass_name qtype qtype_name rcode rcode_name"
    " AA TC RD RA Z answers",
    "ssl": f"{SOCKET} version cipher curve server_name",
    "http": f"{SOCKET} trans_depth method host uri referrer version user_agent",
}
_RAW = pl.col("_raw")
_LOG = pl.coalesce(
    pl.col("sourcetype")
    .str.extract(r"^(?:bro|zeek|corelight)[_:](\w+)")
    .str.strip_suffix("_json")
    .replace("json", None),
    pl.col("source").str.extract(r"(\w+)\.(?:[\d:_-]+\.)?log(?:\.gz)?$"),
)


def _split(batch: Batch, reading: Reading) -> Iterator[Rows]:
    absent = {name: pl.lit(None, pl.String) for name in COLUMNS.spellings if name not in batch.rows}
    rows = batch.rows.with_columns(**absent).select(LINE, _RAW.str.strip_chars(" \r\n").fill_null(""), log=_LOG)
    rows = rows.filter(~_RAW.str.starts_with("#")).with_columns(json=_RAW.str.starts_with("{"))
    for (log, is_json), part in rows.group_by("log", "json", maintain_order=True):
        if is_json:
            yield from zeek.split(_from_json(part, log or "", reading), reading)
        elif log in USUAL_COLUMNS:
            yield from zeek.split(_from_text(part, log, reading), reading)
        elif log:
            yield Rows("other", None, part, unused="another Zeek log, which is not used")
        else:
            reading.tally.reject(part[LINE], "_raw is not JSON, and no sourcetype or source names its Zeek log")


def _from_json(rows: pl.DataFrame, log: str, reading: Reading) -> Batch:
    text = io.BytesIO()
    rows.select(_RAW.str.replace_all(r"[\r\n]", " ")).write_csv(text, include_header=False, quote_style="never")
    batch = read_block(Block(text.getvalue(), 0), Shape(), zeek.ZEEK.vocabulary(reading.settings))
    reading.tally.reject(rows[LINE].gather(batch.malformed), "_raw is not a whole JSON object")
    return replace(batch, rows=batch.rows.with_columns(rows[LINE].gather(batch.rows[LINE])), log=log)


def _from_text(rows: pl.DataFrame, log: str, reading: Reading) -> Batch:
    header = tuple(USUAL_COLUMNS[log].split())
    whole = _RAW.str.count_matches("\t") >= len(header) - 1
    reading.tally.reject(rows.filter(~whole)[LINE], f"_raw has too few columns for Zeek's {log} log")
    cells = _RAW.str.split_exact("\t", len(header) - 1).struct.rename_fields(header).struct.unnest()
    table = rows.filter(whole).select(LINE, cells).with_columns(pl.col(pl.String).replace("-", None))
    return Batch(table, NO_LINES, header=header, log=log)


SPLUNK = Source(
    "zeek-splunk",
    lambda settings: COLUMNS,
    lambda columns, file: "_raw" in columns,
    _split,
    order=55,
    signs=tuple(("_raw", word) for word in ("orig_h", "zeek", "bro_", "bro:", "corelight", "conn.log")),
    spelled=zeek.ZEEK.spelled,
)
