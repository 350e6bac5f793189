"""What is slight by itself is a step of an intrusion when it follows a serious finding, or shares its controller.

That makes it medium at most, and adds nothing to the finding that it follows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import polars as pl

from outwood.analysis.behaviours.feature import ramp
from outwood.analysis.behaviours.history import RECURRING
from outwood.analysis.behaviours.view import BaseView, Scene
from outwood.analysis.detections.detection import Detection, of_kind
from outwood.analysis.detections.evidence import FAIR, STEPS, WEAK, Impact, level_of, score_of
from outwood.analysis.stories.controllers import rare_domains
from outwood.analysis.stories.sessions import Sessions
from outwood.analysis.views.traffic.network import SCANNERS, SWEEPERS
from outwood.common import units
from outwood.common.units import DAY, HOUR, MICROSECONDS, MINUTE
from outwood.findings.pseudonyms import Mask
from outwood.findings.record import HIGH, LOW, MEDIUM, Reason, kind_in_words
from outwood.logs.entities.spellings import ADDRESS_LIKE

Tables = dict[BaseView, pl.DataFrame]

# The upper end of medium.
MOST_POINTS = 6.5
# From this score, a medium finding begins to count as a high one does for what happens within minutes of it.
SERIOUS_FROM = 0.75
# Each pair is in seconds, from where the evidence is whole to where it is gone, or the reverse.
AT_ONCE, MOVING_ON = (10 * MINUTE, 2 * HOUR), (6 * HOUR, 3 * DAY)
# Everything seems to begin when the logs do, or when a machine is switched on.
WATCHED = (10 * MINUTE, HOUR)
FEW_CLIENTS = (3, 8)
NEAR, IN_SESSION, ONWARD, CONTROLLER = "near", "near a session", "onward", "controller"

_FIRST, _SEVERITY, _POINTS, _IMPACT = map(pl.col, ("first", "severity", "points", "impact"))
_GAP = (_FIRST - pl.col("cause_at")) / MICROSECONDS
_SUPPORT = pl.Schema({
    "row": pl.UInt32(), "sequel": pl.String(), "cause": pl.String(), "cause_on": pl.String(), "cause_at": pl.Int64(),
    "sequel_points": pl.Float64(),
})  # fmt: skip


def with_sequels(scene: Scene, detections: Sequence[Detection], tables: Tables, serious: Tables) -> Tables:
    """`tables` are graded, and still hold what is too weak to report. `serious` has those that are medium or more."""
    parts = [_acts(detections, view, table) for view, table in serious.items() if len(table) and _is_of_machines(table)]
    if not parts:
        return tables
    trouble = Trouble(scene, detections, pl.concat(parts))
    if trouble.machines.is_empty():
        return tables
    return {view: trouble.raised(table) if _is_of_machines(table) else table for view, table in tables.items()}


def _is_of_machines(table: pl.DataFrame) -> bool:
    return {"source", "first", "host_first"} <= set(table.columns)


def _ends(table: pl.DataFrame) -> list[pl.Expr]:
    destination = pl.col("destination") if "destination" in table else pl.lit(None)
    return [pl.col("source").cast(pl.String), destination.cast(pl.String).alias("destination")]


def _moment(detections: Sequence[Detection], view: BaseView) -> pl.Expr:
    """Calls to ever more places are one channel. Something is always near one of them, so only its start counts."""
    starts = (
        pl.when(pl.col("kind") == place).then(each.began).min().over("kind", *fold.key)
        for place, each in enumerate(detections)
        for fold in each.folds
        if each.view == view and each.stage == "control" and fold.ongoing and fold.where is True
    )
    return pl.coalesce(*starts, _FIRST)


def _acts(detections: Sequence[Detection], view: BaseView, table: pl.DataFrame) -> pl.DataFrame:
    scans = [place for place, each in enumerate(detections) if each.view in (SCANNERS, SWEEPERS)]
    return table.filter(_SEVERITY >= MEDIUM, ~pl.col("expected"), ~of_kind(detections, "prelude")).select(
        *_ends(table),
        _SEVERITY.cast(pl.Int32),
        cause=of_kind(detections, "name"),
        # A scanner's odd connections are more of its scan.
        acts=(of_kind(detections, "stage") == "action") & ~pl.col("kind").is_in(scans),
        cause_at="first",
        cause_until="last",
        moment=_moment(detections, view),
        weight=((pl.col("score") * _IMPACT - SERIOUS_FROM) / (STEPS[-1] - SERIOUS_FROM)).clip(0, 1).cast(pl.Float64),
    )


def _watched(since: pl.Expr) -> pl.Expr:
    return ramp((_FIRST - since) / MICROSECONDS, *WATCHED)


@dataclass(frozen=True)
class Trouble:
    scene: Scene
    detections: Sequence[Detection]
    acts: pl.DataFrame

    def _machine(self, rows: pl.DataFrame, column: str, time: str) -> pl.Series:
        return self.scene.site.network.machines.at(rows[column], rows[time])["machine"]

    @cached_property
    def _sessions(self) -> Sessions:
        return Sessions(self.scene.site)

    @cached_property
    def _from_outside(self) -> pl.Series:
        sources = self.acts["source"]
        local = self.scene.site.network.inside.among(sources).implode()
        return sources.str.contains(ADDRESS_LIKE) & ~sources.is_in(local)

    @cached_property
    def _high(self) -> pl.DataFrame:
        return self.acts.filter(_SEVERITY >= HIGH, ~self._from_outside)

    @cached_property
    def machines(self) -> pl.DataFrame:
        """The sources of serious findings, and the machines that an outsider may have `entered`."""
        outside = self._from_outside
        rows = self.acts.with_columns(
            entered=outside, cause_on=pl.when(outside).then("destination").otherwise("source")
        )
        rows = rows.filter(pl.col("entered") | (pl.col("weight") > 0)).drop_nulls("cause_on")
        spell = (pl.col("cause_at") // (MINUTE * MICROSECONDS)).alias("spell")
        rows = rows.group_by("cause_on", "cause", "acts", "entered", spell).agg(
            pl.min("cause_at", "moment"), pl.max("cause_until", "severity", "weight")
        )
        rows = rows.with_columns(self._machine(rows, "cause_on", "cause_at"))
        return rows.sort("cause_at", "cause", "cause_on")

    @cached_property
    def _with_origins(self) -> pl.DataFrame:
        """An act in a remote session is also an act of the machine that the session came from."""
        rows = self.machines.filter(pl.col("weight") > 0).with_columns(cause_at="moment", sequel=pl.lit(NEAR))
        rows = rows.sort("cause_at", maintain_order=True)
        origins = self._sessions.origins(rows["machine"], rows["cause_at"])
        way = pl.when(pl.col("machine") == origins).then("sequel").otherwise(pl.lit(IN_SESSION))
        remote = rows.with_columns(machine=origins, sequel=way).drop_nulls("machine")
        return pl.concat([rows, remote]).sort("cause_at", maintain_order=True)

    @cached_property
    def _controllers(self) -> pl.DataFrame:
        named = self._high.join(rare_domains(self._high["destination"], self.scene.site), on="destination")
        first = named.sort("cause_at", "cause").group_by("domain")
        return first.agg(pl.first("cause", "cause_at"), callers=pl.col("source").unique(), cause_on=pl.first("domain"))

    def raised(self, table: pl.DataFrame) -> pl.DataFrame:
        slight = table.with_row_index("row").filter(_SEVERITY < MEDIUM, ~pl.col("expected"))
        slight = slight.select(
            "row", *_ends(table), "first", "host_first", "severity", "impact",
            clients=pl.col("clients") if "clients" in table else 1,
            known=RECURRING if "history" in table else False,
            moves=of_kind(self.detections, "is_a_move"), calls=of_kind(self.detections, "stage") == "control",
        ).filter((_IMPACT > Impact.WEATHER) | pl.col("moves"))  # fmt: skip
        if slight.is_empty():
            return table
        ways = (self._near(slight), self._onward(slight), self._same_controller(slight))
        support = pl.concat(each.select(_SUPPORT.names()).cast(_SUPPORT) for each in ways)
        support = support.filter(pl.col("sequel_points") > 0).sort("sequel_points", "sequel", "cause", "cause_at")
        if support.is_empty():
            return table
        added, strongest = pl.col("sequel_points"), support.unique("row", keep="last")
        rows = table.with_row_index("row").join(strongest, "row", "left", maintain_order="left")
        stake = (Impact.SERIOUS - _IMPACT) * (added / FAIR) * of_kind(self.detections, "is_a_move")
        points, impact = pl.max_horizontal(_POINTS, (_POINTS + added).clip(0, MOST_POINTS)), _IMPACT + stake
        score = score_of(points)
        changes = {
            "points": points, "impact": impact, "score": score, "severity": level_of(score, impact).clip(-1, MEDIUM),
            "sequel_points": score - pl.col("score"),
        }  # fmt: skip
        return rows.with_columns(
            pl.when(added > 0).then(value).otherwise(name).cast(rows[name].dtype).alias(name)
            for name, value in changes.items()
        ).drop("row")

    def _fresh(self, slight: pl.DataFrame) -> pl.DataFrame:
        rows = slight.filter(~pl.col("known")).sort("first", "row")
        return rows.with_columns(self._machine(rows, "source", "first"))

    def _near(self, slight: pl.DataFrame) -> pl.DataFrame:
        """An infected machine's updater is still an updater, so calls do not vouch for calls."""
        rows, causes = self._fresh(slight.filter(_SEVERITY == LOW, ~pl.col("moves"))), self._with_origins
        # The nearest medium finding must not hide a high one.
        met = pl.concat(
            _met(rows.filter(calls=calls), causes.filter(pl.col("acts") | (not calls), least <= _SEVERITY), "nearest")
            for calls in (False, True)
            for least in (MEDIUM, HIGH)
        )
        strength = pl.col("weight") * (1 - ramp(_GAP.abs(), *AT_ONCE)) * _watched(pl.col("host_first"))
        return met.with_columns(sequel_points=WEAK * strength)

    def _onward(self, slight: pl.DataFrame) -> pl.DataFrame:
        moves, causes = self._fresh(slight.filter("moves")), self.machines
        causes = causes.filter(pl.col("entered") | (_SEVERITY >= HIGH))
        causes = causes.with_columns(pl.col("cause_until").cum_max().over("machine"))
        since = pl.min_horizontal("host_first", pl.lit(self._sessions.first, pl.Int64))
        strength = (1 - ramp(((_FIRST - pl.col("cause_until")) / MICROSECONDS).clip(1), *MOVING_ON)) * _watched(since)
        return _met(moves, causes, "backward").with_columns(sequel=pl.lit(ONWARD), sequel_points=FAIR * strength)

    def _same_controller(self, slight: pl.DataFrame) -> pl.DataFrame:
        """A caller's further calls say nothing more, and an implant may borrow a name that the whole site uses."""
        known = self._controllers
        rows = slight.filter(pl.col("destination").str.contains_any(pl.lit(known["domain"]).implode()))
        rows = rows.join(rare_domains(rows["destination"], self.scene.site), on="destination").join(known, on="domain")
        rows = rows.filter(~(pl.col("calls") & pl.col("callers").list.contains(pl.col("source"))))
        return rows.with_columns(
            sequel=pl.lit(CONTROLLER), sequel_points=FAIR * (1 - ramp(pl.col("clients"), *FEW_CLIENTS))
        )


