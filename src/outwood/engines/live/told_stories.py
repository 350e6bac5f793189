"""The stories that a watch has sent alerts for. Each keeps one id, and is sent again only when it gains something.

A ranking's stories have no identity from one judgement to the next: steps leave the window, and folds change their ids.
So a story is known again by a finding that it had, or else by its hosts and accounts.
"""

import zlib
from collections.abc import Iterator, Sequence
from datetime import datetime

from msgspec import Struct

from outwood.analysis.ranking.pipeline import Ranking
from outwood.common.units import DAY, HOUR, WEEK
from outwood.findings.pseudonyms import Mask
from outwood.findings.record import HIGH, LOW, MEDIUM, Finding, Severity, Step, Story
from outwood.outputs.alerts import StoryNews

MOST_STORIES, MOST_LISTED = 2000, 100


class ToldStep(Struct, forbid_unknown_fields=True):
    kind: str
    severity: Severity
    first: int
    last: int
    """Both are in seconds."""
    title_sum: int


class ToldStory(Struct, forbid_unknown_fields=True):
    id: str
    mask: str
    """Tells under which pseudonyms, if any, its names were given."""
    severity: Severity = Severity.LOW
    alerts: int = 0
    found_at: int = 0
    """When one of its findings was last in the window, in seconds by the logs' clock."""
    hosts: list[str] = []
    users: list[str] = []
    targets: list[str] = []
    steps: dict[str, ToldStep] = {}
    """By id."""


class ToldStories:
    def __init__(self, saved: Sequence[ToldStory], mask: Mask) -> None:
        self.mask, self._mask_name = mask, mask("id", "stories")
        self.stories = [each for each in saved if each.mask == self._mask_name]
        """The oldest first."""

    def news(self, ranking: Ranking, emitted: Sequence[Finding], now: int) -> Iterator[StoryNews]:
        """Takes in the findings that were emitted from this ranking, at this second of the logs' clock."""
        present, by_id = set(ranking.ids(self.mask)), {each.id: each for each in emitted}
        grown: dict[str, tuple[ToldStory, list[Story], list[str]]] = {}
        for story in ranking.stories(emitted, self.mask) if emitted else ():
            own = [by_id[each] for each in story.findings if each in by_id]
            told, *others = self._known(story, own, present) or [self._begun(own)]
            _, parts, merged = grown.setdefault(told.id, (told, [], []))
            parts.append(story)
            for other in others:
                _, its_parts, its_merged = grown.pop(other.id, (other, [], []))
                parts += its_parts
                merged += [other.id, *its_merged]
                self._merge(other, told)
        for told, parts, merged in grown.values():
            added = [by_id[each] for story in parts for each in story.findings if each in by_id]
            if news := _grow(told, parts, added, merged):
                yield news
        for each in self.stories:
            each.found_at = each.found_at if present.isdisjoint(each.steps) else max(each.found_at, now)
        if len(self.stories) > MOST_STORIES:
            kept = sorted(self.stories, key=lambda each: (not _is_over(each, now), each.severity.level, each.found_at))
            ids = {each.id for each in kept[-MOST_STORIES:]}
            self.stories = [each for each in self.stories if each.id in ids]

    def _known(self, story: Story, own: Sequence[Finding], present: set[str]) -> list[ToldStory]:
        """While a story has a finding in the window, the ranking alone says what belongs to it."""
        ids, hosts, users = set(story.findings), set(story.hosts), set(story.users)
        began = min(_seconds(each.first_seen) for each in own)

        def goes_on(told: ToldStory) -> bool:
            shares = not (hosts.isdisjoint(told.hosts) and users.isdisjoint(told.users))
            return shares and present.isdisjoint(told.steps) and not _is_over(told, began)

        return [each for each in self.stories if not ids.isdisjoint(each.steps) or each.id in ids or goes_on(each)]

    def _begun(self, own: Sequence[Finding]) -> ToldStory:
        self.stories.append(told := ToldStory(own[0].id, self._mask_name))
        return told

    def _merge(self, other: ToldStory, told: ToldStory) -> None:
        told.hosts, told.users, told.targets = (
            told.hosts + other.hosts,
            told.users + other.users,
            told.targets + other.targets,
        )
        told.steps, told.found_at = told.steps | other.steps, max(told.found_at, other.found_at)
        told.severity = _worst([told.severity, other.severity])
        self.stories.remove(other)


def _grow(told: ToldStory, parts: Sequence[Story], added: Sequence[Finding], merged: list[str]) -> StoryNews | None:
    before = told.severity if told.alerts else None
    telling = [each for each in added if each.severity.level >= min(told.severity.level, MEDIUM)]
    hosts, users = ([name for story in parts for name in getattr(story, side)] for side in ("hosts", "users"))
    spread = bool(telling) and not (set(hosts) <= set(told.hosts) and set(users) <= set(told.users))
    matters = not before or merged or spread or any(_matters(each, told) for each in telling)
    told.severity = _worst([told.severity, *(each.severity for each in added)])
    # What a lesser step brings stays news until an alert has told of it.
    if matters:
        told.hosts, told.users = (
            list(dict.fromkeys(each))[:MOST_LISTED] for each in (told.hosts + hosts, told.users + users)
        )
        told.targets = list(dict.fromkeys(told.targets + [name for each in added for name in _targets(each)]))[
            -MOST_LISTED:
        ]
    steps = told.steps | {each.id: _step(each) for each in added}
    kept = sorted(steps, key=lambda key: (steps[key].severity.level, steps[key].last))[-MOST_LISTED:]
    told.steps = {key: steps[key] for key in sorted(kept, key=lambda key: (steps[key].first, key))}
    if not matters:
        return None
    told.alerts += 1
    return StoryNews(
        id=told.id, update=told.alerts - 1, severity=told.severity, previous_severity=before, hosts=told.hosts,
        users=told.users, steps=[Step(key, each.kind) for key, each in told.steps.items()], merged=merged,
        added=sorted(added, key=lambda each: each.rank),
    )  # fmt: skip


def _matters(finding: Finding, told: ToldStory) -> bool:
    """It makes the story worse, is of a new kind, has a new target, or is a further serious act."""
    step, before, least = _step(finding), told.steps.get(finding.id), min(told.severity.level, MEDIUM)
    kinds = {each.kind for each in told.steps.values() if each.severity.level >= least}
    if step.severity.level > told.severity.level or step.kind not in kinds or _is_over(told, step.first):
        return True
    if step.severity.level > LOW and not set(_targets(finding)) <= set(told.targets):
        return True
    # A step that has only risen to its story's severity is no further act, and nor is one that a restart repeats.
    again = (
        before
        and before.severity == step.severity
        and (before.title_sum != step.title_sum or step.last > before.last + HOUR)
    )
    return step.severity.level >= HIGH and (before is None or bool(again))


def _is_over(told: ToldStory, now: int) -> bool:
    return now - told.found_at > (DAY if told.severity == Severity.LOW else WEEK)


def _targets(finding: Finding) -> list[str]:
    """With the account that an attempt got in as."""
    return [*finding.destinations, *filter(None, [finding.user])]


def _step(finding: Finding) -> ToldStep:
    first, last = map(_seconds, (finding.first_seen, finding.last_seen))
    return ToldStep(finding.kind, finding.severity, first, last, zlib.crc32(finding.title.encode(errors="replace")))


def _seconds(moment: str) -> int:
    return int(datetime.fromisoformat(moment).timestamp())


def _worst(severities: Sequence[Severity]) -> Severity:
    return max(severities, key=lambda each: each.level)
