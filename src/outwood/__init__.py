"""Outwood finds intruders and insiders in unlabelled logs.

Names load on first use, so that `outwood --help` does not wait for polars or numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from outwood.engines.hunting import hunt, learn
    from outwood.engines.result import Hunt
    from outwood.errors import InputError
    from outwood.findings.record import Finding, Severity, Summary
    from outwood.outliers.estimators.connection_binner import ConnectionBinner
    from outwood.outliers.estimators.forests import (
        RFEIF,
        Ensemble,
        ExtendedIsolationForest,
        FairCutForest,
        IsolationForest,
        LayeredForest,
        MapGuidedForest,
        SCiForest,
        TimeSeriesForest,
    )
    from outwood.outliers.estimators.hybrids import ParallelHybrid, SerialHybrid
    from outwood.outliers.estimators.loading import load
    from outwood.outliers.estimators.lof import LocalOutlierFactor
    from outwood.review.query.tables import events
    from outwood.settings import Settings

__all__ = [
    "RFEIF",
    "ConnectionBinner",
    "Ensemble",
    "ExtendedIsolationForest",
    "FairCutForest",
    "Finding",
    "Hunt",
    "InputError",
    "IsolationForest",
    "LayeredForest",
    "LocalOutlierFactor",
    "MapGuidedForest",
    "ParallelHybrid",
    "SCiForest",
    "SerialHybrid",
    "Settings",
    "Severity",
    "Summary",
    "TimeSeriesForest",
    "events",
    "hunt",
    "learn",
    "load",
]

_HOMES = {
    "engines.result": ("Hunt",),
    "engines.hunting": ("hunt", "learn"),
    "errors": ("InputError",),
    "outliers.estimators.connection_binner": ("ConnectionBinner",),
    "outliers.estimators.hybrids": ("ParallelHybrid", "SerialHybrid"),
    "outliers.estimators.lof": ("LocalOutlierFactor",),
    "outliers.estimators.loading": ("load",),
    "outliers.estimators.forests": (
        "IsolationForest",
        "ExtendedIsolationForest",
        "RFEIF",
        "Ensemble",
        "FairCutForest",
        "LayeredForest",
        "MapGuidedForest",
        "SCiForest",
        "TimeSeriesForest",
    ),
    "findings.record": ("Finding", "Severity", "Summary"),
    "review.query.tables": ("events",),
    "settings": ("Settings",),
}


def __getattr__(name: str) -> Any:
    if name == "extend":
        return import_module("outwood.extend")
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"outwood.{module}"), name)
    raise AttributeError(f"module 'outwood' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
