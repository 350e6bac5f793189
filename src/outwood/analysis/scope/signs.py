"""The hunt's findings as scoping needs them: who acted on whom, and from when."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import polars as pl

from outwood.analysis.behaviours.site import Site
from outwood.analysis.behaviours.table import Kept
from outwood.analysis.behaviours.view import Step
from outwood.analysis.detections.detection import Detection
from outwood.analysis.detections.evidence import FAIR, GRAVE, STRONG, Impact
from outwood.analysis.ranking.pipeline import Judged, Ranking
from outwood.analysis.scope.case import Party, account
from outwood.analysis.scope.names import is_person, parties_of
from outwood.common.units import HOUR, MICROSECONDS, MINUTE
from outwood.findings.record import HIGH, MEDIUM, Finding, kind_in_words
from outwood.logs.events.process import PROCESS

# These say by themselves that the source ran, changed or took something on the destination.
ENTRIES = (
    "web-shell", "remote-execution", "admin-share-program", "remote-control", "remote-change", "pass-the-hash",
    "dcsync", "credential-dumping", "mass-renaming",
)  # fmt: skip
# These say only that a session was unusual, which the link between the two machines weighs too.
SESSIONS = ("remote-service", "roaming-account", "onward-logon")
# A burst has this many records in as many minutes, and this share of those in the finding's busiest such spell.
FEWEST_IN_A_BURST, BURST_MINUTES, BURST_SHARE = 10, 10, 0.5
# A chronic finding begins within this share of the logs' period, and lasts for most of that, and for some hours.
FROM_THE_START, SHORTEST_CHRONIC = 0.1, 2 * HOUR * MICROSECONDS
# A finding about more pairs than this is a crowd's, and only its strongest are traced.
MOST_PAIRS = 200


@dataclass(frozen=True)
class Sign:
    """A finding's records between two parties."""

    finding: Finding
    level: int
    source: Party | None
    target: Party | None
    user: Party | None
    first: int
    last: int
    got_in: bool
    stage: str
    on_machine: bool
    """It is about what ran on its source."""
    chronic: bool
    """Its finding runs through the logs from their start, so it dates nothing, and may be the machine's nature."""

    @property
    def points(self) -> float:
        return (FAIR - 1, STRONG, GRAVE, GRAVE)[self.level]

    @property
    def is_serious(self) -> bool:
        """It is reason enough to think that its source was by then the attacker's."""
        return self.level >= (HIGH if self.finding.kind in SESSIONS else MEDIUM)

    @property
    def is_onset(self) -> bool:
        return self.is_serious and not self.chronic

    @property
    def described(self) -> str:
        return f"a {'weak ' * (self.level < MEDIUM)}finding of {kind_in_words(self.finding.kind)}"


class Signs:
    def __init__(self, ranking: Ranking, findings: list[Finding], kept: Kept, span: tuple[int, int]) -> None:
        by_rank = {each.rank: each for each in findings}
        found = ranking.found_in(ranking.order)
        every = [sign for judged, rows in found for sign in _signs(ranking, judged, rows, by_rank, kept, span)]
        self.all = sorted(every, key=lambda each: (each.first, each.finding.rank, repr((each.source, each.target))))
        self._by, self._at = defaultdict[Party | None, list[Sign]](list), defaultdict[Party | None, list[Sign]](list)
        for each in self.all:
            self._by[each.source].append(each)
            self._by[each.user].append(each)
            self._at[each.target].append(each)

    def by(self, party: Party) -> list[Sign]:
        """What it did, in time order."""
        return self._by.get(party, [])

    def at(self, party: Party) -> list[Sign]:
        """What was done to it."""
        return self._at.get(party, [])

    def onsets(self, party: Party) -> list[Sign]:
        """The serious things that it began to do within the logs."""
        return [each for each in self.by(party) if each.is_onset]

    def is_troubled(self, party: Party) -> bool:
        return any(each.is_serious for each in self.by(party))


