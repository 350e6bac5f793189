"""Declares a source: the columns that give its files away, and the column or expression behind each field."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from outwood.common.units import MICROSECONDS
from outwood.errors import InputError
from outwood.logs.events.kind import TIME, Events
from outwood.logs.formats.batches import LINE, Batch, Quirks, Vocabulary, plain
from outwood.logs.formats.embedded import records_in, with_fields_of
from outwood.logs.formats.files import LogFile
from outwood.logs.formats.tally import Tally
from outwood.logs.formats.times import Clock
from outwood.logs.formats.values import TEXT, ValueType, text_of, trimmed, typed, with_trimmed
from outwood.settings import Settings

if TYPE_CHECKING:
    from outwood.logs.mapping.recognising import Recogniser

Fields = dict[str, str | pl.Expr]
OTHER = "other"
MOST_RECALLED = 50_000
# A log may have a column of its own under the name that line numbers have here.
OWN_LINE = {LINE: f":{LINE}"}


class Rows(NamedTuple):
    log: str
    """What the summary counts them as."""
    events: Events | None
    """None for rows that Outwood has no use for."""
    rows: pl.DataFrame
    """With `line`, and unchecked values under the names of the events' fields."""
    still_open: bool = False
    """Each stands only until a later record of the same connection comes."""
    unused: str = ""
    """With no `events`: what the summary says of a file that has only such rows."""
    finish: Callable[[pl.DataFrame], pl.DataFrame] = lambda rows: rows
    counted: bool = False
    """They were given before, as another kind of event."""
    inner: "Source | None" = None
    """The source that read them, if they lay inside another's rows."""
    types: Mapping[str, ValueType] = {}


@dataclass(frozen=True)
class Reading:
    """One file, as it is being read."""

    file: LogFile
    settings: Settings
    tally: Tally
    clock: Clock
    recogniser: "Recogniser"
    """Holds every source and its vocabulary, for a source whose rows wrap another's text."""
    hunted: Sequence[LogFile] = ()
    """All the files of the hunt. A watch has no such list."""
    watched: Sequence[LogFile] = ()
    earlier: dict[str, pl.DataFrame] = field(default_factory=dict)

    def with_earlier(self, name: str, facts: pl.DataFrame, key: Sequence[str]) -> pl.DataFrame:
        """One row for each key, from this batch or those before it, since a record may refer to an earlier one."""
        known = pl.concat([self.earlier.get(name, facts.clear()), facts]).unique(key, keep="last", maintain_order=True)
        self.earlier[name] = known.tail(MOST_RECALLED)
        return known

    def without(self, source: "Source") -> "Reading":
        """For rows that this source hands on, and must not get back."""
        return replace(self, recogniser=self.recogniser.without(source))


@dataclass(frozen=True)
class Kind:
    """Some of a log's rows, as one kind of event."""

    log: str
    """What the summary counts them as."""
    events: Events
    fields: Mapping[str, str | pl.Expr] = field(default_factory=dict)
    """A column or an expression for each. A field is left out of a file that has none of the columns behind it."""
    when: pl.Expr = field(default_factory=lambda: pl.lit(True))
    """It sees text. A row goes to the first kind that it meets, and is only counted if it meets none."""
    finish: Callable[[pl.DataFrame], pl.DataFrame] = lambda rows: rows
    """Runs once the fields are checked and typed."""
    types: Mapping[str, ValueType] = field(default_factory=dict)
    """For fields that hold more here than in other logs, such as a server's name in place of its address."""

    @cached_property
    def behind(self) -> dict[str, list[str]]:
        return {name: _columns(given) for name, given in self.fields.items()}

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for each in (_columns(self.when), *self.behind.values()) for name in each))


def _columns(given: str | pl.Expr) -> list[str]:
    return [given] if isinstance(given, str) else list(dict.fromkeys(given.meta.root_names()))


def _key(column: str) -> str:
    return OWN_LINE.get(column, column)


