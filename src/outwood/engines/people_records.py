"""Goes back to the days and events behind the cases."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from outwood.engines.copies import repeated
from outwood.engines.job import Job
from outwood.engines.people_copies import KEYS, event_keys
from outwood.entities.spellings import Spellings
from outwood.errors import InputError
from outwood.views.baseline import Habits
from outwood.detections.insider_case import ACT_NAMED, masked_detail
from outwood.views.people.grading import Casebook
from outwood.findings.detail import CaseDetail, Detail
from outwood.findings.record import Finding
from outwood.outputs.records import write_scores
from outwood.sources.cert import ActivityReader
from outwood.storage.places import PathLike

_NAMED = ("user", "user"), ("pc", "pc"), ("event", "id")


@dataclass(frozen=True)
class PeopleRecords:
    book: Casebook
    job: Job
    people: Spellings
    habits: Habits

    def normal(self) -> Habits:
        return self.habits

    def scores(self) -> Iterator[pl.DataFrame]:
        days = self.book.days
        # Sorted again, since the order of the real names would give the stand-ins away.
        yield days.select(self.job.mask.column("user", days["user"]), pl.col("day").cast(pl.String), "score").sort(
            "user", "day"
        )

    def write_scores(self, path: PathLike) -> None:
        write_scores(self.scores(), path)

    def records(self, finding: Finding) -> pl.DataFrame:
        """Events are too many to keep, so the logs are read again."""
        if any(file.pipe for file in self.job.files):
            raise InputError("A case's records are read a second time, so they need files, not a pipe.")
        days = self.book.suspicious.filter(user=self._user(finding)).select(
            person=pl.col("user").cast(pl.String), day="day"
        )
        reader, mask, parts = ActivityReader(self.job.settings), self.job.mask, []
        for log, events in reader.read_files(self.job.files) if self.job.files else reader.read_frame(self.job.logs):
            time = pl.col("time").cast(pl.Datetime("us"))
            own = events.with_columns(person=self.people.column(events["user"]), day=time.dt.date()).join(
                days, on=["person", "day"], how="semi", maintain_order="left"
            )
            keys = event_keys(own.drop("person", "day"), reader.files)
            # Under a mask, each spelling would have a stand-in of its own.
            own = own.with_columns(time, user="person" if mask.key else "user").drop("person", "day")
            if mask.key:
                text = next((name for name in ("filename", "url", "to") if name in own), "activity")
                detail = pl.Series("detail", [masked_detail(log, each, mask) for each in own[text]], pl.String)
                names = [mask.column(kind, own[column]) for kind, column in _NAMED]
                own = own.select("time", *names, detail)
            parts.append(own.select(pl.lit(log).alias("log"), pl.all()).hstack(keys))
        events = pl.concat(parts, how="diagonal")
        return events.filter(~repeated(events)).drop(KEYS).sort("time", "log", maintain_order=True)

    def details(self, findings: Sequence[Finding]) -> list[Detail]:
        acts = [ACT_NAMED[finding.reasons[0].feature] for finding in findings]
        details: dict[int, Detail] = {}
        for act in set(acts):
            standing = self.book.history.standing(act)
            for finding in (finding for finding, leading in zip(findings, acts, strict=True) if leading is act):
                days = self.book.days.filter(user=self._user(finding))
                rows, in_case = days["row"].to_numpy(), pl.col("row").is_in(self.book.suspicious["row"].implode())
                columns = {
                    "amount": standing.amount[rows],
                    "usual": standing.usual[rows],
                    "peers": standing.peers_usual[rows],
                }
                details[finding.rank] = CaseDetail(
                    days.select("day", "score", in_case=in_case, **columns), act.named(plural=True)
                )
        return [details[finding.rank] for finding in findings]

    def _user(self, finding: Finding) -> str:
        return self.book.order["user"][finding.rank - 1]
