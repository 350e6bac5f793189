"""Gives columns their types, and accounts for the values that fit none."""

import socket
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import polars as pl

from outwood.common.units import DAY, HOUR
from outwood.logs.formats.batches import LINE
from outwood.logs.formats.tally import Tally

# How Zeek, spreadsheets, pandas and databases write a missing value.
UNSET = ["", "-", "(empty)", "nan", "null", "none", "na", "n/a", "#n/a", "<na>", "nat", "\\n"]
# Counts are unsigned 64-bit. Capped at 17 TB a record, their sums stay within a signed integer.
LARGEST_COUNT = 2**44
LONGEST_SECONDS = 1e9
OCTET = "(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
IPV4 = rf"^{OCTET}\.{OCTET}\.{OCTET}\.{OCTET}$"
MOST_QUOTED = 60
FEWEST_TO_TRY = 20_000
_DECIMAL = r"\d+(?:[.,]\d+)?"
# As Go, Zed, ISO 8601 and people write a duration. Each unit has its length in seconds.
UNITS = {
    "d(?:ays?)?": DAY, "h(?:ours?|rs?)?": HOUR, "m(?:in(?:ute)?s?)?": 60, "s(?:ec(?:ond)?s?)?": 1,
    "ms(?:ecs?)?": 1e-3, "[uµμ]s(?:ecs?)?": 1e-6, "ns": 1e-9,
}  # fmt: skip
IN_UNITS = "^p?" + "".join(rf"t?(?:({_DECIMAL})\s*{unit}[\s,]*)?" for unit in UNITS) + "$"
# As pandas, Python, .NET and spreadsheets do.
ON_A_CLOCK = rf"^(?:(-?\d+)(?: days?,? \+?|\.))?(\d+):([0-5]\d):({_DECIMAL})$"


@dataclass(frozen=True)
class ValueType:
    """Both readings give null for a value that they cannot read.

    `quick` reads a column as its tool wrote it. `lenient` gets trimmed text, and runs only on a
    column where `quick` failed. Without it, `quick` tries again on that text.
    """

    expected: str
    quick: Callable[[pl.Expr], pl.Expr]
    lenient: Callable[[pl.Series], pl.Series] | None = None
    hint: pl.DataType | None = None
    """What a text file's column can be parsed as, when all is well."""

    def patient(self, text: pl.Series) -> pl.Series:
        return self.lenient(text) if self.lenient else text.to_frame("text").select(self.quick(pl.col("text")))[:, 0]


def typed(
    rows: pl.DataFrame,
    types: Mapping[str, ValueType],
    needed: Collection[str],
    tally: Tally,
    blanks: bool = True,
    spelled: Mapping[str, str] | None = None,
) -> pl.DataFrame:
    """The good rows, with a column for each of `types`. A bad value costs its row only if the column is `needed`.

    With `blanks`, a row that holds nothing is no row at all, as in a spreadsheet. Faults name columns as `spelled`.
    """
    said = {name: name for name in types} | dict(spelled or {})
    absent = [pl.lit(None, pl.String).alias(name) for name in types if name not in rows]
    schema = rows.schema
    rows = rows.rechunk().with_columns(*absent).select(LINE, *(_comparable(name, schema.get(name)) for name in types))
    quick = {name: kind.quick(pl.col(name)) for name, kind in types.items()}
    if len(rows) > FEWEST_TO_TRY:
        # Failing on every row takes long, and one failure is enough to need `patient`.
        tried = rows.head(1).select(**quick)
        quick |= {name: pl.lit(None) for name in types if tried[name][0] is None and rows[name][0] is not None}
    result = rows.lazy().select(LINE, **quick).collect(engine="in-memory")
    faults: dict[str, pl.Series] = {}
    for name, kind in types.items():
        given = rows[name]
        if result[name].null_count() > given.null_count():
            given = trimmed(given)
            result = result.with_columns(kind.patient(given).alias(name))
        if result[name].null_count() > (0 if name in needed else given.null_count()):
            faults[name] = result[name].is_null() & (given.is_not_null() | (name in needed))
    bad = pl.repeat(False, len(rows), eager=True)
    if fatal := {name: fault for name, fault in faults.items() if name in needed}:
        blank = pl.DataFrame([trimmed(rows[name]) for name in types]).select(pl.all_horizontal(pl.all().is_null()))
        bad = pl.DataFrame(fatal).select(pl.any_horizontal(pl.all())).to_series()
        if len(counted := (bad & ~(blank.to_series() & blanks)).arg_true()):
            name = next(name for name, fault in fatal.items() if fault[counted[0]])
            tally.reject(rows[LINE].gather(counted), _fault(said[name], rows[name][counted[0]], types[name]))
        result = result.filter(~bad)
    for name, fault in faults.items():
        if len(unset := (fault & ~bad).arg_true()):
            tally.leave_unset(rows[LINE].gather(unset), _fault(said[name], rows[name][unset[0]], types[name]))
    return result


