"""Tells a finding about a person's days as a case. The words describe what was done, and do not say why."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import polars as pl
from msgspec.structs import replace

from outwood.analysis.views.people.acts import ACT_NAMED, AFTER_LEAVING, CONCERNS, IDLE, LEAVER, Act
from outwood.analysis.views.people.events import masked_detail
from outwood.analysis.views.people.signals import ABSENCE_DAYS, DRIFT_DAYS, SETTLED_DAYS, SIGNALS, Angle, Comparison
from outwood.analysis.views.people.view import Days
from outwood.common import units
from outwood.findings.attack import attack_of
from outwood.findings.pseudonyms import Mask
from outwood.findings.record import Day, Event, Finding, Reason, iso_time

MOST_DAYS, MOST_REASONS, MOST_EVENTS = 30, 6, 20
# A fainter signal adds to the score, and is not worth a mention.
NOTABLE = 0.5


@dataclass(frozen=True)
class CaseWriter:
    view: Days
    found: pl.DataFrame
    mask: Mask

    @cached_property
    def _compared(self) -> Callable[[Act], Comparison]:
        return cache(self.view.workforce.compared)

    @cached_property
    def _examples(self) -> pl.DataFrame:
        """A first time may lie on an earlier day than the ones that stand out."""
        theirs = self.view.workforce.counts.select("user", "day").join(self.found, on="user", how="semi")
        return self.view.user_days.examples(theirs).sort("time", "act", "detail", "id", "pc")

    def told(self, finding: Finding) -> Finding:
        own = self.found.filter(rank=finding.rank)
        days = own.sort("score", "day", descending=[True, False]).unique("day", keep="first", maintain_order=True)
        user, known, strongest = days["user"][0], days["known_days"][0], days.head(MOST_DAYS)
        examples = self._examples.filter(user=user)
        peaks = {act: (strength, row) for strength, row, act in self._notable(days["row"])[::-1]}
        acts = sorted(peaks, key=lambda act: (not act.concern or act.concern.name != finding.kind, -peaks[act][0]))
        shown = {act.concern for act in acts} | {each for each in CONCERNS if each.name in own["name"]}
        concerns = sorted(
            filter(shown.__contains__, CONCERNS), key=lambda c: (c.name != finding.kind, -days[c.name].sum())
        )
        # Each concern is heard before a second act of any.
        heard = {act.concern: act for act in reversed(acts)}.values()
        chosen = sorted(acts, key=lambda act: act not in heard)[:MOST_REASONS]
        share = finding.score / sum(strength**2 for strength, _ in peaks.values())
        reasons = [self._reason(act, *peaks[act], share, examples) for act in acts if act in chosen]
        name, dated = self.mask("user", user), units.counted(len(days), "day")
        standard = "their own past" if known >= SETTLED_DAYS else "their peers"
        title = f"{name} departed from {standard} on {dated}, in {units.listed([each.words for each in concerns])}."
        return replace(
            finding,
            title=f"{name} was active on {dated} after their last day." if concerns == [LEAVER] else title,
            user=name,
            reasons=reasons
            + [each for each in finding.reasons if each.contribution < 0 or each.feature == "site_account"],
            reasons_for=None,
            attack=list(dict.fromkeys(attack_of(each.technique) for each in concerns if each.technique)),
            evidence=self._evidence(strongest, examples),
            timeline=[self._day(*row) for row in strongest.sort("day").select("row", "score").iter_rows()],
            concerns=[each.name for each in concerns],
            notes=self._notes(days),
        )

    def _notable(self, rows: pl.Series | list[int]) -> list[tuple[float, int, Act]]:
        """The signals of these days, the strongest first."""
        strengths = self.view.workforce.strengths[rows]
        places = np.argwhere(strengths >= min(NOTABLE, strengths.max()))
        signals = ((float(strengths[day, each]), rows[int(day)], SIGNALS[each].act) for day, each in places)
        return sorted(signals, key=lambda each: -each[0])

    def _acts_on(self, row: int) -> list[Act]:
        return list(dict.fromkeys(act for _, _, act in self._notable([row])))

    def _day(self, row: int, score: float) -> Day:
        counts = self.view.workforce.counts.row(row, named=True)
        amounts = "; ".join(act.counted(counts[act.name]) for act in self._acts_on(row))
        return Day(counts["day"].isoformat(), round(score, 4), amounts)

    def _reason(self, act: Act, strength: float, row: int, share: float, examples: pl.DataFrame) -> Reason:
        workforce, s = self.view.workforce, Comparison(*(column[row] for column in self._compared(act)))
        angles = {signal.angle: workforce.strengths[row, i] for i, signal in enumerate(SIGNALS) if signal.act is act}
        day, peers = workforce.counts["day"][row], f"peers {units.rate(float(s.peers_usual))}"
        settled = workforce.whole.known_days[row] >= SETTLED_DAYS
        usual = f"usually {units.rate(float(s.usual))} a day; {peers}" if settled else f"{peers} a day"
        value, text = s.amount, f"{act.counted(float(s.amount))} on {day} ({usual})"
        if act is AFTER_LEAVING:
            text = f"active on {day}, {act.counted(float(s.amount))}"
        elif act is IDLE:
            text = f"active on {day}, after {s.amount:,.0f} working days with no activity"
        elif angles[Angle.FIRST] > 0 and s.absence >= ABSENCE_DAYS:
            onset = workforce.counts["day"][int(s.onset)]
            times = examples.filter(day=onset, act=act.name)["time"]
            clock = f" at {iso_time(times[0])[11:16]}" if len(times) else ""
            more = f"; {s.amount:,.0f} on {day}" * bool(s.amount > 1)
            text = f"first {act.named()} in {units.absence(float(s.absence))}, on {onset}{clock}{more}"
        elif angles.get(Angle.DRIFT, 0) > angles[Angle.EXCESS]:
            value = s.recent
            daily = f"{units.rate(float(value))} {act.named(plural=True)} a day"
            text = f"{daily} over the {DRIFT_DAYS} active days to {day} ({usual})"
        return Reason(act.name, round(float(value), 4), round(float(s.usual), 4), text, round(share * strength**2, 4))

    def _evidence(self, days: pl.DataFrame, examples: pl.DataFrame) -> list[Event]:
        wanted = [(day, act.name) for day, row in days.select("day", "row").iter_rows() for act in self._acts_on(row)]
        places = pl.DataFrame(wanted, {"day": pl.Date, "act": pl.String}, orient="row").with_row_index("place")
        # One event for each act on each day, before a second for any.
        turns = examples.join(places, on=["day", "act"], maintain_order="left")
        turns = turns.sort(pl.int_range(pl.len()).over("place"), "place")
        chosen = turns.unique(["time", "detail", "id"], keep="first", maintain_order=True).head(MOST_EVENTS)
        return [
            Event(
                iso_time(row["time"], self.view.scene.settings.timezone),
                log := ACT_NAMED[row["act"]].log,
                row["pc"] and self.mask("pc", row["pc"]),
                masked_detail(log, row["detail"], self.mask),
                row["id"] and self.mask("event", row["id"]),
            )
            for row in chosen.sort("time", "place").iter_rows(named=True)
        ]

    def _notes(self, days: pl.DataFrame) -> list[str]:
        lead, notes = days.row(0, named=True), []
        if lead["known_days"] < SETTLED_DAYS and not lead[LEAVER.name]:
            known = units.counted(lead["known_days"], "earlier day")
            notes.append(f"Their history is too short to judge by ({known}), so they are compared with peers.")
        leavers = {self.view.user_days.people(user).lower(): day for user, day in self.view.scene.leavers.items()}
        if lead["user"].lower() in leavers:
            note = "On the list of leavers"
            if last_day := leavers[lead["user"].lower()]:
                gap = (last_day - lead["day"]).days
                when = f"{units.counted(abs(gap), 'day')} {'after' if gap >= 0 else 'before'}"
                note += f": their last day, {last_day}, is {when} the strongest day here"
            notes.append(f"{note}.")
        return notes