def _met(rows: pl.DataFrame, causes: pl.DataFrame, strategy: Literal["nearest", "backward"]) -> pl.DataFrame:
    met = rows.join_asof(
        causes, left_on="first", right_on="cause_at", by="machine", strategy=strategy, check_sortedness=False
    )
    return met.drop_nulls("cause")


def reasons_from_sequels(
    found: pl.DataFrame, order: pl.DataFrame, detections: Sequence[Detection], mask: Mask
) -> Iterator[tuple[int, Reason]]:
    """Each with its finding's rank. A finding that is as strong without this does not mention it."""
    if "sequel" not in found:
        return
    leads = found.sort("score", "sequel", "cause_at", descending=True).unique("rank", keep="first").drop_nulls("sequel")
    starts = set(order.select(of_kind(detections, "name"), "began").iter_rows())
    rows = leads.select("rank", "sequel", "cause", "cause_on", "cause_at", _GAP, "sequel_points")
    for rank, way, cause, place, moment, gap, added in rows.iter_rows():
        other, place = f"a more serious finding ({kind_in_words(cause)})", mask.peer(place)
        when = f"{units.duration(abs(gap))} {'before' if gap < 0 else 'after'}"
        # The gap is to one of that finding's behaviours, which need not be its first.
        when += " a part of" * ((cause, moment) not in starts)
        text = f"{place} is also in {other}" if way == CONTROLLER else f"it began {when} {other} about {place}"
        text += ", which had a logon from this source" * (way == IN_SESSION)
        yield rank, Reason("sequel", round(gap), 0, text, round(added, 4))