def trimmed(column: pl.Series) -> pl.Series:
    if not column.count():
        return column.cast(pl.String)
    text = column.cast(pl.String).str.strip_chars()
    short = text.filter(text.str.len_bytes() <= max(map(len, UNSET))).unique()
    if short.is_empty() or (unset := short.filter(short.str.to_lowercase().is_in(UNSET))).is_empty():
        return text
    return text.set(text.is_in(unset.implode()).fill_null(False), None)


def text_of(rows: pl.DataFrame, name: str) -> pl.Series:
    """A column as text, which is null if the column is absent. A list's items are joined by commas."""
    if name not in rows:
        return pl.Series(name, [None], pl.String).new_from_index(0, len(rows))
    column = rows[name]
    return column.cast(pl.List(pl.String)).list.join(",") if column.dtype == pl.List else column.cast(pl.String)


def with_texts(rows: pl.DataFrame, *names: str) -> pl.DataFrame:
    return rows.with_columns(text_of(rows, name) for name in names)


def with_trimmed(rows: pl.DataFrame, *names: str) -> pl.DataFrame:
    return rows.with_columns(trimmed(text_of(rows, name)) for name in names)


def _comparable(name: str, kind: pl.DataType | None) -> pl.Expr:
    """Parquet files and data frames come typed. Make each column text or a number."""
    column = pl.col(name)
    if kind is None or kind.is_float() or kind.is_integer():
        return column
    if isinstance(kind, pl.Duration):
        return column.dt.total_microseconds() / 1e6
    if isinstance(kind, pl.List):
        return column.cast(pl.List(pl.String)).list.join(",")
    return column.cast(pl.String)


def _fault(name: str, value: object, kind: ValueType) -> str:
    if value is None:
        return f"{name} is missing"
    return f"{name} is {str(value)[:MOST_QUOTED]!r}, not {kind.expected}"


def decimal(text: pl.Series) -> pl.Series:
    """Numbers with thousands marks, or with a comma for the decimal point."""
    text = text.str.replace_all(r"[\s'\u{2019}]", "")
    comma_last = text.str.contains(r"^[^,]*,[^.,]*$")
    european = text.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)
    return european.zip_with(comma_last, text.str.replace_all(",", "", literal=True)).cast(pl.Float64, strict=False)


def _whole(kind: type[pl.DataType]) -> Callable[[pl.Series], pl.Series]:
    def patient(text: pl.Series) -> pl.Series:
        # No count is 42.452, so a column that is all written so has points for thousands marks.
        if text.str.contains(r"^(?:\d{1,3}|[1-9]\d{0,2}(?:\.\d{3})+)$").all() and not text.str.ends_with(".000").all():
            text = text.str.replace_all(".", "", literal=True)
        grouped = text.str.contains(r"^\d{1,3}(?:,\d{3})+$")
        number = decimal(text.str.replace_all(",", "", literal=True).zip_with(grouped, text))
        number = number.set(((number != number.floor()) | (number > 2**64)).fill_null(False), None)
        return number.clip(upper_bound=LARGEST_COUNT).cast(kind, strict=False)

    return patient


