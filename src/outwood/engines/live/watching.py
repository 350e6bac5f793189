"""The loop of `outwood watch`: read what is new, judge the window, emit what is new or worse, checkpoint."""

import fcntl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import ClassVar

import polars as pl

from outwood import units
from outwood.detectors.forest import load_kernels
from outwood.engines.copies import Seen, keys_of
from outwood.engines.job import Job
from outwood.engines.live.checkpoint import Progress, checked_progress, checked_tables
from outwood.engines.live.following import FileFollower, PipeFollower
from outwood.engines.live.intake import Intake, take_piece
from outwood.engines.live.window import Window
from outwood.errors import InputError
from outwood.findings.record import Finding, finding_id
from outwood.formats.files import STANDARD_INPUT, find_files
from outwood.formats.times import MICROSECONDS
from outwood.outputs.stream import FindingStream
from outwood.ranking.pipeline import Judge, Verdict
from outwood.sources import zeek_columns
from outwood.storage.bundle import reading_bundle, write_bundle
from outwood.views.baseline import Normal
from outwood.views.traffic.summaries import IS_LOOKUP

FORMAT, VERSION = "Outwood watch state", 2
POLL_SECONDS = 0.2
CHECKPOINT_SECONDS = 10
# While catching up, the window is judged after this many rows, or this share of its length.
JUDGE_EVERY_ROWS, JUDGE_EVERY_SHARE = 600_000, 0.25
# A finding that has been gone this long is news again.
FORGET_AFTER = 7 * 86_400 * MICROSECONDS
MOST_REMEMBERED = 100_000
NO_CONNECTIONS = "Found no connection records, only other logs; nothing is judged without a Zeek conn log."


