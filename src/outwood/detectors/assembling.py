"""Builds the detectors that a SPEC can name. They import numba, which a hunt with a plain forest does without."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from outwood.detectors.base import Detector
from outwood.detectors.distances import Knn, Sampled
from outwood.detectors.ensemble import Ensemble
from outwood.detectors.forest import Forest, fair_cut, sciforest
from outwood.detectors.hybrids import Parallel, Serial
from outwood.detectors.lof import Lof
from outwood.detectors.regions import Layered, MapGuided
from outwood.detectors.selecting import Selecting


def assembled(name: str, settings: Mapping[str, Any], forest: Forest, width: int) -> Detector:
    neighbors, seed, threads = settings.get("neighbors"), forest.seed, forest.threads
    singles: dict[str, Detector] = {
        "iforest": replace(forest, level="classic"),
        "eif": forest,
        "lof": Lof(neighbors or Lof.neighbors, forest.scale, threads=threads),
        "knn": Knn(neighbors or Knn.neighbors, forest.scale, seed=seed, threads=threads),
        "sampled": Sampled(scale=forest.scale, seed=seed, threads=threads),
        "sciforest": sciforest(forest, width),
        "faircut": fair_cut(forest, width),
        "layered": Layered(forest),
        "map": MapGuided(forest),
        "rfeif": Selecting(forest),
        "ensemble": Ensemble(forest),
    }
    pair = singles[settings.get("first", "eif")], singles[settings.get("second", "lof")]
    hybrids: dict[str, Detector] = {
        "parallel": Parallel(*pair),
        "serial": Serial(*pair, settings.get("candidates", Serial.candidates)),
    }
    return singles[name] if name in singles else hybrids[name]
