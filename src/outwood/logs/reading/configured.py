"""Sources that the user maps in the settings, under `[[sources]]`."""

import re
from dataclasses import replace

import polars as pl

from outwood.errors import InputError
from outwood.logs.events import action, logon
from outwood.logs.events.declared import declared_events
from outwood.logs.events.kind import TIME
from outwood.logs.formats import values
from outwood.logs.formats.batches import FEWEST_TELLING_COLUMNS, LINE, Lines, Quirks
from outwood.logs.formats.values import ValueType
from outwood.logs.mapping import fields as audit
from outwood.logs.mapping.source import Kind, Source
from outwood.logs.sources import access_logs
from outwood.logs.sources.lines import LineSource
from outwood.settings import MappedEvents, MappedField, MappedSource, Settings, several

UNITS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0}
ANY_OTHER = "*"
# A place in a list, and the keys below it, as in `target[0].name`.
IN_A_LIST = re.compile(r"([^\[]+)(\[\d+\](?:\.\w+)*)")
# The fields that take only Outwood's own words.
WORDS = {
    (action.ACTION, "act"): list(action.ACTS),
    (action.ACTION, "gravity"): list(action.GRAVITIES),
    (action.ACTION, "credential"): list(action.CREDENTIALS),
    (logon.LOGON, "reason"): list(logon.REASONS),
}


def sources_from(settings: Settings) -> list[Source]:
    """They are tried before Outwood's own, in the order given."""
    names, sources = [each.name for each in settings.sources], []
    for place, mapped in enumerate(settings.sources):
        try:
            if names.count(mapped.name) > 1:
                raise InputError("shares its name with another")
            source = _source(mapped, place - len(names))
            if not mapped.pattern and len(source.vocabulary(settings).spellings) < FEWEST_TELLING_COLUMNS:
                raise InputError(f"names under {FEWEST_TELLING_COLUMNS} columns, which is too few to find a header by")
        except InputError as error:
            raise InputError(f"The source {mapped.name!r} in the settings {error}.") from None
        sources.append(source)
    return sources


def _source(mapped: MappedSource, order: int) -> Source:
    if not (mapped.telltales or mapped.pattern):
        raise InputError("has no telltales; list the columns that tell its files from others, or give a pattern")
    lines = Lines(tuple(several(mapped.pattern)))
    if mapped.access_log:
        _require_groups(lines, ["client", "method", "url"])
        return replace(access_logs.with_pattern(mapped.name, lines, mapped.cannot_show), order=order)
    if not mapped.events:
        raise InputError("has no events; add a [[sources.events]] table")
    types: dict[str, ValueType] = {}
    kinds = [_kind(each, types) for each in mapped.events]
    if mapped.pattern:
        _require_groups(lines, [name for kind in kinds for name in kind.columns])
        return LineSource(
            mapped.name, (), kinds, mapped.cannot_show, types, local_times=mapped.local_times, order=order,
            quirks=Quirks(lines=lines),
        )  # fmt: skip
    return Source(
        mapped.name, [mapped.telltales], kinds, mapped.cannot_show, types, local_times=mapped.local_times, order=order
    )


def _require_groups(lines: Lines, wanted: list[str]) -> None:
    groups = {"stamp", "host"}
    for pattern in lines.patterns:
        try:
            named = pl.Series([""]).str.extract_groups(pattern).struct.fields
        except pl.exceptions.PolarsError as error:
            fault = re.findall(r"error: (.*)", str(error)) or str(error).splitlines()
            raise InputError(f"has a pattern that cannot be used: {fault[-1]}") from None
        if LINE in named or pl.Series([""]).str.contains(pattern).item():
            raise InputError(f"has a pattern that fits an empty line, or has a group named {LINE}")
        groups.update(named)
    if missing := [name for name in wanted if name not in groups]:
        raise InputError(f"has no pattern with a group named {missing[0]!r}, as in (?P<{missing[0]}>\\S+)")


