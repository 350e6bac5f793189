"""One direction of a connection for a while, as routers and clouds record it, and how such records are paired."""

import polars as pl

from outwood.common.large_tables import Groups, at_rows
from outwood.logs.entities.protocols import FIRST_EPHEMERAL_PORT, ICMP_REQUESTS, LAST_SYSTEM_PORT
from outwood.logs.events import tcp
from outwood.logs.events.directions import with_answers_turned
from outwood.logs.events.flow import ENDED, FLOW
from outwood.logs.events.kind import SOCKET, Events, Parts, Use, with_uids
from outwood.logs.events.tcp import ACK, FIN, PUSH, RST, SYN, has
from outwood.logs.events.translation import untranslated
from outwood.logs.formats.values import COUNT, FLAG, SECONDS, TEXT

# After this much silence Zeek takes a socket's next packet for a new connection.
TCP_IDLE, OTHER_IDLE = 300_000_000, 60_000_000
ICMP_REQUEST_OF = {0: 8, 14: 13, 18: 17, 129: 128}
# A reset is bare headers, a SYN adds options, and anything larger carries data.
RESET_BYTES, IPV6_EXTRA_BYTES, EMPTY_BYTES = 40, 20, 80
MOST_TRIES = 3

_TCP, _ICMP, _FLAGS = pl.col("proto") == "tcp", pl.col("proto") == "icmp", pl.col("flags")
_SOCKET = ("low", "high", "low_port", "high_port", "proto")


def _paired(records: pl.DataFrame) -> pl.DataFrame:
    """A run is a socket's records with no long silence. It has one caller, who may open it more than once."""
    if records.is_empty():
        return FLOW.empty()
    records = _in_runs(_by_socket(untranslated(_with_replies(records))))
    low_calls = _totals(records, "run").lazy().select(_low_calls()).collect().to_series().gather(records["run"])
    records = records.with_columns(low_calls=low_calls, up=pl.col("up") == low_calls)
    return _as_flows(_totals(_in_connections(records), "connection", "low_calls"))


def _with_replies(records: pl.DataFrame) -> pl.DataFrame:
    """Firewalls and `nfdump -b` count both directions in one record, whose flags may be one end's or both ends'."""
    both = (pl.col("reply_packets") > 0).fill_null(False) | (pl.col("reply_bytes") > 0).fill_null(False)
    # Only a caller sends a SYN and never an ACK, and only the end that was called refuses.
    calls = ~pl.col("either_way").fill_null(False) | (has(_FLAGS, SYN) & ~has(_FLAGS, ACK))
    refuses = ~calls & ((_FLAGS & (RST | SYN | PUSH)) == RST) & (pl.col("packets") <= MOST_TRIES)
    # In a connection that was accepted, the two ends send much the same flags.
    accepted = has(_FLAGS, ACK) & (has(_FLAGS, PUSH) | ~has(_FLAGS, RST))
    flags = pl.when(~both | accepted).then(_FLAGS)
    records = records.with_columns(flags=flags, opener=both & calls, both=both, refuses=refuses)
    kind = pl.col("source_port").replace({request: reply for reply, request in ICMP_REQUEST_OF.items()})
    replies = records.filter("both").with_columns(
        source="destination", destination="source", source_port=pl.when(_ICMP).then(kind).otherwise("port"),
        port="source_port", packets="reply_packets", bytes="reply_bytes", opener=pl.col("refuses").fill_null(False),
    )  # fmt: skip
    return pl.concat([records, replies])


def _by_socket(records: pl.DataFrame) -> pl.DataFrame:
    """Both directions get the same `_SOCKET`. `up` is the one from `low` to `high`."""
    source, destination = pl.col("source").cast(pl.String), pl.col("destination").cast(pl.String)
    kind = pl.col("source_port").replace(ICMP_REQUEST_OF)
    own, other = (pl.when(_ICMP).then(kind).otherwise(name) for name in ("source_port", "port"))
    up = (source < destination) | ((source == destination) & (own <= other).fill_null(True))
    asks = (_TCP & has(_FLAGS, SYN) & ~has(_FLAGS, ACK)) | (_ICMP & pl.col("source_port").is_in(ICMP_REQUESTS))
    return records.with_columns(up=up).select(
        "ts", "source_port", "port", "proto", "packets", "bytes", "flags", "observer", "up",
        low=pl.when("up").then("source").otherwise("destination"),
        high=pl.when("up").then("destination").otherwise("source"),
        low_port=pl.when("up").then(own).otherwise(other),
        high_port=pl.when("up").then(other).otherwise(own),
        opener=pl.col("opener") | asks.fill_null(False),
        end=ENDED,
    )  # fmt: skip


