"""What the logs beside a conn log must hold to be of use, so that none is passed over in silence."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from outwood.events import dns as lookups
from outwood.formats.batches import LINE
from outwood.formats.tally import Tally
from outwood.formats.values import COUNT, ValueType, decimal, typed

# JSON leaves out what is unset, so a few rows say nothing of what a log can hold.
FEWEST_TELLING_ROWS = 20


class Use(NamedTuple):
    check: str
    always: tuple[str, ...] = ()
    """It needs each of these, which nearly every row has."""
    one_of: tuple[str, ...] = ()
    """And one of these, which a row may well leave unset."""


USES = {
    "dns": (
        Use("DNS tunnels and generated domains", lookups.NEEDS),
        Use("generated domains", one_of=("rcode_name", "rcode")),
    ),
    "http": (
        Use("peers by HTTP host", ("uid",), ("host",)),
        Use("the clients behind a proxy", one_of=("method",)),
        Use("URIs and the clients behind a proxy", one_of=("uri",)),
    ),
    "ssl": (Use("peers by server name", ("uid",), ("server_name",)),),
    "notice": (Use("notices", ("note",), ("uid",)),),
    # Before Zeek 4.1 a certificate had an id, and its subject was in the ssl log too.
    "x509": (Use("certificates", ("certificate.subject",), ("fingerprint", "id")),),
    "dhcp": (
        Use("host names from leases", ("ts",), ("host_name",)),
        Use("host names from leases", one_of=("assigned_addr", "client_addr")),
    ),
    "capture_loss": (Use("the figures for capture loss", ("percent_lost",)),),
}


@dataclass
class Columns:
    """Those that each kind of log in one file has had."""

    _seen: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    _rows: Counter[str] = field(default_factory=Counter)
    _headed: set[str] = field(default_factory=set)

    def add(self, log: str, rows: pl.DataFrame, header: tuple[str, ...] | None) -> None:
        self._seen[log].update(rows.columns, header or ())
        self._rows[log] += len(rows)
        if header:
            self._headed.add(log)

    def lacking(self) -> Iterator[tuple[str, str]]:
        """Each check that is off, with the column that it misses."""
        for log, seen in self._seen.items():
            headed = log in self._headed
            for check, always, one_of in USES.get(log, ()):
                missing = [name for name in always if name not in seen]
                missing += one_of * (headed and seen.isdisjoint(one_of))
                if missing and (headed or self._rows[log] >= FEWEST_TELLING_ROWS):
                    yield check, missing[0]


def _percent(column: pl.Expr) -> pl.Expr:
    number = column.cast(pl.Float64, strict=False)
    return pl.when(number.is_between(0, 100)).then(number)


PERCENT = ValueType(
    "a percentage", _percent, lambda text: pl.select(_percent(pl.lit(decimal(text.str.strip_suffix("%"))))).to_series()
)


def well_formed(rows: pl.DataFrame, log: str, time: ValueType, tally: Tally) -> pl.DataFrame:
    """The rows whose times and numbers can be read. The rest go to the tally."""
    types = {"dhcp": {"ts": time}, "capture_loss": {"ts": time, "acks": COUNT, "percent_lost": PERCENT}}.get(log)
    if types is None:
        tally.good += len(rows)
        return rows
    return rows.drop(types, strict=False).join(typed(rows, types, (), tally), on=LINE, maintain_order="left")