def _kind(mapped: MappedEvents, types: dict[str, ValueType]) -> Kind:
    if not (events := declared_events().get(mapped.kind)):
        raise InputError(f"has the kind {mapped.kind!r}; expected one of {', '.join(sorted(declared_events()))}")
    if unknown := [name for name in mapped.fields if name not in events.fields]:
        raise InputError(
            f"maps {unknown[0]!r}, which is no field of {events.name}; those are {', '.join(events.fields)}"
        )
    if missing := [name for name in events.needed if name not in mapped.fields]:
        raise InputError(f"does not map {' or '.join(missing)}, which every {events.name} needs")
    fields = {}
    for name, entry in mapped.fields.items():
        given = MappedField(column=entry) if isinstance(entry, str) else entry
        fields[name] = _field(name, given, events.fields[name], types)
        if events in (logon.LOGON, action.ACTION):
            fields[name] = _as_audited(name, fields[name], given, WORDS.get((events, name)))
    tests = [
        _word(_column(column)).is_in([str(each).lower() for each in several(words)])
        for column, words in mapped.when.items()
    ]
    return Kind(events.name, events, fields, pl.all_horizontal(True, *tests))


def _as_audited(name: str, field: str | pl.Expr, given: MappedField, words: list[str] | None) -> str | pl.Expr:
    """Spelled as Outwood's own audit sources spell it."""
    value = pl.col(field) if isinstance(field, str) else field
    if words:
        if unknown := [word for word in _stated(given) if word not in words]:
            raise InputError(f"gives {name} the value {unknown[0]!r}; expected one of {', '.join(words)}")
        other = pl.when(value.is_not_null()).then(pl.lit(logon.OTHER)) if logon.OTHER in words else None
        return pl.when(_word(value).is_in(words)).then(_word(value)).otherwise(other)
    if name == "why":
        # Reasons are shown under pseudonyms too, so none may come from the log.
        return pl.when(value.is_in(_stated(given))).then(value)
    if name == "target":
        return audit.account_if_mail(value)
    return audit.client(value) if name == "client" else field


def _stated(given: MappedField) -> list[str]:
    return [str(each) for each in (given.value, *given.values.values()) if each is not None]


def _column(name: str) -> pl.Expr:
    inside = IN_A_LIST.fullmatch(name)
    return pl.col(inside[1]).str.json_path_match(f"${inside[2]}") if inside else pl.col(name)


def _word(column: pl.Expr) -> pl.Expr:
    return column.cast(pl.String).str.to_lowercase()


def _field(name: str, given: MappedField, kind: ValueType, types: dict[str, ValueType]) -> str | pl.Expr:
    """Adds to `types` the columns that must be read before they are mapped."""
    stated = _stated(given)
    for word, read in zip(stated, kind.patient(pl.Series(stated, dtype=pl.String)), strict=True):
        if read is None:
            raise InputError(f"gives {name} the value {word!r}, which is not {kind.expected}")
    if sum([given.value is not None, bool(given.values), bool(given.unit)]) > 1 or (given.column is None) == (
        given.value is None
    ):
        raise InputError(f"must give {name} either a value, or a column with at most one of values and unit")
    if given.column is None:
        return pl.lit(str(given.value))
    column = _column(given.column)
    if given.values:
        meanings = {word.lower(): str(meaning) for word, meaning in given.values.items()}
        other = pl.when(column.is_not_null()).then(pl.lit(meanings[ANY_OTHER])) if ANY_OTHER in meanings else column
        return _word(column).replace_strict(meanings, default=other, return_dtype=pl.String)
    if given.unit:
        if kind not in (TIME, values.SECONDS):
            raise InputError(f"gives {name} a unit, which only a time or a duration takes")
        if given.unit not in UNITS:
            raise InputError(f"gives {name} the unit {given.unit!r}; expected one of {', '.join(UNITS)}")
        types[given.column] = values.NUMBER
        return column * UNITS[given.unit]
    if IN_A_LIST.fullmatch(given.column):
        return column
    if kind is TIME:
        types[given.column] = TIME
    return given.column
