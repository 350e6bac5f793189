"""How signs add up to points, and points to a score and a severity."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import mul

import polars as pl

from outwood.views.feature import Feature

# The score's distance from 1 halves with each this many points.
HALVING = 3.0
# Score times impact must reach these to be low, medium and high. At full impact they are 3, 5.2 and 7 points.
STEPS = (0.5, 0.7, 0.8)
# Support counts in full once the signs have this many points.
SUPPORTED_FROM = 3.0
# Signs that are listed without weights share this many, so that all of them in full are high.
PLAIN_POINTS = 9.0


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

    @staticmethod
    def of(given: "Evidence | Sequence[Feature]") -> "Evidence":
        return (
            given if isinstance(given, Evidence) else Evidence(dict.fromkeys(given, PLAIN_POINTS / max(len(given), 1)))
        )

    @property
    def features(self) -> list[Feature]:
        return [*self.signs, *self.support, *self.doubts]

    def parts(self) -> dict[Feature, pl.Expr]:
        """The points from each sign and each support."""
        signs = {feature: feature.grade * weight for feature, weight in self.signs.items()}
        backing = (pl.sum_horizontal(0, *signs.values()) / SUPPORTED_FROM).clip(0, 1)
        return signs | {feature: feature.grade * weight * backing for feature, weight in self.support.items()}

    def shares_left(self) -> dict[Feature, pl.Expr]:
        return {feature: 1 - share * feature.grade.clip(0, 1) for feature, share in self.doubts.items()}

    @property
    def points(self) -> pl.Expr:
        signs, support = (
            pl.sum_horizontal(0, *(f.grade * w for f, w in each.items())) for each in (self.signs, self.support)
        )
        return reduce(mul, self.shares_left().values(), signs + support * (signs / SUPPORTED_FROM).clip(0, 1))


def score_of(points: pl.Expr) -> pl.Expr:
    return 1 - pl.lit(0.5).pow(points / HALVING)


def level_of(score: pl.Expr, impact: pl.Expr) -> pl.Expr:
    """-1 for what is not worth reporting."""
    return pl.sum_horizontal((score * impact >= step).cast(pl.Int32) for step in STEPS) - 1