def _count(column: pl.Expr) -> pl.Expr:
    return column.cast(pl.UInt64, strict=False).clip(upper_bound=LARGEST_COUNT).cast(pl.Int64)


def _seconds(column: pl.Expr) -> pl.Expr:
    number = column.cast(pl.Float64, strict=False)
    # Zeek writes a slightly negative duration when packets arrive out of order.
    return pl.when(number.abs() < LONGEST_SECONDS).then(number.clip(lower_bound=0))


def _duration(text: pl.Series) -> pl.Series:
    seconds = decimal(text)
    if seconds.null_count() > text.null_count():
        for form in (IN_UNITS, ON_A_CLOCK):
            parts = text.str.to_lowercase().str.extract_groups(form).struct.unnest()
            amounts = parts.select(pl.all().str.replace(",", ".").cast(pl.Float64, strict=False))
            total = pl.sum_horizontal(pl.nth(n) * unit for n, unit in enumerate([*UNITS.values()][: parts.width]))
            spelled = pl.when(pl.any_horizontal(pl.all().is_not_null())).then(total)
            seconds = seconds.fill_null(amounts.select(spelled).to_series())
    return pl.select(_seconds(pl.lit(seconds))).to_series()


def _flag(column: pl.Expr) -> pl.Expr:
    text = column.cast(pl.String)
    true = (text == "T") | (text == "true")
    return pl.when(true | (text == "F") | (text == "false")).then(true)


def _worded_flag(text: pl.Series) -> pl.Series:
    words = dict.fromkeys(["t", "true", "yes", "y", "1", "1.0"], True)
    words |= dict.fromkeys(["f", "false", "no", "n", "0", "0.0"], False)
    return text.str.to_lowercase().replace_strict(words, default=None, return_dtype=pl.Boolean)


def _addresses(column: pl.Series) -> pl.Series:
    """One spelling for each address. Only the distinct values that are not plain IPv4 reach Python."""
    column = column.cast(pl.String).cast(pl.Categorical)
    distinct = column.unique().drop_nulls().cast(pl.String)
    others = distinct.filter(~distinct.str.contains(IPV4))
    changes = {text: spelling for text in others if (spelling := _ipv6(text)) != text}
    return column.cast(pl.String).replace(changes).cast(pl.Categorical) if changes else column


def _ipv6(text: str) -> str | None:
    try:
        packed = socket.inet_pton(socket.AF_INET6, text.strip("[]"))
    except (OSError, ValueError):
        return None
    if packed.startswith(bytes(10) + b"\xff\xff"):
        return socket.inet_ntop(socket.AF_INET, packed[12:])
    return socket.inet_ntop(socket.AF_INET6, packed)


def one_of(words: pl.Enum, expected: str, patient: Callable[[pl.Series], pl.Series]) -> ValueType:
    return ValueType(
        expected,
        lambda column: column.cast(pl.String).cast(words, strict=False),
        lambda text: patient(text).cast(words, strict=False),
    )


TEXT = ValueType("text", lambda column: column.cast(pl.String))
COUNT = ValueType("a count", _count, lambda text: _whole(pl.UInt64)(text).cast(pl.Int64), pl.UInt64())
PORT = ValueType(
    "a port from 0 to 65535",
    lambda column: column.cast(pl.UInt16, strict=False),
    _whole(pl.UInt16),
    pl.UInt16(),
)
SECONDS = ValueType("a number of seconds", _seconds, _duration, pl.Float64())
FLAG = ValueType("T or F", _flag, _worded_flag)
NUMBER = ValueType("a number", lambda column: column.cast(pl.Float64, strict=False), decimal)
ADDRESS = ValueType("an IP address", lambda column: column.map_batches(_addresses, pl.Categorical), _addresses)


def _name(column: pl.Expr) -> pl.Expr:
    name = column.cast(pl.String).str.strip_chars()
    return pl.when(name != "").then(name)


NAME = ValueType("a name", _name)
AS_GIVEN = ValueType("anything", lambda column: column)
