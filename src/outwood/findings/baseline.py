"""What `learn` saves: what is normal on a network, or in an office.

A model is kept as the named values that it is fitted on, not as its trees. Fitting them again takes
a moment and gives the same model, and the file stays valid when features or kernels change.
"""

from dataclasses import dataclass
from typing import Any

import polars as pl

from outwood.features.acts import ACTS
from outwood.features.feature import View
from outwood.features.network import REMEMBERED_VIEWS
from outwood.features.past import remembered
from outwood.features.places import Inside
from outwood.readers.activity import DIRECTORY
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
    with reading_bundle(path, FORMAT, VERSION, "make one with outwood learn") as (note, tables):
        if note["logs"] == "activity":
            return Baseline(_habits(tables, tuple(note["mail_domains"])), str(note["detector"]))
        samples = {
            name.removeprefix(SAMPLE): table.cast(pl.Float64)
            for name, table in tables.items()
            if name.startswith(SAMPLE)
        }
        inside = Inside(tuple(note["networks"]), tables["inside"]["address"], tuple(note["assumed"]))
        past = {view.name: remembered(view, tables[PAST + view.name]) for view in REMEMBERED_VIEWS}
        return Baseline(Normal(samples, past, inside), str(note["detector"]))


def _habits(tables: Tables, mail_domains: tuple[str, ...]) -> Habits:
    acts = [act.name for act in ACTS if act.name in tables["counts"]]
    counts = tables["counts"].select(*_PERSON_DAY, "events", "first", "last", *acts).cast(_PERSON_DAY)
    machine_use = tables["machine_use"].cast(_PERSON_DAY | {"pc": pl.Categorical})
    return Habits(counts, machine_use, tables["directory"].select(DIRECTORY.names()).cast(DIRECTORY), mail_domains)
