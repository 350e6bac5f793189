"""Writes up a case. The words describe what was done, and do not say why."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from outwood.detectors.attribution import attribute
from outwood import units
from outwood.views.people.acts import ARCHIVES, DOCUMENTS, PROGRAMS, WATCHED, Act, Concern
from outwood.views.people.standing import DRIFT_DAYS, SETTLED_DAYS, SIGNALS, Angle, Standing
from outwood.views.people.days import HOST, UserDays
from outwood.findings import attack
from outwood.views.people.grading import LEAVING, NOTABLE, Casebook
from outwood.findings.pseudonyms import Mask
from outwood.findings.record import Attack, Day, Event, Finding, Reason, Severity, finding_id, iso_time

# The strongest days are told, and with them the peak of each concern.
MOST_DAYS = 30
MOST_REASONS = 6
MOST_EVENTS = 20

WORDS = {
    Concern.HOURS: "working hours",
    Concern.MACHINES: "use of other people's machines",
    Concern.MEDIA: "use of removable media",
    Concern.MAIL: "email",
    Concern.UPLOAD: "use of upload sites",
    Concern.SITES: "browsing",
}
TECHNIQUES = {
    Concern.HOURS: Attack(attack.INITIAL_ACCESS, "T1078"),
    Concern.MACHINES: Attack(attack.INITIAL_ACCESS, "T1078"),
    Concern.MEDIA: Attack(attack.EXFILTRATION, "T1052.001"),
    Concern.MAIL: Attack(attack.EXFILTRATION, "T1048"),
    Concern.UPLOAD: Attack(attack.EXFILTRATION, "T1567"),
}
ACT_NAMED = {act.name: act for act in WATCHED}


@dataclass(frozen=True)
class CaseWriter:
    book: Casebook
    user_days: UserDays
    leavers: Mapping[str, date | None]
    zone: str
    mask: Mask

    @cached_property
    def _standings(self) -> dict[Act, Standing]:
        return {}

    def findings(self, top: int) -> Iterator[Finding]:
        order = self.book.order.head(top) if top else self.book.order
        days = self.book.suspicious.join(order, on="user", how="semi").sort("score", "day", descending=[True, False])
        peaks = [pl.col(concern.name).rank("ordinal", descending=True).over("user") == 1 for concern in Concern]
        days = days.with_columns(told=pl.any_horizontal(pl.int_range(pl.len()).over("user") < MOST_DAYS, *peaks))
        told = days.filter("told")
        signals = self.book.signals[told["row"]]
        credits = dict(
            zip(told["row"], attribute(self.book.detector.score, signals, np.zeros_like(signals)), strict=True)
        )
        # A first time may lie on an earlier day than the ones that stand out.
        their_days = self.book.history.counts.select("user", "day").join(order, on="user", how="semi")
        by_user = days.partition_by("user", as_dict=True)
        examples = (
            self.user_days.examples(their_days)
            .sort("time", "act", "detail", "id", "pc")
            .partition_by("user", as_dict=True)
        )
        for rank, (user, severity, score) in enumerate(order.iter_rows(), start=1):
            own = by_user[user,]
            yield self._case(rank, severity, score, own, credits, examples.get((user,)))

    def _case(
        self, rank: int, severity: int, score: float, days: pl.DataFrame,
        credits: dict[int, np.ndarray], examples: pl.DataFrame | None,
    ) -> Finding:  # fmt: skip
        user, told = days["user"][0], days.filter("told")
        name = self.mask("user", user)
        strongest = sorted(Concern, key=lambda concern: (concern not in LEAVING, -days[concern.name].sum()))
        concerns = [concern for concern in strongest if (days[concern.name] >= NOTABLE).any()]
        changes = units.listed([WORDS[concern] for concern in concerns])
        standard = "their own past" if told["settled"][0] else "their peers"
        return Finding(
            rank=rank,
            id=finding_id(f"user {name.lower()}"),
            score=round(score, 4),
            severity=list(Severity)[severity],
            kind=concerns[0].value,
            title=f"{name} departed from {standard} on {units.counted(len(days), 'day')}, in {changes}.",
            user=name,
            first_seen=iso_time(days.select(pl.min("first")).item(), self.zone),
            last_seen=iso_time(days.select(pl.max("last")).item(), self.zone),
            count=int(days["events"].sum()),
            peak_count=days.select(pl.max("events")).item(),
            reasons=self._reasons(told["row"].to_list(), credits, examples),
            attack=list(dict.fromkeys(TECHNIQUES[concern] for concern in concerns if concern in TECHNIQUES)),
            evidence=self._evidence(told, examples),
            timeline=[self._day(row) for row in told.sort("day").iter_rows(named=True)],
            concerns=[concern.value for concern in concerns],
            notes=self._notes(user, told),
        )

    def _acts_on(self, row: int) -> list[Act]:
        signals = self.book.signals[row]
        return list(dict.fromkeys(SIGNALS[i].act for i in np.argsort(-signals, kind="stable") if signals[i] > 0))

    def _day(self, day: dict[str, Any]) -> Day:
        amounts = [act.counted(self.book.history.counts[act.name][day["row"]]) for act in self._acts_on(day["row"])]
        return Day(day["day"].isoformat(), round(day["score"], 4), "; ".join(amounts))

    def _reasons(self, rows: list[int], credits: dict[int, np.ndarray], examples: pl.DataFrame | None) -> list[Reason]:
        """One for each act, from the day on which it did most for the score. Each concern is heard first."""
        best: dict[Act, tuple[float, int]] = {}
        for row in rows:
            for act in self._acts_on(row):
                credit = sum(
                    float(share) for signal, share in zip(SIGNALS, credits[row], strict=True) if signal.act is act
                )
                best[act] = max(best.get(act, (credit, row)), (credit, row))
        acts = sorted(best, key=lambda act: -best[act][0])
        leading = {act.concern: act for act in reversed(acts)}.values()
        chosen = sorted(acts, key=lambda act: act not in leading)[:MOST_REASONS]
        return [self._reason(act, *best[act], examples) for act in acts if act in chosen]

    def _reason(self, act: Act, credit: float, row: int, examples: pl.DataFrame | None) -> Reason:
        history = self.book.history
        if act not in self._standings:
            self._standings[act] = history.standing(act)
        s = Standing(*(column[row] for column in self._standings[act]))
        strength = {signal.angle: self.book.signals[row, i] for i, signal in enumerate(SIGNALS) if signal.act is act}
        day, peers = history.counts["day"][row], f"peers {units.rate(float(s.peers_usual))}"
        usual = (
            f"usually {units.rate(float(s.usual))} a day; {peers}"
            if history.known_days[row] >= SETTLED_DAYS
            else f"{peers} a day"
        )
        value, text = s.amount, f"{act.counted(float(s.amount))} on {day} ({usual})"
        if strength[Angle.FIRST] > 0 and examples is not None:
            onset = history.counts["day"][int(s.onset)]
            times = examples.filter(day=onset, act=act.name)["time"]
            clock = f" at {iso_time(times[0])[11:16]}" if len(times) else ""
            more = f"; {s.amount:,.0f} on {day}" * bool(s.amount > 1)
            text = f"first {act.named()} in {units.absence(float(s.absence))}, on {onset}{clock}{more}"
        elif strength.get(Angle.DRIFT, 0) > strength[Angle.EXCESS]:
            value = s.recent
            daily = f"{units.rate(float(value))} {act.named(plural=True)} a day"
            text = f"{daily} over the {DRIFT_DAYS} active days to {day} ({usual})"
        return Reason(act.name, round(float(value), 4), round(float(s.usual), 4), text, round(credit, 4))

    def _evidence(self, told: pl.DataFrame, examples: pl.DataFrame | None) -> list[Event]:
        if examples is None:
            return []
        wanted = [(day, act.name) for day, row in told.select("day", "row").iter_rows() for act in self._acts_on(row)]
        places = pl.DataFrame(wanted, {"day": pl.Date, "act": pl.String}, orient="row").with_row_index("place")
        # One event for each act on each day, before a second for any.
        turns = examples.join(places, on=["day", "act"], maintain_order="left").with_columns(
            turn=pl.int_range(pl.len()).over("place")
        )
        chosen = (
            turns.sort("turn", "place")
            .unique(["time", "detail", "id"], keep="first", maintain_order=True)
            .head(MOST_EVENTS)
        )
        return [
            Event(
                iso_time(time, self.zone),
                ACT_NAMED[act].log,
                pc and self.mask("pc", pc),
                masked_detail(ACT_NAMED[act].log, detail, self.mask),
                id_ and self.mask("event", id_),
            )
            for time, act, pc, detail, id_ in chosen.sort("time", "place")
            .select("time", "act", "pc", "detail", "id")
            .iter_rows()
        ]

    def _notes(self, user: str, told: pl.DataFrame) -> list[str]:
        notes = []
        if not told["settled"][0]:
            known = units.counted(self.book.history.known_days[told["row"][0]], "earlier day")
            notes.append(f"Their history is too short to judge by ({known}), so they are compared with peers.")
        if user.lower() in self.leavers:
            note = "On the list of leavers"
            if last_day := self.leavers[user.lower()]:
                gap = (last_day - told["day"][0]).days
                when = f"{units.counted(abs(gap), 'day')} {'after' if gap >= 0 else 'before'}"
                note += f": their last day, {last_day}, is {when} the strongest day here"
            notes.append(f"{note}.")
        return notes


def masked_detail(log: str, detail: str | None, mask: Mask) -> str | None:
    """Under a mask, no free text is kept: a file name or a web address may name anyone."""
    if detail is None or mask.key is None or log in ("logon", "device"):
        return detail
    if log == "email":
        return ";".join(mask("address", part.strip()) for part in detail.split(";") if part.strip())
    if log == "http":
        host = re.match(HOST, detail)
        return mask("site", host[1] if host else detail)
    extension = detail.rpartition(".")[2].lower()
    return mask("file", detail) + f".{extension}" * (extension in DOCUMENTS + ARCHIVES + PROGRAMS)
