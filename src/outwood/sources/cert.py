"""Reads user-activity logs (logon, device, file, email and http) and the staff directory beside them."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from typing import Any

import polars as pl

from outwood.errors import InputError
from outwood.formats import values
from outwood.sources.cert_columns import DETAILS, LOGS, is_activity, is_cert, vocabulary
from outwood.formats.batches import LINE, Batch, Vocabulary, plain
from outwood.formats.files import LogFile
from outwood.formats.reading import UnknownFormatError, column_again, frame_batch, peek_columns, read_batches
from outwood.sources.layouts import explained, no_layout
from outwood.formats.tally import Tally
from outwood.formats.times import Clock
from outwood.sources.unread import EMPTY, Stranger, claims_to_be, reason_for, strangers_warnings
from outwood.settings import Settings

WORDS = {
    "logon": ("logon", "login", "signin", "signon", "unlock"),
    "logoff": ("logoff", "logout", "signout", "signoff", "lock"),
    "connect": ("connect", "connected", "insert", "inserted", "mount"),
    "disconnect": ("disconnect", "disconnected", "remove", "removed", "unmount"),
}
# CERT's other files. Outwood judges actions, not personality.
PASSED_OVER = ("psychometric", "decoy_file", "license", "readme")
CERT_SAMPLE = 100
DIRECTORY = pl.Schema({"user": pl.String, "since": pl.Date, "role": pl.String, "email": pl.String})


@dataclass
class ActivityReader:
    """Yields each log's events. Its other fields are complete once the last has been taken."""

    settings: Settings
    advance: Callable[[int], None] = lambda size: None
    files: int = 0
    unread: Counter[str] = field(default_factory=Counter)
    """The other files, by the reason."""
    skipped: int = 0
    rows: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)
    directory: pl.DataFrame = field(default_factory=DIRECTORY.to_frame)

    def read_files(self, files: Iterable[LogFile]) -> Iterator[tuple[str, pl.DataFrame]]:
        for file in self.sort_out(files):
            yield from self.read_log(file)
        self.finish()

    def read_log(self, file: LogFile) -> Iterator[tuple[str, pl.DataFrame]]:
        wanted = vocabulary(self.settings.columns)
        try:
            batches = read_batches(file, wanted, self.advance)
            yield from self._read(batches, file.name, partial(column_again, file, wanted, "date"))
        except UnknownFormatError as error:
            raise explained(error, file.name, self.settings.columns) from None

    def absorb(self, other: "ActivityReader") -> None:
        self.files, self.skipped = self.files + other.files, self.skipped + other.skipped
        self.rows.update(other.rows)
        self.unread.update(other.unread)
        self.warnings += other.warnings

    def sort_out(self, files: Iterable[LogFile]) -> list[LogFile]:
        """Reads the directory, which tells the organisation's mail domains, and returns the logs."""
        wanted = vocabulary(self.settings.columns)
        logs, strangers = [], list[Stranger]()
        for file in files:
            columns = peek_columns(file, wanted)
            if columns >= {"user", "role"} and "date" not in columns:
                self._read_directory(file, wanted)
            elif file.stem in PASSED_OVER and not is_activity(columns):
                self.unread["another of the CERT data's files, which is not used"] += 1
            elif is_activity(columns) or file.named or claims_to_be(file, LOGS):
                logs.append(file)
            elif error := self._why_no_log(file, wanted):
                self.unread[reason_for(error)] += 1
                strangers.append((file.name, str(error)))
            else:
                self.unread[EMPTY] += 1
        self.warnings += strangers_warnings(strangers)
        return logs

    def _why_no_log(self, file: LogFile, wanted: Vocabulary) -> UnknownFormatError | None:
        try:
            batch = next(read_batches(file, wanted, self.advance), None)
        except UnknownFormatError as error:
            return explained(error, file.name, self.settings.columns)
        except InputError as error:
            return UnknownFormatError(error)
        return no_layout(file.name, batch.seen, self.settings.columns) if batch else None

    def read_frame(self, frame: Any) -> Iterator[tuple[str, pl.DataFrame]]:
        yield from self._read([frame_batch(frame, vocabulary(self.settings.columns))], "The data frame")
        self.finish()

    def finish(self) -> None:
        if not self.rows.total():
            raise InputError(
                " ".join([f"Found no events; expected one of the logs {', '.join(LOGS)}.", *self.warnings])
            )

    def _read(
        self, batches: Iterable[Batch], name: str, whole_file: Callable[[], Iterable[pl.Series]] = tuple
    ) -> Iterator[tuple[str, pl.DataFrame]]:
        tally = Tally(name)
        clock = Clock(name, self.settings.date_order, zone=self.settings.timezone, whole_file=whole_file)
        has_machines = True
        for batch in batches:
            tally.reject(batch.malformed, batch.fault)
            rows = self._without_ignored(batch.rows, tally)
            if rows.is_empty():
                continue
            if batch.unended and batch.header and plain(batch.header[-1]) == "content":
                # Free text gives no other sign of having been cut.
                tally.reject(rows[LINE], "the file ends with no line break, so the row may be cut off")
                continue
            log = _which_log(batch, tally, self.settings)
            clock.usual_order = "month-first" if is_cert(rows.head(CERT_SAMPLE)) else None
            has_machines &= "pc" in batch.rows
            types = {"date": clock.value_type, "user": NAME, "pc": NAME, "id": values.TEXT}
            types |= {column: self._detail_type(log, column) for column in DETAILS[log]}
            needed = ("date", "user", *["activity"] * (log == "logon"))
            events = values.typed(rows, types, needed, tally, blanks=batch.header is not None).drop(LINE)
            clock.refuse_day_numbers(events["date"])
            for kind, part in _split_sessions(events) if log == "logon" else [(log, events)]:
                self.rows[kind] += len(part)
                yield kind, part.rename({"date": "time"})
        if not has_machines:
            self.warnings.append(f"{name} has no pc column, so use of other people's machines is not checked in it.")
        self._close(tally)

    def _without_ignored(self, rows: pl.DataFrame, tally: Tally) -> pl.DataFrame:
        """Such rows are often a machine's own doings, so they need no user, nor anything else."""
        is_logon = "activity" in rows and not {"url", "filename", "to"} & set(rows.columns)
        if not is_logon or "ignore" not in self.settings.activities.values():
            return rows
        kept = rows.filter(self._detail_type("logon", "activity").quick(pl.col("activity")).ne_missing("ignore"))
        tally.good += len(rows) - len(kept)
        return kept

    def _detail_type(self, log: str, column: str) -> values.ValueType:
        if column.endswith("_media"):
            return values.FLAG
        if (log, column) != ("logon", "activity"):
            return values.TEXT
        meanings = {word: meaning for meaning, words in WORDS.items() for word in words}
        meanings |= {re.sub(r"[\s_-]", "", word.lower()): meaning for word, meaning in self.settings.activities.items()}

        def meaning(column: pl.Expr) -> pl.Expr:
            word = column.cast(pl.String).str.to_lowercase().str.replace_all(r"[\s_-]", "")
            return word.replace_strict(meanings, default=None, return_dtype=pl.String)

        expected = "Logon, Logoff, Connect, Disconnect or a word under [activities] in the settings"
        return values.ValueType(
            expected, meaning, lambda text: text.to_frame("a").select(meaning(pl.col("a"))).to_series()
        )

    def _read_directory(self, file: LogFile, wanted: Vocabulary) -> None:
        """A file named for a month holds from that month on. Any other holds for all time."""
        month = re.search(r"((?:19|20)\d\d)[-_]?(0[1-9]|1[0-2])", file.stem)
        since = date(int(month[1]), int(month[2]), 1) if month else date.min
        tally = Tally(file.name)
        for batch in read_batches(file, wanted, self.advance):
            tally.reject(batch.malformed, batch.fault)
            staff = values.typed(batch.rows, {"user": NAME, "role": NAME, "email": values.TEXT}, ("user",), tally)
            self.directory = pl.concat([self.directory, staff.with_columns(since=since).select(DIRECTORY.names())])
        self._close(tally)

    def _close(self, tally: Tally) -> None:
        if tally.good or tally.bad:
            self.files += 1
        else:
            self.unread[EMPTY] += 1
        self.skipped += tally.bad
        self.warnings += tally.verdict()


