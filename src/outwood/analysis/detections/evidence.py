"""How signs add up to points, and points to a score and a severity."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import mul

import numpy as np
import polars as pl

from outwood.analysis.behaviours.feature import Feature

# The score's distance from 1 halves with each this many points.
HALVING = 3.0
# Score times impact must reach these to be low, medium and high. At full impact they are 3, 5.2 and 7 points.
STEPS = (0.5, 0.7, 0.8)
# Rounding must not take a finding that has the fewest points out of sight.
MARGIN = 1e-3
# Support counts in full once the signs have this many points.
SUPPORTED_FROM = 3.0
# Signs that are listed without weights share this many, so that all of them in full are high.
PLAIN_POINTS = 9.0
# Where evidence has traits, this share of the points is the detector's alone.
DETECTORS_POINTS = 0.7
# Until the detector has spoken, a trait counts for this share, so that those with one trait do not fill its sample.
TRAITS_SHARE = 0.4

# The points that a sign gives in full. Alone and rare, a fair one is low, a strong one medium and a grave one high.
SLIGHT, WEAK, FAIR, STRONG, GRAVE = 1.0, 2.0, 4.0, 6.0, 8.0
# This one is high even where it is common.
CERTAIN = 13.0
# The shares of the points that a doubt takes away.
A_LITTLE, PARTLY, LARGELY, MOSTLY = 0.2, 0.4, 0.6, 0.8


class Impact:
    """How much is at stake if the finding is true. It scales the score, and so caps the severity."""

    SERIOUS = 1.0
    LIMITED = 0.79
    """At most medium."""
    WEATHER = 0.65
    """At most low: every address on the Internet gets this."""


@dataclass(frozen=True, eq=False)
class Evidence:
    signs: Mapping[Feature, float]
    """The points that each gives at its `large` value."""
    support: Mapping[Feature, float] = field(default_factory=dict)
    """These give points too, but alone they mean nothing."""
    doubts: Mapping[Feature, float] = field(default_factory=dict)
    """The share of the points that each takes away when it holds in full. It is under 1, so none is a veto."""
    traits: Mapping[Feature, float] = field(default_factory=dict)
    """Each is ordinary alone. Where there are any, the detector gives most of the points, for a rare mix of them and
    the signs."""

    @staticmethod
    def of(given: "Evidence | Sequence[Feature]") -> "Evidence":
        return (
            given if isinstance(given, Evidence) else Evidence(dict.fromkeys(given, PLAIN_POINTS / max(len(given), 1)))
        )

    @property
    def features(self) -> list[Feature]:
        return [*self.signs, *self.traits, *self.support, *self.doubts]

    @property
    def _telling(self) -> dict[Feature, float]:
        return {**self.signs, **{each: TRAITS_SHARE * points for each, points in self.traits.items()}}

    def parts(self, behaviours: pl.DataFrame) -> dict[Feature, np.ndarray]:
        """The points from each sign, trait and support."""
        signs = {feature: feature.grades(behaviours) * weight for feature, weight in self._telling.items()}
        backing = np.minimum(sum(signs.values(), np.float32(0)) / SUPPORTED_FROM, 1)
        return signs | {
            feature: feature.grades(behaviours) * weight * backing for feature, weight in self.support.items()
        }

    def shares_left(self, behaviours: pl.DataFrame) -> dict[Feature, np.ndarray]:
        return {
            feature: 1 - share * np.minimum(feature.grades(behaviours), 1) for feature, share in self.doubts.items()
        }

    def points(self, behaviours: pl.DataFrame) -> np.ndarray:
        # Most behaviours show no sign, and need no more work.
        shown, points = np.any([each.shows(behaviours) for each in self._telling], axis=0), np.zeros(len(behaviours))
        if shown.any():
            chosen = behaviours[[each.name for each in dict.fromkeys(self.features)]][np.flatnonzero(shown)]
            points[shown] = reduce(mul, self.shares_left(chosen).values(), sum(self.parts(chosen).values()))
        return points


def score_of(points: pl.Expr) -> pl.Expr:
    return 1 - pl.lit(0.5).pow(points / HALVING)


def least_reported(impact: pl.Expr) -> pl.Expr:
    """The points that are just enough for a low finding."""
    return MARGIN - HALVING * (1 - STEPS[0] / impact).log(2)


def level_of(score: pl.Expr, impact: pl.Expr) -> pl.Expr:
    """-1 for what is not worth reporting."""
    return pl.sum_horizontal((score * impact >= step).cast(pl.Int32) for step in STEPS) - 1