def _signs(
    ranking: Ranking,
    judged: Judged,
    found: pl.DataFrame,
    findings: dict[int, Finding],
    kept: Kept,
    span: tuple[int, int],
) -> Iterator[Sign]:
    found, site = found.filter(pl.col("impact") > Impact.WEATHER), ranking.scene.site
    events = judged.behaviours.view.digests[0].events
    onsets = {}
    if len(found) and not events.local_time and events != PROCESS:
        onsets = _onsets(pl.concat(kept.gather(events, partial(_spells, judged.behaviours.with_ranks(found)))))
    for (kind,), behaviours in found.partition_by("kind", as_dict=True).items():
        detection = ranking.detections[kind]
        rows = _pairs(detection, behaviours, onsets).with_columns(chronic=_is_chronic(*span))
        for source, target, row in zip(*_ends(rows, site), rows.iter_rows(named=True), strict=True):
            finding = findings[row["rank"]]
            # What ran on a machine is keyed without its account.
            user = finding.user if events == PROCESS else row["user"]
            yield Sign(
                finding, row["severity"], source, target,
                account(site.network.accounts.one(user)) if user and is_person(user) else None,
                row["first"], row["last"], bool(row["got_in"]), detection.stage, events == PROCESS, row["chronic"],
            )  # fmt: skip


def _is_chronic(began: int, ended: int) -> pl.Expr:
    first, last, length = pl.min("first").over("rank"), pl.max("last").over("rank"), ended - began
    return (first - began < FROM_THE_START * length) & (last - first > max(length / 2, SHORTEST_CHRONIC))


def _ends(rows: pl.DataFrame, site: Site) -> Iterator[list[Party | None]]:
    return (parties_of(rows[end], rows["first"], site) for end in ("source", "destination"))


def _pairs(detection: Detection, behaviours: pl.DataFrame, onsets: dict[int, int]) -> pl.DataFrame:
    def text(name: str) -> pl.Expr:
        return (pl.col(name) if name in behaviours else pl.lit(None)).cast(pl.String)

    first = detection.began
    onset = pl.col("rank").replace_strict(onsets, default=None, return_dtype=pl.Int64)
    got_in = pl.lit(detection.name in ENTRIES) if detection.succeeded is None else detection.succeeded
    rows = behaviours.select(
        "rank", "last", "severity", "score", source=text("source"), destination=text("destination"),
        user=pl.when(detection.as_account).then(text("user")),
        first=pl.when(got_in).then(first).otherwise(pl.max_horizontal(first, onset)),
        got_in=got_in,
    ).filter((pl.col("first") <= pl.col("last")) | (pl.col("last") == pl.col("last").max().over("rank")))  # fmt: skip
    pairs = rows.group_by("rank", "source", "destination", "user").agg(
        pl.min("first"), pl.max("last", "severity", "score"), pl.any("got_in")
    )
    pairs = pairs.sort("got_in", "score", "source", "destination", "user", descending=True)
    return pairs.filter(pl.int_range(pl.len()).over("rank") < MOST_PAIRS)


def _spells(with_ranks: Step, events: pl.DataFrame) -> pl.DataFrame:
    spell = pl.col("ts") // (BURST_MINUTES * MINUTE * MICROSECONDS)
    return with_ranks(events).group_by("rank", spell=spell).agg(pl.min("ts"), count=pl.len())


def _onsets(parts: pl.DataFrame) -> dict[int, int]:
    """For the findings that hold a burst, when it began. The records before it are strays that look the same."""
    count = pl.col("count")
    spells = parts.group_by("rank", "spell").agg(pl.min("ts"), count.sum())
    busy = spells.filter(count.max().over("rank") >= FEWEST_IN_A_BURST, count >= BURST_SHARE * count.max().over("rank"))
    return dict(busy.group_by("rank").agg(pl.min("ts")).iter_rows())