def _name(column: pl.Expr) -> pl.Expr:
    name = column.cast(pl.String).str.strip_chars()
    return pl.when(name != "").then(name)


NAME = values.ValueType("a name", _name, lambda text: text)


def _which_log(batch: Batch, tally: Tally, settings: Settings) -> str:
    """Logon and device logs share their columns, so both are `logon` here."""
    telltales = {"url": "http", "filename": "file", "to": "email", "activity": "logon"}
    logs = [log for column, log in telltales.items() if column in batch.rows]
    missing = [name for name in ("date", "user") if name not in batch.rows]
    if not logs or (missing and (batch.header or not tally.good)):
        raise no_layout(tally.name, batch.seen, settings.columns)
    if len(logs) > 2 or (len(logs) == 2 and "logon" not in logs):
        raise InputError(
            f"{tally.name} has the columns of both {logs[0]} and {logs[1]} logs; expected a file for each."
        )
    return logs[0]


def _split_sessions(events: pl.DataFrame) -> list[tuple[str, pl.DataFrame]]:
    logs = {"logon": ["logon", "logoff"], "device": ["connect", "disconnect"]}
    parts = [(log, events.filter(pl.col("activity").is_in(words))) for log, words in logs.items()]
    return [(log, part) for log, part in parts if len(part)]
