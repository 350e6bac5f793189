"""Tells the copies of a record from real repeats.

A copy has the same id, or, with no id, is the same row in another file. A connection is also a copy when a second
worker or sensor logged it under an id of its own, and so is a logon or an action that another export words otherwise.
"""

from collections.abc import Callable

import polars as pl

from outwood.common.hashing import fingerprint
from outwood.common.large_tables import has_twin
from outwood.common.units import MICROSECONDS
from outwood.logs.events.as_logged import without_originals
from outwood.logs.events.kind import MADE_UID, SECOND_HAND_UID
from outwood.logs.events.process import PROCESS, START
from outwood.logs.formats.batches import FILE
from outwood.logs.reading.reader import Part

# Two sensors' clocks differ by less than this. Windows waits half a second before it tries a socket again.
SENSOR_LAG = 400_000
# A firewall logs whole seconds, by its own clock, and perhaps only when it forgets a connection.
DEVICE_LAG = 60 * MICROSECONDS
# More rows than this from one socket at one moment are a flood, not one from each worker.
MOST_WORKERS = 64
FEWEST_EMPTY_ECHOES = 8
# Three tries, and a refusal of each, come to no more.
BARE_BYTES = 300
# Copies are looked for within one hour and one pair of hosts, so that any such group can be judged alone.
GROUP_SECONDS = 3600
# What every export of a logon or an action keeps, however little else it has.
KEPT_BY_ALL = ("user", "source", "success", "method", "action", "target")
# Two logs of one start are a moment apart, and so nearly always within the same spell of this length.
START_SECONDS = 600
GUID = r"^[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$"

KEYS = pl.Schema(
    {"group": pl.UInt64, "socket": pl.UInt64, "identity": pl.UInt64, "has_id": pl.Boolean, "has_socket": pl.Boolean,
     "file": pl.UInt32, "ts": pl.Int64, "size": pl.Int64, "empty": pl.Boolean, "open": pl.Boolean,
     "machine": pl.UInt64, "second_hand": pl.Boolean}
)  # fmt: skip


Hash = Callable[..., pl.Expr]


def keys_of(part: Part, file: int, hashed: Hash = fingerprint) -> pl.DataFrame:
    """All that it takes to tell which events are copies. `file` differs for each file, and `FILE` overrules it."""
    assert part.events
    rows, apart, schema = part.rows.lazy(), part.events.apart, without_originals(part.rows).schema
    files = pl.col(FILE) if schema.pop(FILE, None) else file % 2**32
    has_id = pl.col("id").is_not_null() if "id" in schema else ~pl.col("uid").str.starts_with(MADE_UID)

    def of(*names: str) -> list[pl.Expr]:
        return [hashed(_comparable(name, schema[name])) for name in names]

    usual = {"has_id": has_id, "file": files, "open": part.still_open, "has_socket": False, "empty": False}
    rows = rows.with_columns(**usual, machine=None, second_hand=False)
    if apart is not None:
        rows = _in_sockets(rows, part, hashed, of("source", "destination"), of(*apart))
    else:
        # Exports may each number their rows from one, so an id alone tells nothing.
        rows = rows.with_columns(identity=hashed(*of(*schema)))
        if part.events == PROCESS:
            rows = _of_processes(rows, list(schema), hashed)
        elif {"user", "destination"} <= schema.keys():
            rows = _across_exports(rows, list(schema), hashed, of(*(name for name in KEPT_BY_ALL if name in schema)))
        else:
            rows = rows.with_columns(group="identity", socket="identity", size=0)
    return rows.select(KEYS.names()).cast(KEYS).collect()


def _comparable(name: str, kind: pl.DataType) -> pl.Expr:
    """By the text of an address, since a category's number differs from one process to the next."""
    column = pl.col(name).cast(pl.String) if kind == pl.Categorical else pl.col(name).to_physical()
    return column.str.to_lowercase() if name in ("user", "pc") else column


