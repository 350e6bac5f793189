"""Takes summaries to ranked findings, the same way for every view."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import polars as pl
from msgspec import structs

from outwood.analysis.behaviours.baseline import ACCOUNTS, ACTS, Baseline
from outwood.analysis.behaviours.model import Model, fit
from outwood.analysis.behaviours.table import Behaviours, Health
from outwood.analysis.behaviours.view import BaseView, Scene
from outwood.analysis.catalogue import Catalogue
from outwood.analysis.detections.detection import Detection, of_kind
from outwood.analysis.ranking import corroboration, folding, novelty, ordering, scoring, stakes, statuses
from outwood.analysis.ranking.active_threats import with_threats
from outwood.analysis.ranking.alert_support import reasons_from_alerts, supported
from outwood.analysis.ranking.allow_rules import expected_behaviours, idle_rules
from outwood.analysis.ranking.feedback import Feedback
from outwood.analysis.ranking.follow_ups import followed_up
from outwood.analysis.ranking.remarks import remarks
from outwood.analysis.ranking.sequels import reasons_from_sequels, with_sequels
from outwood.analysis.stories.cases import CaseWriter
from outwood.analysis.stories.explaining import explain, steps_by_story
from outwood.analysis.stories.joining import with_stories
from outwood.analysis.stories.titles import stories_of
from outwood.analysis.verdicts.file import Book, verdicts_in_force
from outwood.analysis.views.people.view import DAYS, Days
from outwood.errors import InputError
from outwood.findings.pseudonyms import Mask
from outwood.findings.record import LOW, MEDIUM, Finding, Reason, Story
from outwood.outliers.algorithms.spec import Spec

NOTHING_TO_JUDGE = (
    "There was nothing to judge: no detection looks at such records alone. Multicast and NetBIOS lookups do not"
    " count, and requests through a proxy count only beside their connections."
)
ON_THE_PATH = Reason("lead", 1, 0, "raised one step, since it lies on the path from the lead", 0)


@dataclass(frozen=True, eq=False)
class Judged:
    """One view's part of a ranking."""

    behaviours: Behaviours
    sample: pl.DataFrame
    model: Model
    found: pl.DataFrame
    """The behaviours that belong to a finding."""