def _after(group: str, value: str) -> pl.Expr:
    """Every value of a later group comes after all of an earlier one's, so a running maximum needs no `over`."""
    return pl.col(group).cast(pl.Int128) * 2**64 + pl.col(value)


def _in_runs(records: pl.DataFrame) -> pl.DataFrame:
    """They are numbered from 0, in the order of the rows."""
    records = records.with_columns(socket=Groups(records, *_SOCKET).numbers).sort("socket", "ts")
    silence = _after("socket", "ts") - _after("socket", "end").cum_max().shift()
    idle = pl.when(_TCP).then(TCP_IDLE).otherwise(OTHER_IDLE)
    return records.with_columns(run=(silence > idle).fill_null(False).cum_sum())


def _in_connections(records: pl.DataFrame) -> pl.DataFrame:
    """`up` is now the caller's direction. Some exporters repeat the SYN in every piece of an open connection."""
    is_call, run = _TCP & pl.col("up"), pl.col("run")
    calls = records["run"].filter(records.select(is_call).to_series())
    several = records.select(run.is_in(calls.filter(calls == calls.shift()).implode())).to_series()
    stream = ("run", "up", "observer")
    before = _FLAGS.shift().over(stream)
    again = is_call & has(_FLAGS, SYN) & before.is_not_null() & (has(before, FIN | RST) | ~has(before, ACK))
    reopened = (
        records.filter(several)
        .sort("run", "ts", ~pl.col("up"), "end", "flags", "bytes", "observer", "packets", "opener")
        .with_columns(again=again)
        .with_columns(turn=pl.col("again").cum_sum().over(stream))
        .select(*records.columns, connection=_after("run", "turn").cum_max().rle_id() + len(records))
    )
    return pl.concat([records.filter(~several).with_columns(connection=run), reopened])


def _totals(records: pl.DataFrame, key: str, *kept: str) -> pl.DataFrame:
    """A row for each `key`, whose records lie together. The other direction's columns end in `_back`.

    Of two observers, the fuller counts.
    """
    counts = [pl.when(pl.col(name).count() > 0).then(pl.sum(name)).alias(name) for name in ("packets", "bytes")]
    common = (pl.min("ts", "source_port", "port"), pl.max("end", "opener"), _FLAGS.bitwise_or())
    ways = records.with_columns(pl.col(key).rle_id())
    for group, amounts in (((key, "up", "observer"), counts), ((key, "up"), [pl.max("packets", "bytes")])):
        ways = Groups(ways, *group).totals(ways, group, *common, *amounts)
    heads = records.select(*_SOCKET, *kept).filter(records[key].ne_missing(records[key].shift()))
    own, back = (at_rows(heads, ways.filter(up=up).drop("up").rename({key: "row"})) for up in (True, False))
    return heads.hstack(own).hstack(back.select(pl.all().name.suffix("_back")))


def _empty(end: str) -> pl.Expr:
    return pl.col(f"bytes{end}") <= EMPTY_BYTES * pl.col(f"packets{end}")


def _refused(caller: str, other: str) -> pl.Expr:
    """Going by sizes alone: a few empty packets, each met by bare headers."""
    bare = RESET_BYTES + IPV6_EXTRA_BYTES * pl.col("low").cast(pl.String).str.contains(":", literal=True)
    tries, resets = pl.col(f"packets{caller}"), pl.col(f"packets{other}")
    return (
        _TCP & (resets <= tries) & (tries <= MOST_TRIES) & _empty(caller) & (pl.col(f"bytes{other}") <= bare * resets)
    )


