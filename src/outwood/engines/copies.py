"""Tells the copies of a record from real repeats.

A copy has the same id, or, with no id, is the same row in another file. A connection is also a copy when a second
worker or sensor logged it under an id of its own.
"""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from outwood.bulk import has_twin
from outwood.events.kind import MADE_UID
from outwood.formats.batches import FILE
from outwood.formats.times import MICROSECONDS
from outwood.sources.reader import Part

# Two sensors' clocks differ by less than this. Windows waits half a second before it tries a socket again.
SENSOR_LAG = 400_000
# More rows than this from one socket at one moment are a flood, not one from each worker.
MOST_WORKERS = 64
FEWEST_EMPTY_ECHOES = 8
# Copies are looked for within one hour and one pair of hosts, so that any such group can be judged alone.
GROUP_SECONDS = 3600
MOST_SEEN = 500_000

KEYS = pl.Schema(
    {"group": pl.UInt64, "socket": pl.UInt64, "identity": pl.UInt64, "has_id": pl.Boolean, "has_socket": pl.Boolean,
     "file": pl.UInt32, "ts": pl.Int64, "size": pl.Int64, "empty": pl.Boolean, "open": pl.Boolean}
)  # fmt: skip


def fingerprint(*columns: pl.Expr) -> pl.Expr:
    return pl.struct(*(each.alias(f"_{place}") for place, each in enumerate(columns))).hash()


def _hashed(name: str, kind: pl.DataType) -> pl.Expr:
    """By the text of an address, since a category's number differs from one process to the next."""
    column = pl.col(name).cast(pl.String) if kind == pl.Categorical else pl.col(name).to_physical()
    return (column.str.to_lowercase() if name in ("user", "pc") else column).hash()


