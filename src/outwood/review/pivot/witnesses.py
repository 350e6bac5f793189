"""Counts once what a sensor saw and a proxy or a web server logged too.

Their records share no socket, so the reader keeps both. A line gives way only to a sensor's record that is shown with
it, so a search for what the line alone holds, such as the address that a proxy called, still finds it.
"""

import polars as pl

from outwood.common.units import MICROSECONDS, MINUTE
from outwood.logs.events.flow import FLOW
from outwood.logs.events.kind import SECOND_HAND_UID, Events
from outwood.logs.events.web import WEB

# A proxy or a server keeps its own clock, and may log a request only when it ends.
CLOCKS_APART = MINUTE * MICROSECONDS
SENSOR, PROXY_CONNECTION, PROXY_REQUEST, SERVER_REQUEST = range(4)
_COLUMNS = {"witness": pl.UInt8, "request": pl.UInt32, "seconds": pl.UInt32}
_TS, _URI, _BY_SENSOR = pl.col("ts"), pl.col("uri"), pl.col("witness") == SENSOR


def testimony(events: Events) -> list[pl.Expr]:
    """Which `witness` logged an event, a hash of the `request` that another would give alike, and its `seconds`."""
    by_sensor, told = ~pl.col("uid").str.starts_with(SECOND_HAND_UID), dict[str, pl.Expr]()
    if events == FLOW:
        by_proxy = pl.col("far_port").is_not_null() & pl.col("source_port").is_null()
        told = {
            "witness": pl.when(by_sensor).then(SENSOR).when(by_proxy).then(PROXY_CONNECTION),
            "request": pl.coalesce("far_port", "port"),
            "seconds": pl.col("duration").ceil(),
        }
    elif events == WEB:
        tunnel, status = pl.col("method") == "CONNECT", pl.col("status_code").cast(pl.Float32, strict=False)
        # Squid cuts a query off. A URL in https keeps its origin, since no sensor could read that request.
        path = _URI.str.replace(r"^(?i:http)://[^/?]*", "").str.replace(r"(?s)\?.*", "").str.strip_suffix("/")
        asked = pl.when(tunnel).then(_URI).otherwise(pl.concat_str("method", path, status, ignore_nulls=True))
        by_line = pl.when(_URI.str.starts_with("/")).then(SERVER_REQUEST).otherwise(PROXY_REQUEST)
        told = {"witness": pl.when(by_sensor).then(SENSOR).otherwise(by_line), "request": asked.hash() % 2**32}
    return [told.get(name, pl.lit(None)).cast(kind, strict=False).alias(name) for name, kind in _COLUMNS.items()]


def once_each(contacts: pl.DataFrame) -> pl.DataFrame:
    """The sensor's record stays, since it has the socket and both sizes."""
    lines = contacts["witness"].unique().drop_nulls().to_list()
    if SENSOR not in lines or len(lines) == 1:
        return contacts
    numbered = contacts.lazy().with_row_index("place")
    again = pl.concat([_seen_by_sensor(numbered, each) for each in lines if each != SENSOR]).collect().to_series()
    return contacts.filter(~pl.int_range(pl.len()).is_in(again.implode()))


def _seen_by_sensor(contacts: pl.LazyFrame, witness: int) -> pl.LazyFrame:
    """The places of that witness's lines. Requests are matched one for one, but a connection may carry many."""
    # A server's log seldom says under which name it was asked.
    key = ["log", "source", "request", *["name"] * (witness != SERVER_REQUEST)]
    lines = contacts.filter(witness=witness)
    seen = contacts.filter(_BY_SENSOR).join(lines, on=key, how="semi", nulls_equal=True)
    began = pl.when(_BY_SENSOR).then(_TS)
    ended = began + pl.col("seconds").fill_null(0).cast(pl.Int64) * MICROSECONDS
    apart = pl.min_horizontal(_TS - ended.cum_max().forward_fill().over(key), began.backward_fill().over(key) - _TS)
    rows = pl.concat([seen, lines]).sort("ts", "place").with_columns(apart=apart)
    if witness != PROXY_CONNECTION:
        # Where a client asked more often than the sensor saw, the lines furthest from the sensor's records stay.
        spell = [*key, "spell"]
        turn = pl.when(~_BY_SENSOR).then("apart").rank("ordinal").over(spell)
        rows = rows.with_columns(spell=(_TS.diff().fill_null(0) > CLOCKS_APART).cum_sum().over(key))
        rows = rows.filter(turn <= _BY_SENSOR.sum().over(spell))
    return rows.filter(~_BY_SENSOR, pl.col("apart") <= CLOCKS_APART).select("place")
