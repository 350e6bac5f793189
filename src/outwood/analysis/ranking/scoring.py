"""Scores every behaviour, and only then names it."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import polars as pl

from outwood.analysis.behaviours.feature import Feature
from outwood.analysis.behaviours.model import Model
from outwood.analysis.behaviours.view import BaseView
from outwood.analysis.detections.detection import Detection
from outwood.analysis.detections.evidence import DETECTORS_POINTS, GRAVE, Evidence, level_of, score_of
from outwood.common.large_tables import is_large, lean, slices

# A behaviour that is commonplace on this network keeps the first share of its points, and one like no other the second.
COMMONPLACE, UNIQUE = 0.55, 1.15
# With fewer points than this, a behaviour is no sign even among others.
WEAK = 2.0
# And with fewer than this, it shows the detector nothing.
FAINT = 0.75
# The first trait moves a forest's score most and says least, so points go by this power of it.
STEEPNESS = 1.5


def of_view(view: BaseView, detections: Sequence[Detection]) -> dict[int, Detection]:
    """By their places."""
    return {place: each for place, each in enumerate(detections) if each.view == view}


def weights(view: BaseView, detections: Sequence[Detection]) -> dict[Feature, float]:
    """What the detector sees: all but doubts, each by the square root of its points, so that none drowns the rest."""
    evidence = [each.weighed for each in of_view(view, detections).values()]
    parts = [part for each in evidence for part in (each.signs, each.traits, each.support)]
    most = {each: max(part.get(each, 0) for part in parts) for each in view.features}
    return {each: points**0.5 for each, points in most.items() if points}


def signs_among_traits(view: BaseView, detections: Sequence[Detection]) -> list[Feature]:
    evidence = dict.fromkeys(each.weighed for each in of_view(view, detections).values())
    return [sign for each in evidence if each.traits for sign in each.signs]


def most_points(view: BaseView, detections: Sequence[Detection]) -> Callable[[pl.DataFrame], np.ndarray]:
    """Before the detector has had its say."""
    evidence = list(dict.fromkeys(each.weighed for each in of_view(view, detections).values()))
    return lambda behaviours: np.max([each.points(behaviours) for each in evidence], axis=0)


def detector_share(model: Model, behaviours: pl.DataFrame) -> np.ndarray:
    return COMMONPLACE + (UNIQUE - COMMONPLACE) * model.rarity(behaviours)


def _points(evidence: Evidence, model: Model, behaviours: pl.DataFrame, share: Callable[[], np.ndarray]) -> np.ndarray:
    if not evidence.traits:
        return evidence.points(behaviours) * share()
    isolated = GRAVE * model.isolation(behaviours) ** STEEPNESS
    signs = sum(each.grades(behaviours) * points for each, points in evidence.signs.items())
    left = np.prod([*evidence.shares_left(behaviours).values()], axis=0)
    return np.asarray(UNIQUE * left * (DETECTORS_POINTS * isolated + (1 - DETECTORS_POINTS) * signs))


def named(model: Model, detections: Sequence[Detection], behaviours: pl.DataFrame) -> pl.DataFrame:
    """The behaviours with their `kind` (a place in `detections`), `points` and `impact`.

    Each takes the kind in which it is most severe; of those, the first in `order`; and of those, the best fit.
    """
    large = is_large(len(behaviours))
    return pl.concat(lean(_named(model, detections, part), large) for part in slices(behaviours))


def _named(model: Model, detections: Sequence[Detection], behaviours: pl.DataFrame) -> pl.DataFrame:
    own = of_view(model.view, detections)
    share = cache(lambda: detector_share(model, behaviours))
    points = {each: _points(each, model, behaviours, share) for each in {kind.weighed for kind in own.values()}}
    fits = pl.concat(
        behaviours.select(
            row=pl.int_range(pl.len()), kind=pl.lit(place, pl.Int32), order=pl.lit(each.order, pl.Int32),
            points=points[each.weighed], impact=number(each.impact), fit=number(each.fit) * _naming(each, behaviours),
        )
        for place, each in own.items()
    )  # fmt: skip
    level, points_ = level_of(score_of(pl.col("points")), pl.col("impact")), pl.col("points")
    # Among signs too weak to report, the strongest is the one that may count with others.
    fits = fits.filter(points_ >= WEAK).sort(
        level, pl.when(level < 0).then(points_), -pl.col("order"), "fit", descending=True
    )
    pairs = [(one, other) for one in own for other in own if own[one].stands_beside(own[other])]
    partners = pl.DataFrame(pairs, dict.fromkeys(["kind", "best"], pl.Int32), orient="row")
    sense = pl.col("kind").replace_strict(
        {place: id(each.weighed) for place, each in own.items()}, return_dtype=pl.Int64
    )
    fits = fits.with_columns(best=pl.first("kind").over("row"), sense=sense)
    # A second finding must show what its kind is named for.
    earned = (pl.col("fit") > 0) | pl.col("kind").is_in([place for place, each in own.items() if not each.shows])
    beside = fits.filter(level >= 0, earned).join(partners, on=["kind", "best"], how="semi", maintain_order="left")
    best = pl.concat([fits.filter(pl.col("kind") == pl.col("best")), beside]).unique(["row", "sense"], keep="first")
    declares = pl.col("kind").is_in([place for place, each in own.items() if each.beside])
    best = best.with_columns(aside=declares & (pl.len().over("row") > 1)).sort("row", "aside", "kind")
    return behaviours[best["row"]].hstack(best.select("kind", "points", "impact", "aside"))


def number(value: float | pl.Expr) -> pl.Expr:
    return (value if isinstance(value, pl.Expr) else pl.lit(value)).cast(pl.Float64)


def _naming(detection: Detection, behaviours: pl.DataFrame) -> pl.Series:
    points = (each.grades(behaviours) * detection.weighed.signs.get(each, 0) for each in detection.shows)
    return pl.Series(sum(points, np.zeros(len(behaviours))))
