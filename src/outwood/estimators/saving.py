"""Fitted estimators as files that hold no code: a JSON outline, and its arrays as Parquet tables.

Only the classes that are listed here can be built from a file. Their names and fields are part of the format, so a
change to either needs a migration.
"""

from copy import deepcopy
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from outwood.detectors import checking, distances, ensemble, hybrids, lessons, lof, neighbours, regions, surprises
from outwood.detectors.forest import FittedForest
from outwood.detectors.selecting import FittedSelecting
from outwood.detectors.spread import Standard
from outwood.detectors.trees import Trees
from outwood.detectors.windows import FittedWindows
from outwood.errors import InputError
from outwood.estimators import encoding, forests, variants
from outwood.estimators.base import OutlierEstimator
from outwood.estimators.fields import Field
from outwood.estimators.hybrids import Foreign, ParallelHybrid, SerialHybrid
from outwood.estimators.lof import LocalOutlierFactor
from outwood.estimators.parameters import seed
from outwood.storage.bundle import Tables, reading_bundle, write_bundle
from outwood.storage.places import PathLike

FORMAT, VERSION = "outwood model", 1
LEVELS = ("offset", "median")
_KINDS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (
        forests.IsolationForest, forests.ExtendedIsolationForest, LocalOutlierFactor, ParallelHybrid, SerialHybrid,
        variants.Ensemble, variants.SCiForest, variants.FairCutForest, variants.LayeredForest, variants.MapGuidedForest,
        variants.RFEIF, variants.TimeSeriesForest, Foreign, encoding.Numbers, encoding.Mixed, Field, Standard,
        surprises.Rarity, surprises.Pairing, surprises.Misfit, surprises.Era, lessons.Lessons,
        FittedForest, Trees, FittedSelecting, FittedWindows, regions.FittedRegions, ensemble.FittedMean,
        distances.FittedSampled, lof.Lof, lof.FittedLof, lof.Survey, neighbours.Tree,
        hybrids.Scale, hybrids.FittedParallel, hybrids.FittedSerial,
    )
}  # fmt: skip


def save(estimator: OutlierEstimator, path: PathLike) -> None:
    tables: Tables = {}
    write_bundle(path, FORMAT, VERSION, {"model": _outline(estimator, tables)}, tables)


def load(path: PathLike) -> Any:
    """Read a model that an estimator's `save` wrote."""
    with reading_bundle(path, FORMAT, VERSION, "fit and save it again") as (note, tables):
        estimator = _built(note["model"], tables)
        # Parts that do not fit together should fail here, with the file's name.
        estimator._strangeness(estimator.reference_[:1])
    return estimator


def _outline(value: Any, tables: Tables) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return seed(deepcopy(value))
    if isinstance(value, pl.DataFrame):
        tables[name := str(len(tables))] = value
        return {"frame": name, "categories": value.select(pl.col(pl.Categorical)).columns}
    if isinstance(value, np.ndarray):
        tables[name := str(len(tables))] = pl.DataFrame({"values": value.ravel()})
        return {"array": name, "shape": value.shape}
    if type(value) is tuple:
        return [_outline(each, tables) for each in value]
    if _KINDS.get(kind := type(value).__name__) is not type(value):
        raise InputError(f"A {kind} cannot be saved without pickle; only Outwood's own detectors can.")
    return {"kind": kind, "parts": {name: _outline(part, tables) for name, part in _parts(value).items()}}


def _parts(value: Any) -> dict[str, Any]:
    if isinstance(value, neighbours.Tree):
        return {"points": value.points, "ranks": value.ranks}
    if isinstance(value, OutlierEstimator):
        fitted = {name: part for name, part in vars(value).items() if name.endswith("_")}
        levels = {f"{name}_": value._level(name) for name in LEVELS if fitted}
        return value.get_params(deep=False) | fitted | levels
    parts = {each.name: getattr(value, each.name) for each in fields(value)} if is_dataclass(value) else value._asdict()
    return {name: part for name, part in parts.items() if name != "slots"}


def _built(outline: Any, tables: Tables) -> Any:
    match outline:
        case [*items]:
            return tuple(_built(each, tables) for each in items)
        case {"frame": name, "categories": categories}:
            return tables[name].cast(dict.fromkeys(categories, pl.Categorical))
        case {"array": name, "shape": shape}:
            return tables[name].to_series().to_numpy(writable=True).reshape(shape)
        case {"kind": kind, "parts": parts}:
            return _instance(_KINDS[kind], {name: _built(part, tables) for name, part in parts.items()})
    return outline


def _instance(kind: Any, parts: dict[str, Any]) -> Any:
    if issubclass(kind, OutlierEstimator):
        fitted = {name: parts.pop(name) for name in list(parts) if name.endswith("_") and not name.startswith("_")}
        if fitted:
            fitted["_levels"] = {name: float(fitted.pop(f"{name}_")) for name in LEVELS}
        vars(estimator := kind(**parts)).update(fitted)
        return estimator
    # A search tree's layout depends on the processor, so it is built again, and puts the places in its own order.
    if kind is neighbours.Tree:
        return neighbours.build(*checking.places(**parts))
    if kind is lof.FittedLof:
        (tree, order), survey = parts["tree"], parts["survey"]
        fitted_lof = lof.FittedLof(parts["settings"], parts["factor"], tree, parts["counts"][order], lof.indexed(tree))
        return replace(fitted_lof, survey=survey and lof.Survey(*(each[order] for each in survey)))
    return checking.sound(kind(**parts))
