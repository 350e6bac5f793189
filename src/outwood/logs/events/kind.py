"""What it takes to declare a kind of event."""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import polars.selectors as cs

from outwood.logs.formats import values
from outwood.logs.formats.values import ValueType

MADE_UID = "ow-"
"""Starts the uid of a record that came with none."""
SECOND_HAND_UID = MADE_UID + "l"
"""Starts that of a line in which a firewall, a proxy or a server tells of what a sensor may have seen for itself."""
RETOLD_UID = SECOND_HAND_UID + "p-"
"""Starts that of a connection or a lookup that is also counted as what a process did."""
TIME = ValueType("a date and time", lambda column: column.cast(pl.Int64))
"""Microseconds since 1970. Each file's own clock does the reading."""
SOCKET = {
    "ts": TIME,
    "uid": values.TEXT,
    "source": values.ADDRESS,
    "source_port": values.PORT,
    "destination": values.ADDRESS,
    "port": values.PORT,
}
"""The fields of anything that was seen in a connection."""
ZEEK_NAMES = {"source": "id.orig_h", "source_port": "id.orig_p", "destination": "id.resp_h", "port": "id.resp_p"}
"""What Zeek calls them, and so what a finding's records do."""


class Use(NamedTuple):
    """A check, and the fields without which it is off."""

    check: str
    always: tuple[str, ...] = ()
    """It needs each of these, which nearly every row has."""
    one_of: tuple[str, ...] = ()
    """And one of these, which a row may well leave unset."""


@dataclass(frozen=True, eq=False)
class Events:
    name: str
    fields: Mapping[str, ValueType]
    needed: tuple[str, ...] = ("ts",)
    """A row without one of these is skipped."""
    uses: tuple[Use, ...] = ()
    beside: bool = False
    """These only describe connections. They are counted as records only where there is nothing else."""
    prepare: Callable[[pl.DataFrame], pl.DataFrame] = lambda rows: rows
    label: Callable[[pl.DataFrame], pl.DataFrame] | None = None
    """What they say of the connection with their `uid`."""
    timed_label: bool = False
    """The label needs their times, so they are typed even if no view reads them."""
    labelled: bool = False
    apart: tuple[str, ...] | None = None
    """For events in a `SOCKET`, the fields that tell two in one socket apart. Others are told apart by all fields."""
    local_time: bool = False
    """They are about people's days, so their times are on the office's clocks, and earlier days are kept as history."""
    parts_of: "Parts | None" = None
    secret: tuple[str, ...] = ()
    """The fields in which `prepare` masks secrets. It must keep the rows and their order."""
    shown_as: Mapping[str, str] = field(default_factory=dict)
    """The names that fields have in a finding's records. An empty one hides its field."""
    brief: Mapping[str, Callable[[dict[str, Any]], str]] = field(default_factory=dict)
    """The headings and cells of a report's examples, after the time, uid and source. By default, every field."""

    def __eq__(self, other: object) -> bool:
        """A copy that was sent to another process is the same kind."""
        return isinstance(other, Events) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def whole(self) -> "Events":
        return self.parts_of.whole if self.parts_of else self

    def empty(self) -> pl.DataFrame:
        nothing = pl.DataFrame(schema=dict.fromkeys(self.fields, pl.String))
        return self.prepare(nothing.select(kind.quick(pl.col(name)).alias(name) for name, kind in self.fields.items()))


class Parts(NamedTuple):
    """Several records make one event, as the two directions of a flow do."""

    whole: Events
    meeting: pl.Expr
    """The same for all the parts of one event."""
    assemble: Callable[[pl.DataFrame], pl.DataFrame]


def in_connection(name: str, details: Mapping[str, ValueType], **options: Any) -> Events:
    """Declares something that is seen inside a connection, such as a request."""
    usual: dict[str, Any] = {"needed": ("ts", "source", "destination"), "beside": True, "prepare": with_uids}
    return Events(name, {**SOCKET, **details}, **usual | options)


def texts(*names: str) -> dict[str, ValueType]:
    return dict.fromkeys(names, values.TEXT)


def from_zone(time: pl.Expr, zone: str) -> pl.Expr:
    """A `local_time` in UTC. One that the zone's clocks skipped stays as it is."""
    local = time.cast(pl.Datetime("us")).dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    return local.dt.epoch("us").fill_null(time)


def with_uids(rows: pl.DataFrame) -> pl.DataFrame:
    """A record with no uid gets one from its content, the same on any machine and in any release."""
    if not rows["uid"].has_nulls():
        return rows
    mixed = np.zeros(len(rows), np.uint64)
    for column in rows.select(cs.integer() | cs.categorical()):
        if column.dtype == pl.Categorical:
            distinct = column.unique().drop_nulls()
            sums = pl.Series([zlib.crc32(each.encode()) for each in distinct], dtype=pl.Int64)
            column = column.to_physical().replace_strict(distinct.to_physical(), sums, default=None)
        mixed = (mixed ^ (mixed >> np.uint64(29)) ^ column.fill_null(0).to_numpy().astype(np.uint64)) * _STIR
    return rows.with_columns(pl.col("uid").fill_null(MADE_UID + pl.Series(mixed >> np.uint64(8)).cast(pl.String)))


_STIR = np.uint64(0x9E3779B97F4A7C15)
