"""What a feature is."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from outwood.common import units

# Past `large`, a grade rises by this much each time that the distance from `usual` grows e-fold.
BEYOND = 0.6


@dataclass(frozen=True, eq=False)
class Feature:
    """Only one side of a feature counts: the side of `usual` on which `large` lies."""

    name: str
    value: pl.Expr
    usual: float
    """Up to here it is ordinary on any network, and says nothing."""
    large: float
    """Here it says all that it is likely to."""
    phrase: str | Callable[[Mapping[str, Any]], str]
    """May hold `{value}` and `{typical}`, and `[s]` for a plural ending. A function is given the behaviour's row."""
    unit: units.Unit = units.number

    @property
    def column(self) -> pl.Expr:
        return pl.col(self.name)

    def shows(self, behaviours: pl.DataFrame) -> np.ndarray:
        """Whether each is on the suspicious side of `usual`."""
        values = behaviours.get_column(self.name).to_numpy()
        return values > self.usual if self.large > self.usual else values < self.usual

    def grades(self, behaviours: pl.DataFrame) -> np.ndarray:
        """0 at `usual` and 1 at `large`, with no step anywhere. Amounts count by ratio, and shares by difference."""
        values = behaviours.get_column(self.name).to_numpy().astype(np.float32, copy=False)
        usual, large = self.usual, self.large
        if self.unit != units.percent and max(usual, large) > 1:
            values, usual, large = np.log1p(np.maximum(values, 0)), math.log1p(usual), math.log1p(large)
        # An unknown value says nothing.
        distance = np.fmax((values - usual) / (large - usual), 0)
        return np.minimum(distance, 1) + BEYOND * np.log(np.maximum(distance, 1))

    def describe(self, row: Mapping[str, Any], typical: float) -> str:
        if callable(self.phrase):
            return self.phrase(row)
        value = self.unit(row[self.name])
        return self.phrase.format(value=value, typical=self.unit(typical)).replace("[s]", "" if value == "1" else "s")


def fact(name: str, degree: pl.Expr, phrase: str | Callable[[Mapping[str, Any]], str]) -> Feature:
    """Something that is true to a degree, from 0 to 1."""
    # `fill_nan` would work its input out three times, and facts nest.
    return Feature(name, degree.cast(pl.Float32).replace(math.nan, 0).fill_null(0), 0, 1, phrase, units.percent)


def ramp(amount: pl.Expr, low: float | pl.Expr, high: float | pl.Expr) -> pl.Expr:
    """From 0 at `low` to 1 at `high`, by ratio. An unknown amount gives 0."""
    low, high = (each.log() if isinstance(each, pl.Expr) else math.log(each) for each in (low, high))
    return pl.min_horizontal(pl.max_horizontal((amount.cast(pl.Float32).log() - low) / (high - low), 0), 1)


def shrunk(part: pl.Expr, whole: pl.Expr, doubt: float = 3) -> pl.Expr:
    """A share, as if `doubt` ordinary events had been seen too. A few events prove little."""
    return part / (whole + doubt)
