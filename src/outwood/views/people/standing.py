"""Sets each user-day against that person's own past, and against their peers. No later day is used."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from outwood.views.people.acts import WATCHED, Act

# The last days are left out of a person's history, so that a spell of misuse does not become its own norm.
LAG_DAYS = 21
HISTORY_DAYS = 150
# With fewer active days than this, only a newcomer can be judged: by peers who were there before.
FEWEST_DAYS = 5
# With fewer active days than this behind them, people are judged partly by their peers.
SETTLED_DAYS = 15
PEER_DAYS = 60
FEWEST_PEERS = 5
DRIFT_DAYS = 5
# Deviations short of this many spreads are everyday variation, and count as none.
NOTABLE_SPREADS = 3.0
# The next term of the Cornish-Fisher expansion, for counts that come in bursts.
SKEW_ALLOWANCE = (NOTABLE_SPREADS**2 - 1) / 6
# Someone who never does a thing still has this much spread, as a share of the act's `large`.
LEAST_SPREAD = 0.25
# An act is new after this long without it.
ABSENCE_DAYS = 30
# What peers do every day is less telling, even when it is new for this person.
COMMON_AMONG_PEERS = 0.7

_DAYS = 2**20


class Angle(StrEnum):
    EXCESS = "excess"
    DRIFT = "drift"
    FIRST = "first"


class Signal(NamedTuple):
    act: Act
    angle: Angle

    @property
    def name(self) -> str:
        return f"{self.act.name}_{self.angle}"


SIGNALS = tuple(
    Signal(act, angle)
    for act in WATCHED
    for angle in Angle
    if angle is not Angle.DRIFT or (act.concern and act.concern.drifts)
)


class Standing(NamedTuple):
    """How one act stands on each of the days asked about."""

    amount: np.ndarray
    recent: np.ndarray
    """The mean over the last few active days."""
    usual: np.ndarray
    spread: np.ndarray
    peers_usual: np.ndarray
    peers_spread: np.ndarray
    absence: np.ndarray
    """Days without the act before the present spell of it."""
    onset: np.ndarray
    """The row on which that spell began."""


@dataclass(frozen=True)
class History:
    """Windows over a table of counts that is sorted by user and day. Each array has an entry for each row."""

    counts: pl.DataFrame
    day: np.ndarray
    first_row: np.ndarray
    start: np.ndarray
    stop: np.ndarray
    peer_slot: np.ndarray
    """Which pair of role and day the row belongs to."""
    peer_start: np.ndarray
    """For each such pair, the first in its window."""
    everyone_slot: np.ndarray
    everyone_start: np.ndarray
    has_peers: np.ndarray

    @staticmethod
    def of(counts: pl.DataFrame, roles: pl.Series) -> "History":
        day = counts["day"].cast(pl.Int64).to_numpy()
        user = counts["user"].rle_id().cast(pl.Int64).to_numpy()
        moment = user * _DAYS + day
        first_row = np.searchsorted(user, user)
        # A newcomer has no three weeks to spare.
        lagged = moment - np.clip((day - day[first_row] + 1) // 2, 1, LAG_DAYS)
        start, stop = (
            np.maximum(np.searchsorted(moment, edge, "right"), first_row) for edge in (lagged - HISTORY_DAYS, lagged)
        )
        role = roles.rank("dense").fill_null(0).cast(pl.Int64).to_numpy()
        peer_slot, peer_start = _slots(role * _DAYS + day)
        colleagues = np.maximum.accumulate(np.bincount(peer_slot) + _DAYS * _owner(peer_slot, role)) % _DAYS
        has_peers = (role > 0) & (colleagues[peer_slot] >= FEWEST_PEERS)
        return History(counts, day, first_row, start, stop, peer_slot, peer_start, *_slots(day), has_peers)

    @property
    def known_days(self) -> np.ndarray:
        return self.stop - self.start

    @property
    def judged(self) -> np.ndarray:
        """Whether there is anything to compare with: some past of their own, or others who were there before."""
        here_before = self.day[self.first_row] - self.day.min() > 2 * FEWEST_DAYS
        return (self.known_days >= FEWEST_DAYS) | here_before

    @cached_property
    def _only_occasional_logs(self) -> bool:
        """Device and file logs show people only when they act, so there a first row is no first day at work."""
        return not any(self.counts[name].sum() for name in ("logons", "emails", "visits"))

    def standing(self, act: Act) -> Standing:
        amount = self.counts[act.name].to_numpy().astype(np.float64)
        rows, known = np.arange(len(amount)), self.known_days
        sums, squares = _running(amount), _running(amount**2)
        own, own_square = ((total[self.stop] - total[self.start]) / np.maximum(known, 1) for total in (sums, squares))
        peers, peers_square = (self._among_peers(values) for values in (amount, amount**2))
        peers_variance = np.maximum(peers_square - peers**2, 0)
        borrowed = np.maximum(1 - known / SETTLED_DAYS, 0)
        own_variance = np.maximum(own_square - own**2, 0)
        # A short history is too thin to accuse anyone, but it can excuse them.
        usual = own + borrowed * np.maximum(peers - own, 0)
        variance = own_variance + borrowed * np.maximum(peers_variance - own_variance, 0)
        least = (LEAST_SPREAD * act.large) ** 2
        recent = (sums[rows + 1] - sums[np.maximum(rows + 1 - DRIFT_DAYS, self.first_row)]) / DRIFT_DAYS

        last_done = np.r_[-1, np.maximum.accumulate(np.where(amount > 0, rows, -1))][self.stop]
        onset = np.minimum.accumulate(np.where(amount > 0, rows, len(rows) - 1)[::-1])[::-1][self.stop]
        arrival = self.day.min() if self._only_occasional_logs else self.day[self.first_row]
        absence = self.day[onset] - np.where(last_done >= self.first_row, self.day[last_done], arrival)
        return Standing(
            amount, recent, usual, np.sqrt(variance + least), peers, np.sqrt(peers_variance + least), absence, onset
        )

    def _among_peers(self, values: np.ndarray) -> np.ndarray:
        """The recent mean in the person's role, or across everyone where that role is small or unknown."""
        means = []
        for slot, start in ((self.peer_slot, self.peer_start), (self.everyone_slot, self.everyone_start)):
            total, days = _running(np.bincount(slot, values)), _running(np.bincount(slot))
            means.append(((total[1:] - total[start]) / (days[1:] - days[start]))[slot])
        return np.where(self.has_peers, *means)

    def signals(self) -> np.ndarray:
        """A column for each of `SIGNALS`: 0 on most days, about 1 when notable, and growing by doublings."""
        table = np.zeros((len(self.counts), len(SIGNALS)), np.float32)
        judged = self.judged
        for act in WATCHED:
            if self.counts[act.name].sum():
                for angle, values in self._signals(act):
                    if (signal := Signal(act, angle)) in SIGNALS:
                        table[:, SIGNALS.index(signal)] = values * judged
        return table

    def _signals(self, act: Act) -> Iterator[tuple[Angle, np.ndarray]]:
        s = self.standing(act)
        weight = act.weight * np.where(s.amount <= s.peers_usual + s.peers_spread, COMMON_AMONG_PEERS, 1.0)
        enough = s.amount - s.usual >= 0.8 * act.large
        yield Angle.EXCESS, _doublings((s.amount - s.usual) / _notable(s, act, days=1)) * enough * weight
        drifted = (s.recent - s.usual >= 0.8 * act.large) & (s.amount > s.usual)
        yield Angle.DRIFT, _doublings((s.recent - s.usual) / _notable(s, act, DRIFT_DAYS)) * drifted * weight
        long_known = (self.known_days >= SETTLED_DAYS) | self._only_occasional_logs
        yield (
            Angle.FIRST,
            np.minimum(_doublings(s.absence / ABSENCE_DAYS), 2) * (s.amount >= act.large) * long_known * weight,
        )


