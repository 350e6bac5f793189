"""The pages of a review. They are the report's own templates, with links and forms added."""

import io
import re
import zipfile
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from html import escape
from typing import Any
from urllib.parse import urlencode

from msgspec.structs import replace

from outwood.engines.result import Hunt
from outwood.findings.profile import Profile
from outwood.findings.record import Severity, Story
from outwood.outputs import profile as words
from outwood.outputs.html.hunt import Chapter, render_report
from outwood.outputs.html.page import render_page
from outwood.outputs.records import as_json, records_as_csv
from outwood.outputs.text import period, printable

REPORTS_KEPT = 16
# Drawing takes seconds, so a report is drawn once, with slots for what changes. A log's text cannot hold one: its
# angle brackets are escaped.
SLOT = re.compile(r"<!--verdict (\w+)-->")


class Pages:
    def __init__(self, result: Hunt, command: Sequence[str], home: str) -> None:
        """`command` repeats the hunt, and every link starts with `home`."""
        self._result, self._command, self.home = result, command, home
        self.verdicts: dict[str, str] = {}
        """What came of those of this review, by finding."""
        self._drawn = lru_cache(REPORTS_KEPT)(self._draw)
        self._listed = set(SLOT.findall(self._drawn(None)))
        self._story_of = {finding: story.rank for story in result.stories for finding in story.findings}
        self.stories = {story.rank: story for story in result.stories}

    def report(self, story: int | None = None) -> str:
        """Of the whole hunt, or of the story with this rank."""
        return SLOT.sub(lambda slot: self._marked(slot[1]), self._drawn(story))

    def profile(self, profile: Profile, what: str) -> str:
        return self._page("review/profile.html", profile=profile, what=what, words=words, period=period)

    def problem(self, sentence: str) -> str:
        return self._page("review/problem.html", sentence=sentence)

    def finding_link(self, finding: str, story: int | None = None) -> str:
        """The main report lists only so many findings. The rest are on their stories' pages."""
        story = story or (None if finding in self._listed else self._story_of[finding])
        return f"{self.home}{f'story/{story}' if story else ''}#f-{finding}"

    def export(self, rank: int) -> bytes:
        """A zip file for someone who has neither Outwood nor the logs. It holds no link to this review."""
        chapter, packed = self._chapter(self.stories[rank]), io.BytesIO()
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("report.html", render_report([chapter]))
            archive.writestr("story.json", as_json(chapter.findings, chapter.summary, chapter.stories))
            for finding in chapter.findings:
                records = self._result.records(finding, as_logged=False)
                archive.writestr(f"records/{finding.id}.csv", records_as_csv(records))
        return packed.getvalue()

    def _marked(self, finding: str) -> str:
        verdict = self.verdicts.get(finding)
        return f'<b class="marked" role="status">{escape(printable(verdict))}</b>' if verdict else ""

    def _chapter(self, story: Story | None) -> Chapter:
        result = self._result
        findings, summary, stories = result.findings, result.summary, result.stories
        if story:
            findings, stories = [each for each in findings if each.id in story.findings], [story]
            counts = Counter(each.severity for each in findings)
            by_severity = {each: counts[each] for each in reversed(Severity)}
            summary = replace(summary, findings=len(findings), by_severity=by_severity)
        return result.chapter(self._command)._replace(findings=findings, summary=summary, stories=stories, rules=None)

    def _draw(self, story: int | None) -> str:
        chapter = self._chapter(None if story is None else self.stories[story])
        hooks = {"actions": "review/verdict.html", "story_actions": "review/export.html", "only_story": story}
        return _with_forms(render_report([chapter], "review/report.html", **hooks, **self._links()))

    def _page(self, template: str, **context: Any) -> str:
        return _with_forms(render_page(template, **self._links(), **context))

    def _links(self) -> dict[str, Any]:
        return {
            "home": self.home,
            "link": lambda what, page="show": f"{self.home}{page}?{urlencode({'what': what})}",
            "finding_link": self.finding_link,
        }


def _with_forms(page: str) -> str:
    """A report on disk may send nothing anywhere. These pages send forms to their own server."""
    return page.replace("form-action 'none'", "form-action 'self'", 1)
