"""What a feature is."""

import math
from dataclasses import dataclass
from enum import IntEnum

import polars as pl

from outwood import units

# Below this share of the way from usual to large, a deviation is noise and counts as none.
NOISE = 0.15


class Side(IntEnum):
    """Fewer failures than usual is rare, and no threat. Only one side of a feature counts."""

    LOW = -1
    HIGH = 1


@dataclass(frozen=True, eq=False)
class Feature:
    name: str
    value: pl.Expr
    usual: float
    """What is ordinary on most networks. It stands in for the median where there is little to compare."""
    large: float
    """Large in its own units, whatever the network. Which side of `usual` it lies on is the suspicious side."""
    phrase: str
    """May hold `{value}` and `{typical}`."""
    unit: units.Unit = units.number
    suffices: bool = False
    """Being large is reason enough to report a high-scoring behaviour that fits no name, as `unusual`."""
    compared: bool = True
    """Otherwise `usual` is always what is typical, because one behaviour may have most of the rows."""
    graded: bool = False
    """The value is already an excess, on the scale below."""

    @property
    def suspicious(self) -> Side:
        return Side.HIGH if self.large > self.usual else Side.LOW

    @property
    def column(self) -> pl.Expr:
        return pl.col(self.name)

    @property
    def is_large(self) -> pl.Expr:
        return (self.column - self.large) * int(self.suspicious) >= 0

    def excess(self, typical: float) -> pl.Expr:
        """0 at or short of the typical value, and about 1 at `large`. Amounts count by ratio."""
        if self.graded:
            return self.column
        if self.unit == units.percent:
            distance = (self.column - typical) / (self.large - self.usual)
        else:
            distance = (self.column.log1p() - math.log1p(typical)) / (math.log1p(self.large) - math.log1p(self.usual))
        return pl.when(distance > NOISE).then(distance).otherwise(0.0).alias(self.name)

    def describe(self, value: float, typical: float) -> str:
        text = self.phrase.format(value=self.unit(value), typical=self.unit(typical))
        # A phrase marks its plural ending in brackets: "{value} port[s]".
        return text.replace("[s]", "" if self.unit(value) == "1" else "s")
