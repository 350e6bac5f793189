"""Fits a detector on a bounded sample of a view's behaviours, and tells how rare each is on this network."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl

from outwood.analysis.behaviours.feature import Feature
from outwood.analysis.behaviours.view import BaseView
from outwood.common.hashing import hash_numbers, hash_rows
from outwood.outliers.algorithms.attribution import attribute
from outwood.outliers.algorithms.base import Fitted
from outwood.outliers.algorithms.forests.isolation import Forest
from outwood.outliers.algorithms.spec import Spec

# Behaviours of any sort tell what is typical. Those that show something tell which signs are commonplace here.
ANY_ROWS, TELLING_ROWS = 2048, 8192
# A shard offers this many times as many, since thinning takes some away.
SPARE = 4
# Neither a bot with thousands of like behaviours nor an outbreak must make itself the norm. So behaviours of one
# host, or with one peer, count once if they are alike to within a step.
MOST_OF_ONE, SHAPE_STEPS = 12, 2
# Every fit includes this many ordinary behaviours. Without them, the only host in a capture would be typical of it.
ORDINARY_ROWS = 64
# One that has each sign in full is as rare as can be.
FARTHEST = 1.5
# Grades are mostly zero, so trees need a large sample to meet the behaviours that have any.
TREES, ROWS_A_TREE = 128, 1024
# A forest isolates anything in a small log, however little it shows. So where the detector gives the points, the fit
# also holds this many made-up behaviours. Each has a trait, or some of a sign, with these chances.
MADE_UP_ROWS, TRAIT_CHANCE, SIGN_CHANCE = 512, 0.2, 0.05


@dataclass(frozen=True)
class Model:
    view: BaseView
    weights: Mapping[Feature, float]
    """The features that the detector sees, and how much each counts."""
    typical: dict[str, float]
    fitting: Callable[[], Fitted]
    signs: Sequence[Feature] = ()
    """Where the detector gives the points, the features that are no mere traits."""

    @cached_property
    def detector(self) -> Fitted:
        """Many views have nothing to score."""
        return self.fitting()

    def matrix(self, behaviours: pl.DataFrame) -> np.ndarray:
        return _matrix(self.weights, behaviours)

    @cached_property
    def _ends(self) -> np.ndarray:
        return self.detector.score(np.outer([0, FARTHEST], list(self.weights.values())).astype(np.float32))

    def rarity(self, behaviours: pl.DataFrame) -> np.ndarray:
        """0 for a behaviour with no sign and 1 for one far beyond all that were seen, with any detector."""
        if behaviours.is_empty():
            return np.zeros(0)
        least, most = self._ends
        return ((self.detector.score(self.matrix(behaviours)) - least) / max(most - least, 1e-9)).clip(0, 1)

    @cached_property
    def _one_sign(self) -> float:
        alone = np.diag(list(self.weights.values()))[[each in self.signs for each in self.weights]]
        return float(np.median(self.detector.score(alone.astype(np.float32))))

    def isolation(self, behaviours: pl.DataFrame) -> np.ndarray:
        """0 for a behaviour that shows nothing, and 1 for one as isolated as a sign in full is, with any detector."""
        if behaviours.is_empty():
            return np.zeros(0)
        least, scores = self._ends[0], self.detector.score(self.matrix(behaviours))
        return ((scores - least) / max(self._one_sign - least, 1e-9)).clip(0, FARTHEST)

    def credits(self, matrix: np.ndarray) -> np.ndarray:
        """How much each feature raised each behaviour's score above that of one with no sign."""
        return attribute(self.detector.score, matrix, np.zeros_like(matrix))


def offered_sample(view: BaseView, behaviours: pl.DataFrame, telling: pl.Series) -> pl.DataFrame:
    """Chosen by a hash of the key, so that a sample of samples is a sample of the whole."""
    entity, peer = (hash_rows(behaviours.select(name)) for name in (view.key[0], view.key[:2][-1]))
    marks = behaviours.select(row=pl.int_range(pl.len()), entity=entity, peer=peer)
    marks = marks.insert_column(
        1, hash_rows(marks.drop("row").with_columns(behaviours.select(view.key[2:]))).alias("chance")
    )
    grades = _matrix(dict.fromkeys(view.features, SHAPE_STEPS), behaviours.filter(telling))
    shape = hash_numbers(grades.round().astype(np.int32).T, len(grades))
    general = marks.with_columns(telling=False, shape=pl.lit(0, pl.UInt64))
    chosen = thinned(pl.concat([general, marks.filter(telling).with_columns(telling=True, shape=shape)]))
    return behaviours.select(feature.name for feature in view.features)[chosen["row"]].hstack(chosen.drop("row"))


def thinned(offers: pl.DataFrame) -> pl.DataFrame:
    """Only such steps as give the same result whether they are taken in each shard first, or only at the end."""
    telling = offers.filter("telling").sort("chance").unique(["entity", "shape"], keep="first", maintain_order=True)
    general = offers.filter(~pl.col("telling")).bottom_k(ANY_ROWS, by="chance").sort("chance")
    return pl.concat([general, telling.head(SPARE * TELLING_ROWS)])


def merged_sample(offers: pl.DataFrame) -> pl.DataFrame:
    offers = thinned(offers)
    telling = offers.filter("telling").unique(["peer", "shape"], keep="first", maintain_order=True)
    telling = telling.filter(pl.int_range(pl.len()).over("entity") < MOST_OF_ONE)
    return pl.concat([offers.filter(~pl.col("telling")), telling.head(TELLING_ROWS)])


def fit(
    view: BaseView, weights: Mapping[Feature, float], sample: pl.DataFrame, spec: Spec, seed: int,
    signs: Sequence[Feature] = (),
) -> Model:  # fmt: skip
    # A baseline from an earlier release may lack a feature. There it was never out of the ordinary.
    sample = sample.with_columns(
        pl.lit(each.usual, pl.Float32).alias(each.name) for each in view.features if each.name not in sample
    )
    general = telling = sample
    if "telling" in sample:
        general, telling = (sample.filter(pl.col("telling").cast(pl.Boolean) == side) for side in (False, True))
    names, usual = zip(*((each.name, each.usual) for each in view.features), strict=True)
    values = np.vstack([general.select(names).to_numpy(), np.tile(usual, (ORDINARY_ROWS, 1))])
    typical = dict(zip(names, np.nanmedian(values, axis=0).tolist(), strict=True))
    rows = np.vstack([_matrix(weights, telling), np.zeros((ORDINARY_ROWS, len(weights)), np.float32)])
    rows = np.vstack([rows, _made_up(weights, signs)]) if signs else rows
    # Grades already have one scale, and on it a rare feature's small wobble stays small. A forest that gives the
    # points has to be steadier from one seed to another.
    forest = Forest(TREES * (4 if signs else 1), ROWS_A_TREE, scale=False, seed=seed)
    return Model(view, weights, typical, partial(spec.fit_bounded, forest, rows), signs)


def _made_up(weights: Mapping[Feature, float], signs: Sequence[Feature]) -> np.ndarray:
    is_sign = np.array([each in signs for each in weights])
    chances, sizes = np.random.default_rng(0).random((2, MADE_UP_ROWS, len(weights)))
    grades = np.where(is_sign, (chances < SIGN_CHANCE) * sizes**2, chances < TRAIT_CHANCE)
    return (grades * list(weights.values())).astype(np.float32)


def _matrix(weights: Mapping[Feature, float], behaviours: pl.DataFrame) -> np.ndarray:
    return np.array([feature.grades(behaviours) * weight for feature, weight in weights.items()]).T