@dataclass(frozen=True)
class Ranking:
    scene: Scene
    detections: Sequence[Detection]
    views: list[Judged]
    order: pl.DataFrame
    """For each `finding`: its `rank`, `kind` (a place in `detections`), `severity`, `score`, `status` and story."""
    allowed: int
    book: Book

    def ids(self, mask: Mask, shown: pl.DataFrame | None = None) -> list[str]:
        behaviours = {each.behaviours.view: each.behaviours for each in self.views}
        rows = (self.order if shown is None else shown).select("finding", "kind").iter_rows()
        return [behaviours[self.detections[kind].view].finding_id(identity, mask) for identity, kind in rows]

    def _with_ids(self, shown: pl.DataFrame, mask: Mask) -> pl.DataFrame:
        return shown.with_columns(id=pl.Series(self.ids(mask, shown), dtype=pl.String))

    def found_in(self, shown: pl.DataFrame) -> Iterator[tuple[Judged, pl.DataFrame]]:
        """The views that have some of these findings, each with their behaviours and `rank`."""
        for each in self.views:
            if len(found := each.found.join(shown.select("finding", "rank"), on="finding")):
                yield each, found

    def findings(self, shown: pl.DataFrame, mask: Mask) -> list[Finding]:
        """`shown` is some of the rows of `order`."""
        told = self.order.filter(pl.col("story_rank").is_in(shown.drop_nulls("story")["story_rank"].implode()))
        steps = steps_by_story(self._with_ids(told, mask), self.detections)
        shown, hosts = self._with_ids(shown, mask), self.scene.site.hosts
        by_rank = dict[int, Finding]()
        for each, found in self.found_in(shown):
            findings = explain(shown, found, each.behaviours, each.model, self.detections, steps, hosts, mask)
            if isinstance(days := each.behaviours, Days) and days.view == DAYS:
                writer = CaseWriter(days, found.with_columns(of_kind(self.detections, "name")), mask)
                findings = map(writer.told, findings)
            by_rank |= {finding.rank: finding for finding in findings}
            support = (
                *reasons_from_alerts(found, mask),
                *reasons_from_sequels(found, self.order, self.detections, mask),
            )
            for rank, reason in (*support, *remarks(found, self.book.verdicts, mask)):
                by_rank[rank] = structs.replace(by_rank[rank], reasons=[*by_rank[rank].reasons, reason])
        for rank in shown.filter("raised")["rank"] if "raised" in shown else ():
            by_rank[rank] = structs.replace(by_rank[rank], reasons=[*by_rank[rank].reasons, ON_THE_PATH])
        return sorted(by_rank.values(), key=lambda finding: finding.rank)

    def stories(self, findings: Sequence[Finding], mask: Mask) -> list[Story]:
        """Those that hold some of these findings."""
        ranks = self.order.filter(pl.col("rank").is_in([each.rank for each in findings]))["story_rank"]
        told = self.order.filter(pl.col("story_rank").is_in(ranks.implode()))
        told = self._with_ids(told, mask).with_columns(of_kind(self.detections, "name"))
        return list(stories_of(told, findings, self.scene.site.hosts, mask))

    def health(self, mask: Mask, until: int = 2**62) -> Health:
        """Of all the views. `until` is how far the logs have been read."""
        parts = [each.behaviours.health(mask, until) for each in self.views]
        warnings = {topic: warning for part in parts for topic, warning in part.warnings.items()}
        warnings |= {
            each: each for each in (*self.book.warnings, *idle_rules(self.scene.settings.allow, self.detections))
        }
        if logs := ", ".join(self._unlearned()):
            warnings["baseline"] = f"The baseline holds no {logs}, so those are judged by these logs alone."
        return Health(
            warnings,
            next((part.sensor for part in parts if part.sensor), None),
            NOTHING_TO_JUDGE if not parts else parts[0].unjudged if all(part.unjudged for part in parts) else None,
        )

    def _unlearned(self) -> list[str]:
        """The kinds of event that the baseline never read, and of the rest, the findings that it never weighed."""
        if not (baseline := self.scene.baseline):
            return []
        events = {each: each.behaviours.view.digests[0].events for each in self.views}
        learned = {events[each] for each in self.views if each.behaviours.view.is_in(baseline)}
        unlearned = [each for each in self.views if not each.behaviours.view.is_in(baseline)]
        kinds = {
            f"past for {self.detections[kind].name}"
            for each in unlearned
            if events[each] in learned
            for kind in each.found["kind"].unique()
        }
        return sorted({f"{events[each].name} events" for each in unlearned if events[each] not in learned} | kinds)

    def baseline(self, detector: str) -> Baseline:
        if not self.views:
            raise InputError(NOTHING_TO_JUDGE)
        control = of_kind(self.detections, "stage") == "control"
        parts = [each.behaviours.remembered(each.sample, each.found.filter(control)) for each in self.views]
        tables, note = (
            {name: value for part in side for name, value in part.items()} for side in zip(*parts, strict=True)
        )
        acts = novelty.merged(*(self.acts(each, each.found) for each in self.views))
        return Baseline(detector, tables | {ACTS: acts, ACCOUNTS: self.scene.site.network.accounts.table}, note)

    def acts(self, judged: Judged, found: pl.DataFrame) -> pl.DataFrame:
        """What it takes to know these behaviours again."""
        return novelty.remembered(novelty.acts_of(judged.behaviours, self.detections, found))


