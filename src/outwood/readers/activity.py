"""Reads user-activity logs (logon, device, file, email and http) and the staff directory beside them."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import polars as pl

from outwood.errors import InputError
from outwood.readers import values
from outwood.readers.batches import LINE, Batch, Vocabulary, plain
from outwood.readers.files import LogFile
from outwood.readers.formats import UnknownFormatError, frame_batch, peek_columns, read_batches
from outwood.readers.tally import Tally, strangers_warning
from outwood.readers.times import Clock
from outwood.settings import Settings

LOGS = ("logon", "device", "file", "email", "http")
DETAILS = {
    "logon": ("activity",),
    "device": ("activity",),
    "file": ("filename", "activity", "to_removable_media", "from_removable_media"),
    "email": ("to", "cc", "bcc", "from", "attachments", "activity"),
    "http": ("url", "activity"),
}
SPELLINGS = {
    "date": ("timestamp", "datetime", "date_time", "time"),
    "user": ("user_id", "username", "user_name", "account"),
    "pc": ("computer", "machine", "hostname", "workstation"),
    "activity": ("action",),
    "filename": ("file_name",),
    **dict.fromkeys(["id", "url", "to", "cc", "bcc", "from", "attachments"], ()),
    **dict.fromkeys(["to_removable_media", "from_removable_media", "role", "email"], ()),
}
WORDS = {
    "logon": ("logon", "login", "signin", "signon", "unlock"),
    "logoff": ("logoff", "logout", "signout", "signoff", "lock"),
    "connect": ("connect", "connected", "insert", "inserted", "mount"),
    "disconnect": ("disconnect", "disconnected", "remove", "removed", "unmount"),
}
# CERT's other files. Outwood judges actions, not personality.
PASSED_OVER = ("psychometric", "decoy_file", "license", "readme")
DIRECTORY = pl.Schema({"user": pl.String, "since": pl.Date, "role": pl.String, "email": pl.String})


def vocabulary(renamed: Mapping[str, str]) -> Vocabulary:
    """A mapping may be for every log, as in `user`, or for one, as in `logon.user`."""
    theirs: dict[str, list[str]] = {}
    for name, spelling in renamed.items():
        theirs.setdefault(without_log(name), []).append(spelling)
    return Vocabulary({name: [*theirs.get(name, []), name, *others] for name, others in SPELLINGS.items()}, hints={})


def without_log(name: str) -> str:
    return re.sub(f"^(?:{'|'.join(LOGS)}|ldap)_(?=.)", "", plain(name))


def is_activity(columns: set[str]) -> bool:
    return (
        "user" in columns and bool(columns & {"date", "pc"}) and bool(columns & {"activity", "filename", "url", "to"})
    )


@dataclass
class ActivityReader:
    """Yields each log's events. Its other fields are complete once the last has been taken."""

    settings: Settings
    advance: Callable[[int], None] = lambda size: None
    files: int = 0
    skipped: int = 0
    rows: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)
    directory: pl.DataFrame = field(default_factory=DIRECTORY.to_frame)

    def read_files(self, files: Iterable[LogFile]) -> Iterator[tuple[str, pl.DataFrame]]:
        for file in self.sort_out(files):
            yield from self.read_log(file)
        self.finish()

    def read_log(self, file: LogFile) -> Iterator[tuple[str, pl.DataFrame]]:
        return self._read(read_batches(file, vocabulary(self.settings.columns), self.advance), file.name)

    def absorb(self, other: "ActivityReader") -> None:
        self.files, self.skipped = self.files + other.files, self.skipped + other.skipped
        self.rows.update(other.rows)
        self.warnings += other.warnings

    def sort_out(self, files: Iterable[LogFile]) -> list[LogFile]:
        """Reads the directory, which tells the organisation's mail domains, and returns the logs."""
        wanted = vocabulary(self.settings.columns)
        logs, strangers = [], []
        seen = {file: peek_columns(file, wanted) for file in files if file.stem not in PASSED_OVER}
        for file, columns in seen.items():
            if columns >= {"user", "role"} and "date" not in columns:
                self._read_directory(file, wanted)
            elif is_activity(columns) or file.named or file.stem in LOGS:
                logs.append(file)
            else:
                strangers.append(file.name)
        self.warnings += strangers_warning(strangers, "activity logs")
        return logs

    def read_frame(self, frame: Any) -> Iterator[tuple[str, pl.DataFrame]]:
        yield from self._read([frame_batch(frame, vocabulary(self.settings.columns))], "The data frame")
        self.finish()

    def finish(self) -> None:
        if not self.rows.total():
            raise InputError(
                " ".join([f"Found no events; expected one of the logs {', '.join(LOGS)}.", *self.warnings])
            )

    def _read(self, batches: Iterable[Batch], name: str) -> Iterator[tuple[str, pl.DataFrame]]:
        tally, clock = Tally(name), Clock(name, self.settings.date_order, zone=self.settings.timezone)
        has_machines = True
        for batch in batches:
            tally.reject(batch.malformed, batch.fault)
            if batch.rows.is_empty():
                continue
            if batch.unended and batch.header and plain(batch.header[-1]) == "content":
                # Free text gives no other sign of having been cut.
                tally.reject(batch.rows[LINE], "the file ends with no line break, so the row may be cut off")
                continue
            log = _which_log(batch, tally)
            has_machines &= "pc" in batch.rows
            types = {"date": clock.value_type, "user": NAME, "pc": NAME, "id": values.TEXT}
            types |= {column: self._detail_type(log, column) for column in DETAILS[log]}
            needed = ("date", "user", *["activity"] * (log == "logon"))
            events = values.typed(batch.rows, types, needed, tally, blanks=batch.header is not None).drop(LINE)
            clock.refuse_day_numbers(events["date"])
            for kind, part in _split_sessions(events) if log == "logon" else [(log, events)]:
                self.rows[kind] += len(part)
                yield kind, part.rename({"date": "time"})
        if not has_machines:
            self.warnings.append(f"{name} has no pc column, so use of other people's machines is not checked in it.")
        self._close(tally)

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
        self.files += 1
        self.skipped += tally.bad
        self.warnings += filter(None, [tally.verdict()])


def _name(column: pl.Expr) -> pl.Expr:
    name = column.cast(pl.String).str.strip_chars()
    return pl.when(name != "").then(name)


NAME = values.ValueType("a name", _name, lambda text: text)


def _which_log(batch: Batch, tally: Tally) -> str:
    """Logon and device logs share their columns, so both are `logon` here."""
    telltales = {"url": "http", "filename": "file", "to": "email", "activity": "logon"}
    logs = [log for column, log in telltales.items() if column in batch.rows]
    missing = [name for name in ("date", "user") if name not in batch.rows]
    if not logs or (missing and (batch.header or not tally.good)):
        raise UnknownFormatError(
            f"{tally.name} has no {' or '.join(missing or telltales)} column; expected date, user, and one of"
            f" {', '.join(telltales)}, or their names here under [columns] in the --config file."
        )
    if len(logs) > 2 or (len(logs) == 2 and "logon" not in logs):
        raise InputError(
            f"{tally.name} has the columns of both {logs[0]} and {logs[1]} logs; expected a file for each."
        )
    return logs[0]


def _split_sessions(events: pl.DataFrame) -> list[tuple[str, pl.DataFrame]]:
    logs = {"logon": ["logon", "logoff"], "device": ["connect", "disconnect"]}
    parts = [(log, events.filter(pl.col("activity").is_in(words))) for log, words in logs.items()]
    return [(log, part) for log, part in parts if len(part)]