def _low_calls() -> pl.Expr:
    """Each clue speaks only if it holds for one end and not for the other. The surest come first."""

    def clues(own: str, other: str, port: pl.Expr, far_port: pl.Expr) -> list[pl.Expr]:
        flags, far_flags = pl.col(f"flags{own}"), pl.col(f"flags{other}")
        earlier = pl.col(f"ts{own}") < pl.col(f"ts{other}")
        to_service = (far_port <= LAST_SYSTEM_PORT) & (port > LAST_SYSTEM_PORT)
        # A sensor that sees one direction has only a server's half of some connections.
        served = _TCP & to_service & pl.col(f"ts{own}").is_null() & (has(far_flags, SYN) | ~_empty(other))
        return [
            pl.col(f"opener{own}"),
            served,
            pl.col(f"ts{other}").is_null(),
            has(flags, SYN) & has(far_flags, SYN) & earlier,
            ~has(flags, 0xFF) & _refused(own, other),
            to_service,
            (port >= FIRST_EPHEMERAL_PORT) & (far_port < FIRST_EPHEMERAL_PORT),
            earlier,
            port > far_port,
        ]

    low, high = pl.col("low_port"), pl.col("high_port")
    pairs = zip(clues("", "_back", low, high), clues("_back", "", high, low), strict=True)
    said = ((one.fill_null(False), other.fill_null(False)) for one, other in pairs)
    return pl.coalesce(*(pl.when(one != other).then(one) for one, other in said), True)


def _as_flows(totals: pl.DataFrame) -> pl.DataFrame:
    def end(near: str, far: str) -> pl.Expr:
        return pl.when("low_calls").then(near).otherwise(far)

    def count(name: str, way: str) -> pl.Expr:
        return pl.when(pl.col(f"ts{way}").is_null()).then(0).otherwise(f"{name}{way}")

    start, back, answered = pl.min_horizontal("ts", "ts_back"), pl.col("flags_back"), pl.col("ts_back").is_not_null()
    # With no flags, a lone packet from a server's port is more likely a late reply than a probe.
    late = (pl.col("source_port") <= LAST_SYSTEM_PORT) & (pl.col("port") >= FIRST_EPHEMERAL_PORT)
    by_size = (
        pl.when(_refused("", "_back")).then(pl.lit("REJ"))
        .when(~answered).then(pl.when(_empty("") & ~late.fill_null(False)).then(pl.lit("S0")).otherwise(pl.lit("OTH")))
    )  # fmt: skip
    rows = (
        totals.lazy()
        .select(
            ts=start,
            source=end("low", "high"),
            destination=end("high", "low"),
            source_port=pl.when(_ICMP)
            .then(pl.coalesce("source_port", "source_port_back"))
            .otherwise(end("low_port", "high_port")),
            port=pl.when(_ICMP).then("port").otherwise(end("high_port", "low_port")).fill_null(0),
            proto="proto",
            duration=(pl.max_horizontal("end", "end_back") - start) / 1e6,
            conn_state=pl.coalesce(tcp.state(pl.col("proto"), _FLAGS, back, answered), by_size),
            history=pl.when(_TCP).then(tcp.history(_FLAGS, back)),
            orig_pkts=count("packets", ""),
            resp_pkts=count("packets", "_back"),
            orig_ip_bytes=count("bytes", ""),
            resp_ip_bytes=count("bytes", "_back"),
        )
        .collect(engine="in-memory")
    )
    schema = FLOW.empty().schema
    columns = ((pl.col(name) if name in rows else pl.lit(None)).cast(schema[name]).alias(name) for name in FLOW.fields)
    return FLOW.prepare(with_answers_turned(rows.select(columns)))


# The halves of a translated connection share their ports, but only one address.
_MEETING = (
    pl.when(pl.col("proto").is_in(["tcp", "udp"]))
    .then((pl.col("source_port") ^ pl.col("port")).hash())
    .otherwise(pl.col("source").cast(pl.String).hash() ^ pl.col("destination").cast(pl.String).hash())
)
ONE_WAY = Events(
    "one_way_flow",
    {
        **SOCKET,
        "proto": FLOW.fields["proto"],
        "duration": SECONDS,
        **dict.fromkeys(["packets", "bytes", "reply_packets", "reply_bytes"], COUNT),
        "flags": tcp.FLAGS,
        "either_way": FLAG,
        "observer": TEXT,
    },
    needed=("ts", "source", "destination", "source_port", "port", "proto"),
    uses=(
        Use("large uploads and logins after guessing", one_of=("bytes",)),
        Use("packet floods", ("packets",)),
        Use("long connections", one_of=("duration",)),
    ),
    prepare=with_uids,
    apart=("proto", "observer", "packets", "bytes", "flags"),
    parts_of=Parts(FLOW, _MEETING, _paired),
)
"""For ICMP, `source_port` is the type and `port` the code. `observer` is the router or interface that counted.
In a record that counts the replies too, `source` is the caller, unless its ends may be `either_way` round."""