@dataclass
class Watch:
    state_format: ClassVar[tuple[str, int]] = FORMAT, VERSION

    path: str
    job: Job
    window_seconds: int
    warm_up_seconds: int
    state: Path | None
    stream: FindingStream
    tell: Callable[[str], None]
    after_emitting: Callable[[list[Finding]], None]

    def __post_init__(self) -> None:
        self.window, self.progress, self.seen = Window(self.window_seconds), Progress(), Seen()
        self.judge = Judge(self.job.settings, self.job.spec, self.job.seed, self.job.normal(Normal))
        self.vocabulary = zeek_columns.vocabulary(self.job.settings.columns)
        self._told: set[str] = set()
        self._rows_read = 0
        self._saved_at, self._saved_records, self._allowed = time.monotonic(), 0, 0

    def run(self, stop: threading.Event, once: bool) -> None:
        self._check_path()
        with self._sole_use():
            self._resume()
            load_kernels()
            self._follow(stop, once)
            if once and self._lacks_connections:
                raise InputError(NO_CONNECTIONS)
            if self.state is None and self.progress.unjudged:
                self._judge(final=True)
            self._checkpoint(now=True)
        hidden = f" Allow rules hide {units.counted(self._allowed, 'finding')}." * bool(self._allowed)
        records = units.counted(self.progress.records, "record")
        copies = f", {self.progress.copies:,} dropped as copies" * bool(self.progress.copies)
        self.tell(f"Stopped after {records}, {self.progress.skipped:,} skipped{copies}.{hidden}")

    @property
    def _lacks_connections(self) -> bool:
        return self._rows_read > 0 and not self.progress.records

    def _check_path(self) -> None:
        if "://" in self.path:
            raise InputError(f"The local engine follows only local files; add --engine spark to watch {self.path}.")
        find_files([self.path])

    def _follow(self, stop: threading.Event, once: bool) -> None:
        own = {path.resolve() for path in (self.state, self.stream.path) if path}
        follower = (
            PipeFollower(self.vocabulary)
            if self.path == STANDARD_INPUT
            else FileFollower(self.path, self.vocabulary, self.progress.cursors, own)
        )
        ended = False
        while not stop.is_set() and not ended:
            started, idle = time.monotonic(), True
            for piece in follower.pieces(last_pass=once):
                idle = idle and bool(piece.trouble)
                self._add(take_piece(piece, self.job.settings, self.seen.copies_among), from_start=piece.line == 1)
                if self._far_behind():
                    self._judge()
                if stop.is_set():
                    break
            looked = time.monotonic() - started if idle else 0
            ended = not stop.is_set() and (follower.finished or (once and self.path != STANDARD_INPUT))
            if self.progress.unjudged and not stop.is_set():
                self._judge(final=ended)
            if self._lacks_connections and not once and not stop.is_set():
                self._tell_once(f"warning: {NO_CONNECTIONS}")
            self._checkpoint()
            # Looking through a large archive must not take all of a core.
            stop.wait(0 if ended else max(POLL_SECONDS, 4 * looked))

    @contextmanager
    def _sole_use(self) -> Iterator[None]:
        if self.state is None:
            yield
            return
        try:
            lock = self.state.with_name(f".{self.state.name}.lock").open("w")
        except OSError as error:
            raise InputError(f"Cannot keep state in {self.state}: {error.strerror}.") from None
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"Another watch is using {self.state}; stop it, or name another --state.") from None
            yield

    def _resume(self) -> None:
        if self.state and self.state.exists():
            with reading_bundle(self.state, *self.state_format, "delete it to start afresh") as (note, tables):
                self.progress = checked_progress(note["progress"], type(self.progress))
                fitted = checked_tables(tables)
                self.seen = Seen(fitted.pop("seen", self.seen.keys))
                self.window = Window.restored(self.window_seconds, fitted)
            self.tell(f"Resuming after {units.counted(self.progress.records, 'record')}, from {self.state}.")
        elif self.warm_up_seconds:
            self.tell(f"With no baseline, findings start after {units.duration(self.warm_up_seconds)} of logs.")
        self._saved_records = self.progress.records
        for key, severity in self.stream.written_since(self.progress.output_size):
            self.progress.emitted[key] = max(severity, self._emitted_severity(key)), 0

    def _emitted_severity(self, key: str) -> int:
        return self.progress.emitted.get(key, (-1, 0))[0]

    def _add(self, intake: Intake, from_start: bool) -> None:
        if intake.fault:
            fault = self.job.mask.message(str(intake.fault), [intake.name])
            # Wrong input is refused at its start. Later on, a few lines of junk must not stop the watch.
            if from_start and not intake.stranger and not self.progress.records:
                raise InputError(fault)
            self._tell_once(f"warning: {fault}")
        for rows in intake.summaries:
            self.window.add(rows)
        for rows in intake.still_open:
            # A connection's closed row may have been read first.
            closed = keys_of(rows, 0)["identity"].is_in(self.seen.keys["identity"].implode())
            self.window.add_open(rows.filter(~closed))
        for rows in intake.closed:
            self.window.close(rows)
        for rows in intake.unlabelled:
            self.window.add_unlabelled(rows)
        for rows in intake.labels:
            self.window.add_labels(rows)
        self.window.background.absorb(intake.background)
        if intake.trouble:
            self._warn_of(intake.name, intake.trouble)
        for warning in intake.warnings:
            self.tell(self.job.mask.message(f"warning: {warning}", [intake.name]))
        for check, warning in intake.checks_off.items():
            self._warn_once(warning, [intake.name], check)
        self._rows_read += intake.rows
        self.progress.began = min(filter(None, (self.progress.began, intake.began)), default=0)
        self.progress.records += intake.records
        self.progress.unjudged += intake.records + intake.lookups * bool(self.progress.records)
        self.progress.skipped += intake.skipped
        self.progress.copies += intake.copies

    def _far_behind(self) -> bool:
        moved = (self.window.now - self.progress.judged_at) / (self.window_seconds * MICROSECONDS)
        passed = moved >= JUDGE_EVERY_SHARE or (moved <= -1 and self.window.now > 0)
        return self.progress.unjudged >= JUDGE_EVERY_ROWS or (passed and self.progress.unjudged > 0)

    def _judge(self, final: bool = False) -> None:
        """Every row is judged at least once before it is forgotten, however late it came."""
        progress, summaries = self.progress, self.window.summaries()
        now = self.window.now or progress.judged_at
        if summaries is None:
            return
        latest = summaries.select(pl.col("last").filter(~IS_LOOKUP).max()).item() or 0
        warm = final or latest - progress.began >= self.warm_up_seconds * MICROSECONDS
        if not warm and progress.unjudged < JUDGE_EVERY_ROWS:
            return
        verdict = self.judge(summaries, self.window.background)
        keys = [finding_id(self.job.mask("id", identity)) for identity in verdict.order["finding"]]
        worse = [
            severity > self._emitted_severity(key)
            for key, severity in zip(keys, verdict.order["severity"], strict=True)
        ]
        if findings := verdict.findings(verdict.order.filter(pl.Series(worse, dtype=pl.Boolean)), self.job.mask):
            self.stream.write(findings, progress.emitted.keys())
            self.after_emitting(findings)
        before = progress.judged_at
        self._remember(dict(zip(keys, verdict.order["severity"], strict=True)), before, now)
        progress.judged_at, progress.unjudged, self._allowed = now, 0, verdict.allowed
        # Hours that lie ahead of the clock are not missing, but yet to be read.
        for fault, warning in verdict.sensor(self.job.mask, until=now)[1].items():
            self._warn_once(warning, [], fault)
        inside, found = verdict.inside, _ends_in_findings(verdict)
        del verdict, summaries
        if self.window.trim(before, now, inside, found):
            self._tell_once("warning: The window is full, so the least suspicious conversations leave it early.")
        self._checkpoint(now=bool(findings))

    def _remember(self, found: dict[str, int], before: int, now: int) -> None:
        # A leap of the clock is no time in which a finding was gone.
        leap = now - before if self.window.leapt(before, now) else 0
        earlier = [(severity, at + leap if at else now, key) for key, (severity, at) in self.progress.emitted.items()]
        gone = sorted((each for each in earlier if each[2] not in found and now - each[1] < FORGET_AFTER), reverse=True)
        # What is still found is never forgotten, or it would be emitted at every judgement.
        self.progress.emitted = {key: (severity, at) for severity, at, key in gone[:MOST_REMEMBERED]} | {
            key: (max(severity, self._emitted_severity(key)), now) for key, severity in found.items()
        }

    def _checkpoint(self, now: bool = False) -> None:
        due = self.progress.records != self._saved_records and time.monotonic() - self._saved_at >= CHECKPOINT_SECONDS
        if self.state and (now or due):
            self.progress.output_size = self.stream.size
            tables = self.window.saved() | {"seen": self.seen.keys}
            write_bundle(self.state, *self.state_format, {"progress": asdict(self.progress)}, tables)
            self._saved_at, self._saved_records = time.monotonic(), self.progress.records

    def _warn_of(self, file: str, trouble: str) -> None:
        self._warn_once(f"{file}: {trouble}", [file])

    def _warn_once(self, warning: str, files: list[str], topic: str = "") -> None:
        self._tell_once(self.job.mask.message(f"warning: {warning}", files), topic)

    def _tell_once(self, message: str, topic: str = "") -> None:
        if (topic or message) not in self._told and len(self._told) < 1000:
            self._told.add(topic or message)
            self.tell(message)


def _ends_in_findings(verdict: Verdict) -> list[pl.DataFrame]:
    """For each view, the addresses in its findings, as text. A conversation's destination may be a name."""
    ends = []
    for view, table in verdict.found.items():
        columns = {"source": "source", "destination": "address" if "address" in table else "destination"}
        ends.append(
            table.select(
                "severity", **{end: pl.col(columns[end]).cast(pl.String) for end in columns if end in view.key}
            )
        )
    return ends