@dataclass(frozen=True)
class Pipeline:
    """All that a ranking depends on, besides the scene."""

    catalogue: Catalogue
    spec: Spec
    seed: int
    learning: bool = field(default=False, kw_only=True)
    """The logs are to be added to the baseline, which may not have met their kind."""
    only_new: bool = field(default=False, kw_only=True)
    """What is new is to be shown alone, so it must not fold with the rest."""
    _saved_models: dict[BaseView, Model] = field(default_factory=dict)

    def __call__(self, scene: Scene, announced: pl.DataFrame | None = None) -> Ranking:
        """`announced` holds the acts that a watch has told of."""
        views = [view for view in self.catalogue.views if any(each.name in scene.summaries for each in view.digests)]
        if views and scene.baseline and not self.learning and not any(view.is_in(scene.baseline) for view in views):
            known = [view.digests[0].events for view in self.catalogue.views if view.is_in(scene.baseline)]
            logs = " and ".join(sorted({"activity" if each.local_time else "network" for each in known}))
            raise InputError(f"The baseline was learned from {logs} logs unlike these; learn one from logs like them.")
        detections, fitted, tables = self.catalogue.detections, {}, {}
        # Read at each call, so that a watch learns from a verdict without a restart.
        book = verdicts_in_force(scene.settings)
        for view in views:
            behaviours = view.behaviours(scene)
            sample, candidates = behaviours.offer(
                scoring.most_points(view, detections), scoring.FAINT, scoring.WEAK / scoring.UNIQUE
            )
            fitted[view] = behaviours, sample, self._model(behaviours, sample)
            candidates = scoring.named(fitted[view][2], detections, candidates)
            candidates = with_threats(behaviours, fitted[view][2], detections, book.verdicts, candidates)
            tables[view] = expected_behaviours(behaviours, detections, candidates)
            del candidates
        feedback = Feedback(book.verdicts, detections, scene.site.network)
        tables = followed_up(scene, detections, supported(scene, ordering.absorbed(detections, tables)))
        tables = stakes.weighed({view: fitted[view][0] for view in views}, detections, tables)
        tables = corroboration.graded(detections, feedback.raised(tables))
        tables = with_sequels(scene, detections, tables, feedback.lowered(corroboration.at_least(MEDIUM, tables)))
        tables = feedback.lowered(corroboration.at_least(LOW, tables))
        found, allowed = {}, 0
        for view in views:
            table = self._folded(fitted[view][0], tables.pop(view), announced)
            allowed += table.filter(pl.col("expected").all().over("finding"))["finding"].n_unique()
            found[view] = table.filter(~pl.col("expected"))
        judged = [Judged(*fitted[view], found[view]) for view in views]
        order = with_stories(ordering.ranked(found), found, detections, scene.site)
        ranking = Ranking(scene, detections, judged, order, allowed, book)
        threats = [each.id for each in book.verdicts if each.verdict == "threat"]
        marked = pl.Series(ranking.ids(Mask()) if threats else [""] * len(order), dtype=pl.String).is_in(threats)
        has_past = bool(scene.baseline) or self.only_new
        return replace(ranking, order=statuses.with_statuses(order, found, marked, has_past))

    def _folded(self, behaviours: Behaviours, table: pl.DataFrame, announced: pl.DataFrame | None) -> pl.DataFrame:
        """What the analyst has seen or dismissed never takes in what they have not."""
        detections = self.catalogue.detections
        table = novelty.against_the_past(behaviours, detections, folding.with_acts(behaviours.view, detections, table))
        table = table.with_columns(
            unannounced=announced is None
            or novelty.unseen(novelty.acts_of(behaviours, detections, table), announced, len(table), live=True)
        )
        apart = [pl.col("is_new")] * self.only_new + [pl.col("unannounced")] * (announced is not None)
        return folding.folded(detections, table, apart + statuses.apart(behaviours.view, table))

    def _model(self, behaviours: Behaviours, sample: pl.DataFrame) -> Model:
        view, baseline = behaviours.view, behaviours.scene.baseline
        detections = self.catalogue.detections
        weights, signs = scoring.weights(view, detections), scoring.signs_among_traits(view, detections)
        model = self._saved_models.get(view) or fit(
            view, weights, behaviours.standard(sample), self.spec, self.seed, signs
        )
        if baseline and view.is_in(baseline):
            self._saved_models[view] = model
        return model