def keys_of(part: Part, file: int) -> pl.DataFrame:
    """All that it takes to tell which events are copies. `file` differs for each file, and `FILE` overrules it."""
    assert part.events
    rows, apart, schema = part.rows.lazy(), part.events.apart, part.rows.schema
    files = pl.col(FILE) if schema.pop(FILE, None) else file % 2**32
    has_id = pl.col("id").is_not_null() if "id" in schema else ~pl.col("uid").str.starts_with(MADE_UID)
    common: dict[str, Any] = {"has_id": has_id, "file": files, "open": part.still_open}
    if apart is None:
        # Exports may each number their rows from one, so an id alone tells nothing.
        rows = rows.with_columns(identity=fingerprint(*(_hashed(name, kind) for name, kind in schema.items())))
        rows = rows.with_columns(group="identity", socket="identity", has_socket=False, size=0, empty=False, **common)
        return rows.select(KEYS.names()).cast(KEYS).collect()
    # A socket and a uid make one connection, however exactly an export gives its time. Queries in it need their times.
    grain, size, empty = pl.lit(1000), pl.lit(0), pl.lit(False)
    if "orig_bytes" in schema:
        grain = pl.when(pl.col("source_port").is_null()).then(MICROSECONDS)
        size = pl.sum_horizontal("orig_ip_bytes", "resp_ip_bytes", "orig_bytes")
        if part.still_open:
            # An idle connection's rows differ only in how long it has lasted.
            size += pl.col("duration").cast(pl.Int64, strict=False).fill_null(0)
        empty = (pl.col("proto") == "tcp") & (pl.sum_horizontal("orig_bytes", "resp_bytes") == 0)
        empty &= pl.col("conn_state").ne_missing("S0")
    ends = (_hashed(end, schema[end]) for end in ("source", "destination"))
    socket = (*map(pl.col, ("group", "source_port", "port")), *(_hashed(name, schema[name]) for name in apart))
    identity = fingerprint(pl.col("socket"), pl.col("uid").hash(), pl.col("ts") // grain)
    rows = (
        rows.with_columns(group=fingerprint(*ends, pl.col("ts") // (GROUP_SECONDS * MICROSECONDS)))
        .with_columns(socket=fingerprint(*socket))
        .with_columns(identity=identity, has_socket=pl.col("source_port").is_not_null(), size=size, empty=empty)
    )
    return rows.with_columns(**common).select(KEYS.names()).cast(KEYS).collect()


def repeated(keys: pl.DataFrame) -> pl.Series:
    """Whether an earlier row has this `identity`. Without `has_id`, like rows of one `file` are real repeats."""
    twins = has_twin(keys["identity"])
    if not twins.any():
        return twins
    turn = pl.when("has_id").then(0).otherwise(pl.int_range(pl.len()).over("identity", "file"))
    again = keys.filter(twins).select(~pl.struct("identity", turn.alias("turn")).is_first_distinct()).to_series()
    return twins.clone().scatter(twins.arg_true(), again)


def copies(keys: pl.DataFrame, settled: int = 0) -> pl.Series:
    """Which rows to drop. The keys hold whole groups. The first `settled` were already counted, and so stay."""
    marks = pl.repeat(False, len(keys), eager=True)
    shared = keys.with_row_index("row").filter(has_twin(keys["socket"]))
    # A copy lies within a second of its like, and so in the same cell of one of two staggered grids.
    cells = (fingerprint(pl.col("socket"), (pl.col("ts") // MICROSECONDS + shift) // 4) for shift in (0, 2))
    shared = shared.filter(pl.any_horizontal(has_twin(shared.select(cell).to_series()) for cell in cells))
    if shared.is_empty():
        return marks
    # The fullest copy is kept, whatever the order of the files. A connection's last record outranks its open ones.
    shared = shared.sort(pl.col("row") >= settled, "open", -pl.col("size"), "ts", "identity", "file")
    again = repeated(shared)
    sizes = keys.select("group").filter(pl.col("group").is_in(shared["group"].unique().implode()))
    sizes = sizes.group_by("group").len().join(shared.filter(again).group_by("group").len("again"), "group", "left")
    echoes = _echoes(shared.filter(~again), sizes.select("group", total=pl.col("len") - pl.col("again").fill_null(0)))
    return marks.scatter(pl.concat([shared["row"].filter(again), echoes]).sort(), True)


def _echoes(keys: pl.DataFrame, sizes: pl.DataFrame) -> pl.Series:
    """The rows, of those in order of merit, that other workers or sensors logged of one connection."""
    ts, gap = pl.col("ts"), pl.col("ts").diff()
    # Where times are in whole seconds, a socket that is busy second after second is still one run of rows.
    close = (gap <= SENSOR_LAG) | ((gap == MICROSECONDS) & (ts % MICROSECONDS == 0))
    follows = (close & (pl.col("socket") == pl.col("socket").shift())).fill_null(False)
    length = (ts.max() - ts.min()).over("run")
    apart = pl.col("file").n_unique().over("run") > 1
    return (
        keys.lazy()
        .with_row_index("merit")
        .filter("has_socket")
        .sort("socket", "ts")
        .with_columns(run=(~follows).cum_sum())
        .filter(pl.len().over("run").is_between(2, MOST_WORKERS), length <= SENSOR_LAG)
        .join(sizes.lazy(), on="group")
        # A second sensor sees all that passes between two hosts. In a flood, a few random ports meet by chance.
        .filter(2 * pl.len().over("group") > pl.col("total"))
        # A refused attempt may really come again at once, so two of those in one file prove nothing alone.
        .filter(~pl.col("empty").all().over("run") | apart | (pl.len().over("group") >= FEWEST_EMPTY_ECHOES))
        .filter(pl.col("merit") > pl.col("merit").min().over("run"))
        .collect(engine="in-memory")["row"]
    )


@dataclass
class Seen:
    """Drops copies from a stream, by remembering the keys of its latest records.

    Send the `keys_of` each part to `copies_among`, before labels are joined to it. `keys` belongs in a checkpoint.
    """

    keys: pl.DataFrame = field(default_factory=KEYS.to_frame)

    def copies_among(self, keys: pl.DataFrame) -> pl.Series:
        known = self.keys.filter(pl.col("group").is_in(keys["group"].unique().implode()))
        marks = copies(pl.concat([known, keys]), settled=len(known)).slice(len(known))
        self.keys = pl.concat([self.keys, keys]).tail(MOST_SEEN)
        if self.keys.n_chunks() > MOST_WORKERS:
            self.keys = self.keys.rechunk()
        return marks
