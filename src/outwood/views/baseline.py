"""What `learn` saves: what is normal on a network, or in an office.

A model is kept as the named values that it is fitted on, not as its trees. Fitting them again takes
a moment and gives the same model, and the file stays valid when features or kernels change.
"""

from dataclasses import dataclass
from typing import Any

import polars as pl

from outwood.detectors.spec import parse_spec
from outwood.errors import InputError
from outwood.views.people.acts import ACTS
from outwood.views.feature import View
from outwood.views.traffic.features import CONVERSATIONS, REMEMBERED_VIEWS, VIEWS
from outwood.views.history import REMEMBERED, remembered
from outwood.entities.networks import Inside
from outwood.sources.cert import DIRECTORY
from outwood.settings import is_network
from outwood.storage.bundle import Tables, reading_bundle, write_bundle
from outwood.storage.places import PathLike

FORMAT, VERSION = "Outwood baseline", 1
SAMPLE, PAST = "sample-", "past-"
_PERSON_DAY: dict[Any, Any] = {"user": pl.Categorical, "day": pl.Date}


@dataclass(frozen=True, eq=False)
class Normal:
    samples: dict[str, pl.DataFrame]
    past: dict[str, pl.DataFrame]
    """By view: each behaviour's key, its largest day, and how many days were like that."""
    inside: Inside

    def sample(self, view: View) -> pl.DataFrame:
        return self.samples.get(view.name, pl.DataFrame(schema={"weight": pl.Float64}))


@dataclass(frozen=True, eq=False)
class Habits:
    counts: pl.DataFrame
    machine_use: pl.DataFrame
    directory: pl.DataFrame
    mail_domains: tuple[str, ...]


@dataclass(frozen=True)
class Baseline:
    normal: Normal | Habits
    detector: str

    def save(self, path: PathLike) -> None:
        normal = self.normal
        if isinstance(normal, Normal):
            note = {"logs": "zeek", "networks": normal.inside.networks, "assumed": normal.inside.assumed}
            tables = {SAMPLE + view: sample for view, sample in normal.samples.items()}
            tables |= {PAST + view: past for view, past in normal.past.items()}
            tables["inside"] = normal.inside.flagged.to_frame("address")
        else:
            note = {"logs": "activity", "mail_domains": normal.mail_domains}
            tables = {"counts": normal.counts, "machine_use": normal.machine_use, "directory": normal.directory}
        write_bundle(path, FORMAT, VERSION, {"detector": self.detector, **note}, tables)


def load_baseline(path: PathLike) -> Baseline:
    """What `learn` could not have written is refused here, since later it would fail obscurely or mislead."""
    with reading_bundle(path, FORMAT, VERSION, "make one with outwood learn") as (note, tables):
        _require(note["logs"] in ("zeek", "activity"))
        normal = _normal(note, tables) if note["logs"] == "zeek" else _habits(note, tables)
        return Baseline(normal, _detector(note["detector"]))


def _detector(spec: str) -> str:
    try:
        parse_spec(spec)
    except InputError:
        raise ValueError from None
    return spec


def _normal(note: dict[str, Any], tables: Tables) -> Normal:
    samples = {view.name: _sample(view, tables[SAMPLE + view.name]) for view in VIEWS if SAMPLE + view.name in tables}
    past = {view.name: remembered(view, tables[PAST + view.name]) for view in REMEMBERED_VIEWS}
    for table in past.values():
        _require_amounts(table.select(*REMEMBERED))
    networks, assumed = _words(note["networks"]), _words(note["assumed"])
    flagged = tables["inside"]["address"]
    _require(CONVERSATIONS.name in samples and flagged.dtype == pl.String and all(map(is_network, networks + assumed)))
    return Normal(samples, past, Inside(networks, flagged, assumed))


def _sample(view: View, table: pl.DataFrame) -> pl.DataFrame:
    _require(any(feature.name in table for feature in view.features))
    _require_amounts(table.select("weight"))
    # A feature has no value where it does not apply.
    _require_amounts(table.fill_null(0))
    return table.cast(pl.Float64)


def _habits(note: dict[str, Any], tables: Tables) -> Habits:
    amounts = ["events", "first", "last", *(act.name for act in ACTS if act.name in tables["counts"])]
    counts = tables["counts"].select(*_PERSON_DAY, *amounts)
    machine_use = tables["machine_use"].select(*_PERSON_DAY, "pc")
    _require_amounts(counts.select(amounts).drop("first", "last"))
    _require(all(counts.schema[name] == pl.Int64 for name in amounts) and not any(counts.null_count().row(0)))
    _require(counts["day"].dtype == machine_use["day"].dtype == pl.Date)
    _require(counts.height > 0 and not counts.select(*_PERSON_DAY).is_duplicated().any())
    return Habits(
        counts.cast(_PERSON_DAY),
        machine_use.cast(_PERSON_DAY | {"pc": pl.Categorical}),
        tables["directory"].select(DIRECTORY.names()).cast(DIRECTORY),
        _words(note["mail_domains"]),
    )


def _words(listed: Any) -> tuple[str, ...]:
    _require(isinstance(listed, list) and all(isinstance(each, str) for each in listed))
    return tuple(listed)


def _require_amounts(table: pl.DataFrame) -> None:
    for column in table:
        _require(column.dtype.is_numeric() and (column.is_finite() & (column >= 0)).fill_null(False).all())


def _require(sound: bool) -> None:
    if not sound:
        raise ValueError
