"""The loop of `outwood watch`: read what is new, judge the windows, emit what is new or worse, checkpoint."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec
from filelock import lock_descriptor

from outwood.analysis.behaviours.view import Scene
from outwood.analysis.ranking.filters import LeftOut
from outwood.analysis.ranking.pipeline import Pipeline, Ranking
from outwood.common import units
from outwood.common.storage.bundle import reading_bundle, write_bundle
from outwood.common.units import MICROSECONDS
from outwood.engines.counts import is_record
from outwood.engines.job import Job
from outwood.engines.live.checkpoint import Checkpoint
from outwood.engines.live.emitted import EmittedActs, unrecorded
from outwood.engines.live.followers import FileFollower, Follower, PipeFollower
from outwood.engines.live.migrations import from_version_1, from_version_2
from outwood.engines.live.outbox import Outbox
from outwood.engines.live.parsing import ParsedChunk
from outwood.engines.live.state import WatchState
from outwood.engines.live.told_stories import ToldStories
from outwood.engines.live.window import MOST_SUMMARIES, Window
from outwood.engines.spark.streaming import SparkFollower
from outwood.errors import InputError, os_errors
from outwood.findings.record import Finding
from outwood.logs.events.kind import Events
from outwood.logs.formats.files import STANDARD_INPUT
from outwood.logs.reading.inventory import Inventory
from outwood.outliers.algorithms.precompiling import load_both
from outwood.outputs.alerts import Receiver, alert_of
from outwood.outputs.stream import FindingStream

FORMAT, VERSION = "Outwood watch state", 3
CHECKPOINT_SECONDS = 10
# While catching up, a window is judged after this share of its length, or once it holds this many more summaries
# than it may keep. However well its rows shrink, it waits for no more than the last number of them.
JUDGE_EVERY_SHARE, MOST_EXCESS, MOST_UNJUDGED = 0.25, 600_000, 4_000_000


@dataclass
class Watch:
    path: str
    job: Job
    window_seconds: int
    warm_up_seconds: int
    state: Path | None
    stream: FindingStream
    tell: Callable[[str], None]
    after_emitting: Callable[[list[Finding], Ranking], None]
    receivers: Sequence[Receiver] = ()

    def __post_init__(self) -> None:
        self.held, self.progress = WatchState(self.job, self.window_seconds), Checkpoint({}, {}, 0, 0)
        self._format = FORMAT + " for Spark" * (self.job.engine == "spark"), VERSION
        self.pipeline = Pipeline(self.job.catalogue, self.job.spec, self.job.seed, only_new=self.job.filters.new)
        self.emitted = EmittedActs(self.job.mask)
        self.stories = ToldStories([], self.job.mask)
        self.reader = self.job.reader(lenient=True)
        self.outbox = Outbox(self.receivers, self.tell, self.state)
        self._told: set[str] = set()
        self._read = Inventory()
        self._allowed: dict[bool, int] = {}
        self._left_out: dict[bool, LeftOut] = {}
        self._saved_at, self._unsaved = time.monotonic(), False

    def run(self, stop: threading.Event, once: bool) -> None:
        own = {path.resolve() for path in (self.state, self.stream.path) if path}
        local = PipeFollower if self.path == STANDARD_INPUT else FileFollower
        kind = SparkFollower if self.job.engine == "spark" else local
        follower = kind(self.path, self.job, self.reader, own, stop, once)
        with self._sole_use():
            self._resume(once)
            load_both()
            with self.outbox.sending(stop):
                self._follow(follower)
                if once and self._lacks_records:
                    raise self._read.nothing_to_judge()
                if self.state is None:
                    self._judge(final=True)
            self._checkpoint(now=True)
        allowed = max(self._allowed.values(), default=0)
        hidden = f" Allow rules hide {units.counted(allowed, 'finding')}." * bool(allowed)
        if (left_out := max(self._left_out.values(), default=LeftOut())).findings:
            hidden += f" {self.job.filters.warning(left_out)}"
        records = units.counted(self._records, "record")
        copies = f", {self.progress.copies:,} dropped as copies" * bool(self.progress.copies)
        self.tell(f"Stopped after {records}, {self.progress.skipped:,} skipped{copies}.{hidden}")
        if self.outbox.waiting:
            unsent = f"{units.counted(self.outbox.waiting, 'alert')} could not be sent"
            if self.state is None:
                raise InputError(f"{unsent}; name a file with --state, which keeps alerts for the next run.")
            self.tell(f"warning: {unsent} yet, and will be when the watch starts again.")

    @property
    def _lacks_records(self) -> bool:
        return any(self._read.rows.values()) and not self._records

    @property
    def _records(self) -> int:
        beside = sum(self.progress.by_kind[each.name] for each in self._counted if each.beside)
        return (self.progress.records + beside) or self.progress.beside

    @property
    def _counted(self) -> list[Events]:
        """The kinds of event that have come, and that a hunt would count as records."""
        held = {each.digest.events for each in self.held.windows if self.progress.by_kind.get(each.digest.events.name)}
        return [each for each in held if is_record(each, held)]

    def _follow(self, follower: Follower) -> None:
        with closing(follower.steps(self.progress)) as steps:
            for step in steps:
                for parsed in step or ():
                    self._add(parsed)
                if step is None:
                    self._caught_up(follower, final=False)
                elif self._far_behind():
                    self._judge(catching_up=True)
        self._caught_up(follower, final=True)

    def _caught_up(self, follower: Follower, final: bool) -> None:
        if not follower.stop.is_set():
            self._judge(final)
            if self._lacks_records and not follower.once:
                self._tell_once(f"warning: {self._read.nothing_to_judge()}")
        if not self._saves_next(final):
            self._checkpoint()

    def _saves_next(self, final: bool) -> bool:
        """A watch saves its state as it ends, though only after it has waited for its receivers."""
        return final and not self.receivers

    @contextmanager
    def _sole_use(self) -> Iterator[None]:
        if self.state is None:
            yield
            return
        with os_errors(f"Cannot keep state in {self.state}"):
            lock = self.state.with_name(f".{self.state.name}.lock").open("w")
        with lock:
            if not lock_descriptor(lock.fileno(), blocking=False):
                raise InputError(f"Another watch is using {self.state}; stop it, or name another --state.")
            yield

    def _resume(self, once: bool) -> None:
        if self.state and self.state.exists():
            with reading_bundle(self.state, *self._format, "delete it to start afresh") as (note, tables):
                progress = note["progress"]
                if note["version"] == 1:
                    progress, tables = from_version_1(progress, tables)
                if note["version"] <= 2:
                    progress, tables = from_version_2(progress, tables)
                self.progress = msgspec.convert(progress, Checkpoint)
                self.emitted.restore(tables.pop(self.emitted.name))
                unused = self.held.restore(self.progress.clocks, tables)
            self.tell(f"Resuming after {units.counted(self._records, 'record')}, from {self.state}.")
            self.stories = ToldStories(self.progress.stories, self.job.mask)
            self.outbox.restore(self.progress.alerts)
            if unused:
                self.tell(f"warning: No view reads {units.listed(unused)} any more, so that past is forgotten.")
        elif self.warm_up_seconds and not once:
            self.tell(f"With no baseline, findings start after {units.duration(self.warm_up_seconds)} of logs.")
        written = self.stream.written_since(self.progress.output_size)
        self.emitted.add(unrecorded((key, severity, 0, "") for key, severity in written))

    def _add(self, parsed: ParsedChunk) -> None:
        # Wrong input is refused at its start. Later on, a few lines of junk must not stop the watch.
        if parsed.wrong_input and not self.progress.records:
            raise InputError(self.job.mask.message(parsed.fault, [parsed.name]))
        if parsed.fault:
            self._warn_once(parsed.fault, [parsed.name])
        inventory, progress, (taken, copies) = parsed.inventory, self.progress, self.held.add(parsed)
        for warning in inventory.warnings:
            self.tell(self.job.mask.message(f"warning: {warning}", [parsed.name]))
        for check, warning in inventory.checks_off.items():
            self._warn_once(warning, [parsed.name], check)
        for limits in filter(None, inventory.sources.values()):
            self._tell_once(limits)
        self._read.rows.update(inventory.rows)
        self._unsaved |= bool(parsed.parts)
        progress.records += sum(count for events, count in taken.items() if not events.beside)
        progress.beside += sum(count for events, count in taken.items() if events.beside)
        progress.by_kind |= {each.name: progress.by_kind.get(each.name, 0) + taken[each] for each in taken}
        progress.copies += sum(copies[each] for each in copies if not each.beside or each.whole in self._counted)
        progress.skipped += inventory.skipped

    def _started(self, history: bool) -> list[Window]:
        return [each for each in self.held.windows if each.is_history == history and each.clock.latest]

    @property
    def _pacing(self) -> list[Window]:
        """The windows that tell the time. A dns log may be read far ahead of its conn log, so it yields to that."""
        recent = self._started(history=False)
        return [each for each in recent if not each.digest.events.beside] or recent

    def _is_crowded(self, window: Window) -> bool:
        return window.clock.unjudged >= MOST_UNJUDGED or self.held.size(window) >= MOST_SUMMARIES + MOST_EXCESS

    def _far_behind(self) -> bool:
        for window in (each for each in self._started(history=False) if each.clock.unjudged):
            moved = 0 if window.digest.events.beside else (window.now - window.clock.judged_at) / max(window.length, 1)
            if self._is_crowded(window) or moved >= JUDGE_EVERY_SHARE or moved <= -1:
                return True
        return False

    def _due(self, final: bool, catching_up: bool) -> list[Window]:
        """Histories lie in several files, each of which may span months, so they wait until all have been read."""
        history, recent = self._started(history=True), self._started(history=False)
        span = max((each.clock.latest - each.clock.began for each in self._pacing), default=0)
        crowded = any(map(self._is_crowded, recent))
        due = recent if final or crowded or span >= self.warm_up_seconds * MICROSECONDS else []
        due = due + history * (not catching_up and any(each.clock.unjudged for each in history))
        return due if any(each.clock.unjudged for each in due) else []

    def _judge(self, final: bool = False, catching_up: bool = False) -> None:
        """Every row is judged at least once before it is forgotten, however late it came."""
        if not (windows := self._due(final, catching_up)):
            return
        scene = self.held.scene(windows)
        ranking = self._ranked(scene, catching_up) if scene.summaries else None
        if ranking and self.emitted.adopt(ranking):
            ranking = self._ranked(scene := self.held.scene(windows), catching_up)
        findings = self._emit(ranking, windows) if ranking else []
        thinners = self.held.thinners(windows, scene, ranking)
        del scene, ranking
        if self.held.trim(windows, thinners):
            self._tell_once("warning: The window is full, so the least suspicious behaviours leave it early.")
        if not self._saves_next(final):
            self._checkpoint(now=bool(findings))

    def _ranked(self, scene: Scene, catching_up: bool) -> Ranking:
        if baseline := scene.baseline:
            learned = {digest for view in self.job.catalogue.views if view.is_in(baseline) for digest in view.digests}
            met = any(each.clock.latest for each in self.held.windows if each.digest in learned)
            # The baseline is refused only if it fits none of the logs, and not for those that are judged just now.
            if (met or catching_up or not self.progress.records) and not any(
                digest.name in scene.summaries for digest in learned
            ):
                scene.baseline = None
                self._warn_once("The baseline holds nothing of some of these logs, so those are judged alone.", [])
        return self.pipeline(scene, self.emitted.rows)

    def _emit(self, ranking: Ranking, windows: list[Window]) -> list[Finding]:
        mask, order = self.job.mask, self.job.filters.passed(ranking)
        news = order.filter("unannounced")
        findings = ranking.findings(news, mask) if len(news) else []
        if self.receivers:
            now = max(each.now for each in windows) // MICROSECONDS
            self.outbox.add(list(map(alert_of, self.stories.news(ranking, findings, now))))
        if findings:
            if self.receivers:
                # A restart takes what is in the output as done, so the alerts are saved first.
                self._checkpoint(now=True)
            self.stream.write(findings, self.emitted.sent([each.id for each in findings]))
            self.after_emitting(findings, ranking)
        self.emitted.remember(ranking, order, {each.digest.name: (each.now, self.held.leap(each)) for each in windows})
        of_history = any(each.is_history for each in windows)
        self._allowed[of_history], self._left_out[of_history] = ranking.allowed, LeftOut.of(ranking, order)
        # Hours that lie ahead of the clock are not missing, but yet to be read.
        until = max((each.now for each in self._pacing), default=2**62)
        for topic, warning in ranking.health(mask, until).warnings.items():
            self._warn_once(warning, [], topic)
        return findings

    def _checkpoint(self, now: bool = False) -> None:
        alerts = self.outbox.saved()
        unsaved = self._unsaved or alerts != self.progress.alerts
        if self.state and (now or (unsaved and time.monotonic() - self._saved_at >= CHECKPOINT_SECONDS)):
            self.progress.alerts, self.progress.stories = alerts, self.stories.stories
            self.progress.output_size, self.progress.clocks = self.stream.size, self.held.clocks
            tables = self.held.saved() | {self.emitted.name: self.emitted.rows}
            write_bundle(self.state, *self._format, {"progress": msgspec.to_builtins(self.progress)}, tables)
            self._saved_at, self._unsaved = time.monotonic(), False

    def _warn_once(self, warning: str, files: list[str], topic: str = "") -> None:
        self._tell_once(self.job.mask.message(f"warning: {warning}", files), topic)

    def _tell_once(self, message: str, topic: str = "") -> None:
        if (topic or message) not in self._told and len(self._told) < 1000:
            self._told.add(topic or message)
            self.tell(message)
