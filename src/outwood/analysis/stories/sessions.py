"""Which account was logged on at a machine."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from outwood.analysis.behaviours.site import Site
from outwood.common.units import HOUR, MICROSECONDS
from outwood.logs.entities.machines import LEASE_LAG

# A logon speaks for its machine for a working day, unless another follows.
LONGEST_SESSION = 12 * HOUR * MICROSECONDS
# A machine that this many accounts log on to is nobody's.
SHARED_FROM = 5
# And so is one that is logged on to from this many others.
SERVER_FROM = 3


@dataclass(frozen=True)
class Sessions:
    site: Site

    @cached_property
    def _logons(self) -> pl.DataFrame:
        network = self.site.network
        rows = network.accounts.resolved(self.site.hosts.background["sessions"]).sort("ts", "user", "source")
        ends = {end: network.machines.at(rows[end], rows["ts"])["machine"] for end in ("machine", "source")}
        return rows.with_columns(**ends).select("machine", "ts", "user", "source")

    @cached_property
    def _by_machine(self) -> dict[str, list[tuple[int, str, str | None]]]:
        return self._logons.rows_by_key("machine")

    @property
    def first(self) -> int | None:
        return self._logons["ts"].first()  # type: ignore[return-value]

    def origins(self, machines: pl.Series, moments: pl.Series) -> pl.Series:
        """The machine from which each was last logged on to, if that was another. `moments` are in order."""
        asked = pl.DataFrame({"machine": machines, "ts": moments + LEASE_LAG})
        met = asked.join_asof(self._logons, on="ts", by="machine", tolerance=LONGEST_SESSION, check_sortedness=False)
        return met["source"]

    def account_at(self, machine: str, moment: int, coming_from: str | None = None) -> str | None:
        """Whoever last logged on to it, from that other machine if one is given."""
        sessions = self._by_machine.get(machine, [])
        users, origins = ({each[part] for each in sessions} for part in (1, 2))
        if not coming_from and (len(users) >= SHARED_FROM or len(origins - {None, machine}) >= SERVER_FROM):
            return None
        fitting = [
            user
            for since, user, source in sessions
            if moment - LONGEST_SESSION <= since <= moment + LEASE_LAG and coming_from in (None, source)
        ]
        return fitting[-1] if fitting else None
