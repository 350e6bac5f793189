"""Each person's days as a view: a row for each user-day, with a feature for each signal."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, ClassVar

import polars as pl

from outwood.analysis.behaviours.baseline import Baseline, require, require_amounts
from outwood.analysis.behaviours.evidence import EVIDENCE, TOTALS
from outwood.analysis.behaviours.feature import Feature
from outwood.analysis.behaviours.history import HISTORIES
from outwood.analysis.behaviours.table import Behaviours, Health, Kept, Scores
from outwood.analysis.behaviours.view import SUMMARIES, BaseView, Digest, Scene
from outwood.analysis.views.people.accounts import with_context
from outwood.analysis.views.people.acts import ACT_NAMED, ACTS
from outwood.analysis.views.people.counts import UserDays, mail_domains, merge, settle, summariser
from outwood.analysis.views.people.events import own_events, shown_events
from outwood.analysis.views.people.features import FEATURES, regraded, with_features
from outwood.analysis.views.people.shared_changes import Workforce
from outwood.analysis.views.people.signals import FEWEST_DAYS
from outwood.analysis.views.people.warnings import notes_on
from outwood.analysis.views.traffic.summaries import CONNECTIONS
from outwood.common.shards import ROWS, Tables, Whole
from outwood.common.units import DAY
from outwood.errors import NOTHING_IN_PERIOD, InputError
from outwood.findings.detail import CaseDetail, Detail
from outwood.findings.pseudonyms import Mask
from outwood.findings.record import Finding, finding_id
from outwood.logs.events.activity import ACTIVITY
from outwood.logs.events.flow import FLOW

WATCHED_DAYS = 200
_PERSON_DAY: dict[Any, Any] = {"user": pl.Categorical, "day": pl.Date}

DIGESTS = tuple(
    Digest(
        f"{each.name} days",
        each,
        partial(summariser, each),
        merge,
        ("user", "day"),
        keeps_seconds=WATCHED_DAYS * DAY,
    )
    for each in ACTIVITY
)


def count_days(scene: Scene) -> tuple[UserDays, Workforce, pl.DataFrame]:
    """The counts, their context, and the staff directory."""
    tallies = {
        digest.events.name: pl.concat(summaries.shards.gather(summaries.reader(digest)))
        for digest in DIGESTS
        if (summaries := scene.summaries.get(digest.name))
    }
    past = scene.baseline.tables if scene.baseline and DAYS.is_in(scene.baseline) else {}
    user_days = settle(tallies, past.get("counts"), past.get("machine_use"))
    directory = pl.concat([scene.background["staff"], *[past[name] for name in ["directory"] if past]]).unique()
    staff = directory.with_columns(user_days.people.column(directory["user"]))
    leavers = {user_days.people(user).lower(): last_day for user, last_day in scene.leavers.items()}
    return user_days, Workforce(with_context(user_days.counts, staff, user_days.machine_use, leavers)), directory


def graded_days(workforce: Workforce) -> pl.DataFrame:
    """Every user-day as a behaviour, with its `row` in the counts. One that stands out is a change by nature."""
    days = workforce.counts.with_row_index("row").select(
        "row", "user", "day", "fresh", "first", "last", end="last", count="events", daily_count="events",
        **dict.fromkeys(["failed", "strays", "sent", "received", "daily_sent", "days_alike"], 0),
        history=pl.lit("changed", HISTORIES), known_days=workforce.whole.known_days,
    )  # fmt: skip
    return with_features(days, workforce.strengths)


@dataclass(frozen=True)
class DayView(BaseView):
    dated_tables: ClassVar[tuple[str, ...]] = ("counts", "machine_use")

    @property
    def digests(self) -> tuple[Digest, ...]:
        return DIGESTS

    def behaviours(self, scene: Scene) -> "Days":
        user_days, workforce, _ = scene.once(count_days)
        # Days before --since are not reported, but they are still each person's past.
        days = self._with_own(graded_days(workforce), workforce.counts)
        days = days.filter(pl.col("fresh") & (pl.col("last") >= scene.since))
        if days.is_empty():
            raise InputError(NOTHING_IN_PERIOD)
        # A case has events for its evidence, in place of uids.
        none = CONNECTIONS.summariser(scene)(FLOW.empty()).select(EVIDENCE).hstack(days.select(self.key).clear())
        held = Whole({self.name: days, ROWS: days.select(*self.key, *TOTALS), SUMMARIES: none})
        return Days(self, scene, held, held, held, None, user_days=user_days, workforce=workforce, days=days)

    def _with_own(self, days: pl.DataFrame, counts: pl.DataFrame) -> pl.DataFrame:
        """A plug-in's features may read any count, and any of Outwood's own features."""
        own = [value for value in self.values if value.meta.output_name() not in days]
        return days.hstack(counts.with_columns(days).select(own).get_columns())

    def routes(self, members: pl.DataFrame, tables: Tables) -> pl.DataFrame:
        nowhere = dict.fromkeys(["source", "destination", "address", "host", "proto"], pl.lit(None, pl.String))
        account = pl.col("user").cast(pl.String).str.to_lowercase().str.replace_all(r"^.*\\|@.*$", "")
        return members.with_columns(**nowhere, port=pl.lit(None, pl.UInt16), relayed=False, user=account)

    def regraded(self, grades: dict[str, float]) -> dict[str, float]:
        return grades if grades.keys() & {each.name for each in self.features} else regraded(grades)

    def is_in(self, baseline: Baseline) -> bool:
        return "counts" in baseline.tables

    def recalled(self, baseline: Baseline) -> Iterator[tuple[str, pl.DataFrame]]:
        tables = baseline.tables
        if not tables.keys() & {"counts", "machine_use", "directory"}:
            return
        yield from baseline.recalled(self, with_past=False)
        amounts = ["events", "first", "last", *(act.name for act in ACTS if act.name in tables["counts"])]
        counts = tables["counts"].select(*_PERSON_DAY, *amounts)
        machine_use = tables["machine_use"].select(*_PERSON_DAY, "pc")
        require_amounts(counts.select(amounts).drop("first", "last"))
        require(all(counts.schema[name] == pl.Int64 for name in amounts) and not any(counts.null_count().row(0)))
        require(counts["day"].dtype == machine_use["day"].dtype == pl.Date)
        require(counts.height > 0 and not counts.select(*_PERSON_DAY).is_duplicated().any())
        baseline.words("mail_domains")
        # An act that is newer than the baseline was never done in it.
        absent = {act.name: pl.lit(0, pl.Int64) for act in ACTS if act.name not in counts}
        yield "counts", counts.cast(_PERSON_DAY).with_columns(**absent)
        yield "machine_use", machine_use.cast(_PERSON_DAY | {"pc": pl.Categorical})
        staff = pl.Schema({"user": pl.String, "since": pl.Date, "role": pl.String, "email": pl.String})
        yield "directory", tables["directory"].select(staff.names()).cast(staff)


@dataclass(kw_only=True)
class Days(Behaviours):
    user_days: UserDays = field(repr=False)
    workforce: Workforce
    days: pl.DataFrame

    def finding_id(self, identity: str, mask: Mask) -> str:
        if self.view != DAYS:
            return super().finding_id(identity, mask)
        user = identity.removeprefix(f"{DAYS.name} ").removesuffix(" *")
        return finding_id(f"user {mask('user', user).lower()}")

    def health(self, mask: Mask, until: int) -> Health:
        tallies, warnings = self.user_days.tallies, {}
        if young := int((~self.workforce.whole.judged[self.days["row"].to_numpy()]).sum()):
            warnings["young"] = (
                f"History is too short to judge {young:,} of {len(self.days):,} user-days: at the start of the logs, a"
                f" person needs about {2 * FEWEST_DAYS} active days."
            )
        if "file" in tallies and not tallies["file"]["to_media"].any():
            warnings["copies"] = "No file event counts as a copy to removable media; expected an activity such as Copy."
        if "email" in tallies and not mail_domains(self.scene):
            warnings["mail"] = "Outside recipients are not checked; set mail_domains in the --config file."
        warnings |= notes_on(self.workforce, self.days.select(pl.min("day")).item())
        return Health(warnings, unjudged=warnings["young"] if young == len(self.days) else None)

    def remembered(self, sample: pl.DataFrame, suspects: pl.DataFrame) -> tuple[Tables, dict[str, Any]]:
        tables = {
            "counts": self.user_days.counts.drop("fresh"),
            "machine_use": self.user_days.machine_use,
            "directory": self.scene.once(count_days)[2],
        }
        return tables | super().remembered(sample, suspects)[0], {"mail_domains": mail_domains(self.scene)}

    def records(self, found: pl.DataFrame, kept: Kept, mask: Mask) -> pl.DataFrame:
        pick = partial(
            own_events, self.user_days.people, found.select(person=pl.col("user").cast(pl.String), day="day")
        )
        parts = [shown_events(each.name, rows, mask) for each in ACTIVITY for rows in kept.gather(each, pick)]
        return pl.concat(parts, how="diagonal").sort("time", "log", maintain_order=True)

    def with_ranks(self, found: pl.DataFrame) -> Callable[[pl.DataFrame], pl.DataFrame]:
        days, people = found.select("day", "rank", person=pl.col("user").cast(pl.String)), self.user_days.people
        return lambda events: events.with_columns(
            person=people.column(events["user"]), day=pl.from_epoch("ts", "us").dt.date()
        ).join(days, on=["person", "day"])

    def details(
        self, found: pl.DataFrame, findings: Sequence[Finding], scores: Scores, kept: Kept, mask: Mask
    ) -> list[Detail]:
        days, compared = (
            self.days.select("user", "day", "row").hstack(scores().select("score")),
            cache(self.workforce.compared),
        )
        details: list[Detail] = []
        for finding in findings:
            case, lead = found.filter(rank=finding.rank), finding.reasons[0].feature
            read = (name for each in self.view.features if each.name == lead for name in each.value.meta.root_names())
            act = ACT_NAMED[next((name for name in (lead, *read) if name in ACT_NAMED), ACTS[0].name)]
            own, measures = days.filter(user=case["user"][0]), compared(act)
            rows, in_case = own["row"].to_numpy(), pl.col("row").is_in(case["row"].implode())
            lines = {
                "amount": measures.amount[rows],
                "usual": measures.usual[rows],
                "peers": measures.peers_usual[rows],
            }
            details.append(CaseDetail(own.select("day", "score", in_case=in_case, **lines), act.named(plural=True)))
        return details


def day_view(name: str, features: Sequence[Feature]) -> DayView:
    return DayView(name, ("user", "day"), tuple(features))


DAYS = day_view("user", FEATURES)