@dataclass(frozen=True, eq=False)
class Source:
    """One tool's form of log. Most need only the first three fields. One that is more than a mapping has a subclass."""

    name: str
    telltales: Sequence[Sequence[str]] = ()
    """A file is this source's if it has all the columns of one of these."""
    kinds: Sequence[Kind] = ()
    cannot_show: str = ""
    """A sentence for the summary."""
    types: Mapping[str, ValueType] = field(default_factory=dict)
    """Expressions see these columns typed, and others as text. A `TIME`, such as the column of `ts`, is in seconds."""
    spellings: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Other names that a column goes by."""
    local_times: bool = False
    """Times with no offset are in the `timezone` setting, not in UTC."""
    quirks: Quirks = field(default_factory=Quirks)
    record_column: str = ""
    """One in which some exports hold the whole record, as JSON text."""
    prepare: Callable[[pl.DataFrame, Reading], pl.DataFrame] = lambda rows, reading: rows
    """Runs before the kinds do, to add or mend columns."""
    also_reads: Sequence[str] = ()
    """Columns that no kind names."""
    columns: Vocabulary | None = None
    """If given, exactly these are read."""
    unless: Sequence[str] = ()
    """A file with one of these columns is another source's."""
    keywords: Sequence[Sequence[str]] = ()
    """Only a file whose start has all the words of one of these is looked at closely. By default, the telltales'."""
    named: str = ""
    """If given, a file is this source's when its name has this pattern, whatever it holds."""
    order: int = 20
    """Sources are tried from the lowest. Those with a higher one fit more loosely."""
    logs: Sequence[str] = ()
    """A file that is named for one of these, and cannot be read, is a damaged log rather than an unrelated file."""
    unused: str = ""
    """If its files are of no use, what the summary calls them."""
    in_name: Callable[[LogFile], Hashable] | None = lambda file: None
    """All that it reads from a file's name. Small files that agree in it are read as one, unless this is None."""
    document_start: bytes = b""
    """So are small documents that begin with this pattern, whatever their keys. Their records must have ids."""
    time_column: str = ""
    """By default, that of the first kind's `ts`."""
    called: Mapping[str, str] = field(default_factory=dict)
    """What messages call a field, where the kinds do not say."""

    def __eq__(self, other: object) -> bool:
        """A copy that was sent to another process is the same source."""
        return isinstance(other, Source) and (self.name, self.order) == (other.name, other.order)

    def __hash__(self) -> int:
        return hash(self.name)

    def vocabulary(self, settings: Settings) -> Vocabulary:
        return self.columns or self._mapped_columns

    def fits(self, columns: set[str], file: LogFile) -> bool:
        """Given the columns of its vocabulary that a file's start shows."""
        return columns.isdisjoint(self.unless) and any(columns >= set(map(_key, each)) for each in self.telltales)

    def passed_over(self, file: LogFile, vocabulary: Vocabulary) -> str | None:
        """Why a file need not be read at all."""
        return self.unused or None

    def split(self, batch: Batch, reading: Reading) -> Iterator[Rows]:
        if self.record_column in batch.rows:
            batch = records_in(batch.rows, self.record_column, self._mapped_columns)
            reading.tally.reject(batch.malformed, batch.fault)
        rows = self.prepare(with_fields_of(batch.rows, self._mapped_columns), reading)
        yield from self.by_kind(self.kinds, rows, reading, batch.header is not None)

    def by_kind(
        self, kinds: Sequence[Kind], rest: pl.DataFrame, reading: Reading, has_header: bool = False
    ) -> Iterator[Rows]:
        for kind in kinds:
            if rest.is_empty():
                return
            text = {name: trimmed(text_of(rest, _key(name))) for name in _columns(kind.when)}
            meets = pl.DataFrame({LINE: rest[LINE]} | text).with_columns(kind.when.fill_null(False).alias(LINE))[LINE]
            if meets.any():
                rows = self._fields(kind, rest.filter(meets), reading, has_header)
                yield Rows(kind.log, kind.events, rows, finish=kind.finish, types=kind.types)
                rest = rest.filter(~meets)
        if len(rest):
            yield Rows(OTHER, None, rest, unused=f"{self.name} records of kinds that are not used")

    @cached_property
    def words(self) -> Sequence[Sequence[str]]:
        return self.keywords or [[word for name in each for word in plain(name).split("_")] for each in self.telltales]

    @cached_property
    def time(self) -> str:
        """The column that has each row's time."""
        return self.time_column or _key(next((name for k in self.kinds[:1] for name in k.behind.get("ts", ())), "ts"))

    @cached_property
    def spelled(self) -> dict[str, str]:
        """For messages: the column of each field that has the same one in every kind."""
        given = {(name, *columns) for kind in self.kinds for name, columns in kind.behind.items()}
        names = [each[0] for each in given]
        return {name: own[0] for name, *own in given if len(own) == names.count(name) == 1} | dict(self.called)

    @cached_property
    def _mapped_columns(self) -> Vocabulary:
        others = (self.unless, self.also_reads, self.quirks.objects, filter(None, [self.record_column]))
        names = [name for each in (*self.telltales, *others, *(kind.columns for kind in self.kinds)) for name in each]
        return Vocabulary({_key(name): (name, *self.spellings.get(name, ())) for name in names}, quirks=self.quirks)

    def _fields(self, kind: Kind, rows: pl.DataFrame, reading: Reading, has_header: bool) -> pl.DataFrame:
        held = {name: own for name, own in kind.behind.items() if not own or any(_key(each) in rows for each in own)}
        if has_header and (missing := [name for name in kind.events.needed if name not in held]):
            column = kind.behind.get(missing[0], missing)[0]
            raise InputError(
                f"{reading.tally.name} is a log of {self.name}'s with no {column} column, which is needed."
            )
        fields, stated = {name: kind.fields[name] for name in held}, self._types(kind, reading)
        types = {_key(name): stated.get(name, TEXT) for name in sorted({c for own in held.values() for c in own})}
        if not types:
            return rows.select(LINE)
        needed = [
            _key(own[0]) for name in kind.events.needed if len(own := held.get(name, [])) == 1 and own[0] in stated
        ]
        renamed = {OWN_LINE[LINE]: LINE}
        checked = typed(rows, types, needed, reading.tally, has_header, renamed)
        in_expressions = {column for name in held if not isinstance(fields[name], str) for column in held[name]}
        table = with_trimmed(checked.drop(LINE).rename(renamed, strict=False), *in_expressions - stated.keys())
        return table.lazy().with_columns(**fields).select(list(fields)).collect().with_columns(checked[LINE])

    def _types(self, kind: Kind, reading: Reading) -> dict[str, ValueType]:
        clock, local = reading.clock, self.local_times or kind.events.local_time
        clock.zone = "UTC"
        seconds = ValueType(
            TIME.expected,
            lambda column: clock.value_type.quick(column) / MICROSECONDS,
            lambda text: clock.read_as_utc(text, local) / MICROSECONDS,
        )
        types = ({time: TIME} if isinstance(time := kind.fields.get("ts"), str) else {}) | dict(self.types)
        return {name: seconds if each.expected == TIME.expected else each for name, each in types.items()}