def _in_sockets(
    rows: pl.LazyFrame, part: Part, hashed: Hash, ends: list[pl.Expr], apart: list[pl.Expr]
) -> pl.LazyFrame:
    # A socket and a uid make one connection, however exactly an export gives its time. Queries in it need their times.
    grain, size, empty = pl.lit(1000), pl.lit(0), pl.lit(False)
    if "met_in" in part.rows:
        grain = pl.when(pl.col("met_in").is_not_null()).then(grain)
    if "orig_bytes" in part.rows:
        grain = pl.when(pl.col("source_port").is_null()).then(MICROSECONDS)
        size = pl.sum_horizontal("orig_ip_bytes", "resp_ip_bytes", "orig_bytes")
        if part.still_open:
            # An idle connection's rows differ only in how long it has lasted.
            size += pl.col("duration").cast(pl.Int64, strict=False).fill_null(0)
        empty = (pl.col("proto") == "tcp") & (pl.sum_horizontal("orig_bytes", "resp_bytes") == 0)
        empty &= pl.col("conn_state").ne_missing("S0")
    of_connections = "orig_bytes" in part.rows or "met_in" in part.rows
    identity = hashed(pl.col("socket"), hashed(pl.col("uid")), pl.col("ts") // grain)
    return (
        rows.with_columns(group=hashed(*ends, pl.col("ts") // (GROUP_SECONDS * MICROSECONDS)))
        .with_columns(socket=hashed(*map(pl.col, ("group", "source_port", "port")), *apart))
        .with_columns(identity=identity, has_socket=pl.col("source_port").is_not_null(), size=size, empty=empty)
        .with_columns(second_hand=pl.col("uid").str.starts_with(SECOND_HAND_UID) & of_connections)
    )


def _across_exports(rows: pl.LazyFrame, fields: list[str], hashed: Hash, kept: list[pl.Expr]) -> pl.LazyFrame:
    """`socket` is what two exports of an event share, and `machine` its place, where the export names one.

    A GUID is the event's own in every product that logs it, though each may time and word it differently.
    """
    guid = pl.col("uid").str.contains(GUID)
    second = pl.when(guid).then(0).otherwise(pl.col("ts") // MICROSECONDS * MICROSECONDS)
    named = hashed(pl.when(guid).then(pl.col("uid").str.to_lowercase()), pl.col("user"))
    where = hashed(pl.col("destination").cast(pl.String), pl.col("source_port") if "source_port" in fields else second)
    return rows.with_columns(
        socket=pl.when(guid).then(named).otherwise(hashed(second, *kept)),
        machine=pl.when(~guid, pl.col("destination").is_not_null()).then(where),
        size=pl.sum_horizontal(pl.col(fields).is_not_null()),
        ts=second,
    ).with_columns(group="socket")


def _of_processes(rows: pl.LazyFrame, fields: list[str], hashed: Hash) -> pl.LazyFrame:
    """Sysmon, the Security log and an EDR each log a start under an id of their own, and are matched one for one.

    Two starts in one log are two, since Windows may give a process's number to the next at once.
    """
    is_start, uid = (pl.col("act") == START) & pl.col("pid").is_not_null(), pl.col("uid")
    name = pl.col("program").str.to_lowercase().str.extract(r"([^\\/]*)$")
    start = hashed(pl.col("machine"), pl.col("pid"), name, pl.col("ts") // (START_SECONDS * MICROSECONDS))
    # An id begins with its log's name. Without one, only Sysmon's hashes tell the logs in one file apart.
    unnamed = pl.when(~pl.col("has_id")).then(pl.col("file") * 2 + pl.col("hashes").is_null())
    log = hashed(uid.str.extract(r"^(.*):"), unnamed) % 2**32
    return rows.with_columns(
        socket=pl.when(is_start).then(start).otherwise("identity"),
        identity=pl.when(is_start).then(hashed(start, uid)).otherwise("identity"),
        file=pl.when(is_start).then(log).otherwise(pl.col("file").cast(pl.UInt64)),
        has_id=pl.col("has_id") | is_start,
        size=pl.sum_horizontal(pl.col(fields).is_not_null()),
    ).with_columns(group="socket", machine=None)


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
    if shared["second_hand"].any():
        marks = marks.scatter(retold := _retold(shared, settled), True)
        shared = shared.filter(~pl.col("row").is_in(retold.implode()))
    # A copy lies within a second of its like, and so in the same cell of one of two staggered grids.
    cells = (fingerprint(pl.col("socket"), (pl.col("ts") // MICROSECONDS + shift) // 4) for shift in (0, 2))
    shared = shared.filter(pl.any_horizontal(has_twin(shared.select(cell).to_series()) for cell in cells))
    if shared.is_empty():
        return marks
    # The fullest copy is kept, whatever the order of the files. A connection's last record outranks its open ones.
    shared = shared.sort(
        pl.col("row") >= settled, "open", -pl.col("size"), "ts", "identity", "file", maintain_order=True
    )
    is_socket = shared["socket"] != shared["group"]
    again = repeated(shared) & (is_socket | shared["has_id"])
    sizes = keys.select("group").filter(pl.col("group").is_in(shared["group"].unique().implode()))
    sizes = sizes.group_by("group").len().join(shared.filter(again).group_by("group").len("again"), "group", "left")
    echoes = _echoes(shared.filter(~again), sizes.select("group", total=pl.col("len") - pl.col("again").fill_null(0)))
    restated = _restated(shared.filter(~again & ~is_socket))
    return marks.scatter(pl.concat([shared["row"].filter(again), echoes, restated]).sort(), True)


def outdone(keys: pl.DataFrame) -> pl.Series:
    """The `identity` of each second-hand connection without sizes, of which there is a fuller row."""
    rows = keys[_retold(keys.with_row_index("row").filter(has_twin(keys["socket"])), settled=0)]
    return rows.filter(size=0)["identity"]


def _retold(keys: pl.DataFrame, settled: int) -> pl.Series:
    """A firewall's rows of the connections that a sensor logged, or that it logged again itself, with their sizes.

    Where the firewall's row is among the `settled`, the fuller one goes in its place.
    """
    merit = pl.when(pl.col("second_hand").fill_null(False)).then((pl.col("size") > 0).cast(pl.Int32)).otherwise(2)
    rows, dropped = keys.filter("has_socket").select("row", "socket", "ts", merit=merit).sort("ts", "row"), []
    for least in (2, 1):
        met = rows.filter(pl.col("merit") < least).join_asof(
            rows.filter(merit=least), on="ts", by="socket", strategy="nearest", tolerance=DEVICE_LAG,
            check_sortedness=False,
        )  # fmt: skip
        later = pl.when(pl.col("row") < settled).then("row_right").otherwise("row")
        dropped.append(met.drop_nulls("row_right").select(row=later))
    return pl.concat(dropped)["row"].unique().sort()


def _restated(keys: pl.DataFrame) -> pl.Series:
    """The rows, of those in order of merit, that another file has too, with more or less detail.

    A row with no id, or no machine, is matched one for one with a like row elsewhere. Rows that have them all stay.
    """
    rows, placed = keys["row"], pl.col("machine").is_not_null()
    for like, exact in ((["socket", "machine"], pl.col("has_id") | ~placed), (["socket"], placed)):
        turn = pl.int_range(pl.len()).over(*like, pl.when(~exact).then("file"))
        keys = keys.filter(pl.struct(*like, turn.alias("turn")).is_first_distinct())
    return rows.filter(~rows.is_in(keys["row"].implode()))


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
        # In a flood, a few random ports meet by chance. A second sensor sees most of what passes between two hosts,
        # or at least writes a file of its own, and sees more than bare attempts.
        .filter((2 * pl.len().over("group") > pl.col("total")) | (apart & (pl.min("size").over("run") > BARE_BYTES)))
        # A refused attempt may really come again at once, so two of those in one file prove nothing alone.
        .filter(~pl.col("empty").all().over("run") | apart | (pl.len().over("group") >= FEWEST_EMPTY_ECHOES))
        .filter(pl.col("merit") > pl.col("merit").min().over("run"))
        .collect(engine="in-memory")["row"]
    )
