"""Where values lie along an axis, and which of them get a tick."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from outwood.common.units import DAY, MICROSECONDS, WEEK

MOST_TICKS = 6
# Data stops this share of its range short of the frame.
MARGIN = 0.05
SHORTEST_SECONDS = 20
TICK_SECONDS = (5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200)
TICK_SECONDS += tuple(DAY * days for days in (1, 2, 4, 7, 14))  # type: ignore[assignment]
# Steps of whole weeks are counted from here, since the epoch was a Thursday.
A_MONDAY = 4 * DAY
TICK_MONTHS = (1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 1200)


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]
    label: str = ""
    bend: Callable[[np.ndarray], np.ndarray] = np.asarray

    def shares(self, values: object) -> np.ndarray:
        """From 0 at `low` to 1 at `high`. What lies beyond is put at that end."""
        low, high = self.bend(np.array([self.low, self.high], float))
        return (self.bend(np.asarray(values, float).clip(min(self.low, self.high), max(self.low, self.high))) - low) / (
            high - low
        )


def linear(most: float, label: str) -> Scale:
    """From zero, with ticks at whole numbers."""
    return between(0, max(most, 1) * (1 + MARGIN), label, finest=1)


def between(low: float, high: float, label: str, finest: float = 1e-4) -> Scale:
    """With ticks at round numbers."""
    high = max(high, low + finest)
    power = max(10 ** math.floor(math.log10((high - low) / MOST_TICKS)), finest)
    step = next(power * each for each in (1, 2, 5, 10) if high - low < power * each * MOST_TICKS)
    ticks = [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return Scale(low, high, [(value, f"{value:,.12g}") for value in ticks], label)


def categories(names: Sequence[str]) -> Scale:
    """The first is at the top, with the value 0."""
    return Scale(len(names), -1, list(enumerate(names)))


def logarithmic(low: float, high: float, label: str, unit: Callable[[float], str]) -> Scale:
    """A `low` of zero gets a place one step below ten."""
    powers = range(math.ceil(math.log10(low or 10)), math.floor(math.log10(high)) + 1)
    ticks = [*[0] * (low == 0), *(10**power for power in powers[:: len(powers) // (MOST_TICKS + 1) + 1])]

    def bend(values: np.ndarray) -> np.ndarray:
        return np.log10(values) if low else np.minimum(values / 10, np.log10(values.clip(10)))

    return Scale(low, high, [(value, unit(value)) for value in ticks], label, bend)


def in_time(first: float, last: float, zone: str = "UTC") -> Scale:
    """Of microseconds. With no zone, they stand for whole days."""
    margin = max(MARGIN * (last - first), ((SHORTEST_SECONDS if zone else 4 * DAY) * MICROSECONDS - (last - first)) / 2)
    low, high = math.ceil((first - margin) / MICROSECONDS), math.floor((last + margin) / MICROSECONDS)
    step = next((each for each in TICK_SECONDS if high - low < each * MOST_TICKS and (zone or each >= DAY)), 0)
    if step:
        ticks = [(at, _clock(at, step)) for at in range(low + (A_MONDAY - low) % step, high + 1, step)]
    else:
        begin, end = (12 * _moment(at).year + _moment(at).month - 1 for at in (low, high))
        step = next(each for each in TICK_MONTHS if end - begin <= each * MOST_TICKS)
        starts = (datetime(n // 12, n % 12 + 1, 1, tzinfo=UTC) for n in range(begin + 1, end + 1) if n % step == 0)
        ticks = [(int(day.timestamp()), f"{day:%b %Y}" if day.month == 1 else f"{day:%b %d}") for day in starts]
    start = f"{_moment(first // MICROSECONDS):%Y-%m-%d}"
    label = f"{zone}, from {start}" if zone else f"From {start}"
    return Scale(first - margin, last + margin, [(at * MICROSECONDS, text) for at, text in ticks], label)


def in_weeks(first: int, last: int) -> Scale:
    """Between two Mondays. A column holds a whole week, so a tick stands under one, and names its Monday."""
    week = WEEK * MICROSECONDS
    mondays = range(first, last + 1, ((last - first) // (week * MOST_TICKS) + 1) * week)
    ticks = [(at, _clock(at // MICROSECONDS, WEEK)) for at in mondays]
    margin = max(MARGIN * (last - first), week / 2)
    return Scale(
        first - margin, last + margin, ticks, f"Week beginning, from {_moment(first // MICROSECONDS):%Y-%m-%d}"
    )


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def _clock(seconds: int, step: int) -> str:
    """A bare day of the month would read as an hour."""
    return _moment(seconds).strftime("%H:%M:%S" if step < 60 else "%H:%M" if seconds % DAY else "%b %d")