def _notable(s: Standing, act: Act, days: int) -> np.ndarray:
    """How far above usual the mean of some days must be. Counts are skewed: a habit has its big days."""
    burst = np.maximum(s.spread**2 - (LEAST_SPREAD * act.large) ** 2, 0) / np.maximum(s.usual, 1e-9)
    return NOTABLE_SPREADS * s.spread / days**0.5 + SKEW_ALLOWANCE * burst / days


def _doublings(ratio: np.ndarray) -> np.ndarray:
    result = np.zeros(len(ratio))
    notable = np.flatnonzero(ratio >= 1)
    result[notable] = 1 + np.log2(ratio[notable])
    return result


def _running(values: np.ndarray) -> np.ndarray:
    return np.r_[0, np.cumsum(values)]


def _slots(moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    distinct, slot = np.unique(moments, return_inverse=True)
    return slot, np.searchsorted(distinct, distinct - PEER_DAYS, "right")


def _owner(slot: np.ndarray, role: np.ndarray) -> np.ndarray:
    owners = np.zeros(slot.max() + 1, np.int64)
    owners[slot] = role
    return owners


def roles_on_the_day(counts: pl.DataFrame, directory: pl.DataFrame) -> pl.Series:
    """Each person's role by the latest directory that is not from a later month."""
    person = pl.col("user").cast(pl.String).str.to_lowercase().cast(pl.Categorical)
    listed = directory.select(person, "since", pl.col("role").str.to_lowercase()).sort("since", "role")
    days = counts.select(person, "day").with_row_index().sort("day")
    joined = days.join_asof(listed, left_on="day", right_on="since", by="user", check_sortedness=False)
    return joined.sort("index")["role"]
