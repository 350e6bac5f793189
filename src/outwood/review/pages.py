"""The pages of a review. They are the report's own templates, with links and forms added."""

import io
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from outwood.analysis.verdicts.file import author
from outwood.engines.result import Hunt
from outwood.findings.profile import Activity, Profile, Timeline
from outwood.findings.record import Severity, Story
from outwood.outputs import profile as words
from outwood.outputs.html.hunt import Chapter, report_context
from outwood.outputs.html.page import render_page
from outwood.outputs.records import as_json, records_as_csv
from outwood.review.decisions import Decisions
from outwood.review.links import Links
from outwood.review.records import PARTY_FIELDS, ROWS_A_PAGE, Records
from outwood.review.selection import Selection

REPORTS_KEPT = 16
WINDOWS = ("30s", "1m", "5m", "30m", "2h", "12h")


class Pages:
    def __init__(self, result: Hunt, command: Sequence[str], home: str, records: Records, decisions: Decisions) -> None:
        """`command` repeats the hunt, and every link starts with `home`."""
        self._result, self._command, self._records, self._decisions = result, command, records, decisions
        self.links = Links(home, result.ranking.scene.settings.timezone)
        self.stories = {story.rank: story for story in result.stories}
        # Drawing takes seconds, and only the verdicts change.
        self._drawn = lru_cache(REPORTS_KEPT)(self._draw)
        self._listed = {card["finding"].id for part in self._drawn(None)["parts"] for card in part["cards"]}
        self._story_of = {finding: story.rank for story in result.stories for finding in story.findings}

    def report(self, story: int | None = None) -> str:
        """Of the whole hunt, or of the story with this rank."""
        hooks = {
            "actions": "review/verdict.html",
            "records_actions": "review/browse.html",
            "scope_actions": "review/indicators.html",
            "story_actions": "review/export.html",
        }
        return self._page("review/report.html", **self._drawn(story) | hooks, only_story=story)

    def decided(self) -> str:
        return self._page("review/decided.html")

    def profile(self, profile: Profile, what: str, machine: str | None) -> str:
        selection = Selection(what=what)
        return self._page(
            "review/profile.html",
            profile=profile,
            selection=selection,
            machine=machine,
            words=words,
            bars=list(self._bars(profile.activity, what)),
            previews=self._records.previews(selection) if profile.kind == "text" else {},
        )

    def records(self, selection: Selection, first: int) -> str:
        if selection.log or selection.finding:
            return self._selected("review/records.html", selection, table=self._records.page(selection, first))
        selection = selection.but(where=())
        return self._selected("review/records.html", selection, previews=self._records.previews(selection))

    def counts(self, selection: Selection, field: str, first: int, commonest: bool) -> str:
        table = self._records.counts(selection, field, first, commonest)
        return self._selected("review/counts.html", selection, table=table, by=field, commonest=commonest)

    def timeline(self, timeline: Timeline, what: str, window: str) -> str:
        start, end = map(datetime.fromisoformat, (timeline.start, timeline.end))
        middle, summary = datetime.fromisoformat(timeline.around), self._result.summary
        first, last = map(datetime.fromisoformat, (summary.first_seen, summary.last_seen))
        return self._page(
            "review/timeline.html",
            timeline=timeline,
            selection=Selection(what=what, since=timeline.start, until=timeline.end),
            begun=[each for each in timeline.findings if datetime.fromisoformat(each.first_seen) >= start],
            window=window,
            windows=dict.fromkeys([*WINDOWS, window]),
            earlier=first < start and (middle - (end - start)).isoformat(),
            later=end <= last and (middle + (end - start)).isoformat(),
            second_after=lambda time: (datetime.fromisoformat(time) + timedelta(seconds=1)).isoformat(),
        )

    def problem(self, sentence: str) -> str:
        return self._page("review/problem.html", sentence=sentence)

    def finding_link(self, finding: str, story: int | None = None) -> str:
        """The main report lists only so many findings. The rest are on their stories' pages."""
        story = story or (None if finding in self._listed else self._story_of[finding])
        return f"{self.links.home}{f'story/{story}' if story else ''}#f-{finding}"

    def offline(self, story: int | None = None) -> str:
        """The report with the verdicts as they now stand. It holds no link to this review."""
        return render_page("hunt.html", **self._drawn(story) | {"verdicts": self._decisions.read()[0]})

    def export(self, rank: int) -> bytes:
        """A zip file for someone who has neither Outwood nor the logs."""
        chapter, packed = self._chapter(self.stories[rank]), io.BytesIO()
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("report.html", self.offline(rank))
            archive.writestr("story.json", as_json(chapter.findings, chapter.summary, chapter.stories))
            for finding in chapter.findings:
                records = self._result.records(finding, as_logged=False)
                archive.writestr(f"records/{finding.id}.csv", records_as_csv(records))
        return packed.getvalue()

    def _bars(self, activity: Activity, what: str) -> Iterator[tuple[int, datetime, str]]:
        """Each bar's records, start and timeline. The bars are even on the logs' own clocks."""
        start, step = datetime.fromisoformat(activity.start).replace(tzinfo=None), activity.step_seconds
        for place, count in enumerate(activity.records):
            begin = start + timedelta(seconds=place * step)
            middle = (begin + timedelta(seconds=step / 2)).isoformat()
            yield count, begin, self.links.to("around", time=middle, what=what, window=f"{step // 2}s")

    def _chapter(self, story: Story | None) -> Chapter:
        result = self._result
        findings, summary, stories, scope = result.findings, result.summary, result.stories, result.scope
        if story:
            findings, stories, scope = [each for each in findings if each.id in story.findings], [story], None
            counts = Counter(each.severity for each in findings)
            by_severity = {each: counts[each] for each in reversed(Severity)}
            summary = replace(summary, findings=len(findings), by_severity=by_severity)
        chapter = result.chapter(self._command)
        return chapter._replace(findings=findings, summary=summary, stories=stories, scope=scope, rules=None)

    def _draw(self, story: int | None) -> dict[str, Any]:
        return report_context([self._chapter(None if story is None else self.stories[story])])

    def _selected(self, template: str, selection: Selection, **context: Any) -> str:
        required = self._records.required(selection) if selection.where else {}
        kinds = self._records.kinds(selection)
        return self._page(template, selection=selection, required=required, kinds=kinds, **context)

    def _page(self, template: str, **context: Any) -> str:
        verdicts, warnings = self._decisions.read()
        common = {
            "home": self.links.home,
            "to": self.links.to,
            "link": self.links.show,
            "around": self.links.around,
            "finding_link": self.finding_link,
            "Selection": Selection,
            "findings": self._records.findings,
            "scope_links": self._records.links,
            "fields_of": self._records.fields,
            "party_fields": PARTY_FIELDS,
            "rows_a_page": ROWS_A_PAGE,
            "masked": bool(self._result.mask.key),
            "verdicts": verdicts,
            "verdict_warnings": warnings,
            "remarks": self._decisions.take_remarks(),
            "analyst": author(),
        }
        # A report on disk may send nothing anywhere. These pages send forms to their own server.
        return render_page(template, **context | common).replace("form-action 'none'", "form-action 'self'", 1)
