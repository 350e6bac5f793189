"""The verdicts file: one JSON line for each verdict or undoing, only ever added to."""

import getpass
import os
import stat
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import msgspec

from outwood.common.decoding import as_text
from outwood.common.storage.locking import taking_turns
from outwood.errors import InputError
from outwood.settings import Settings, own_verdicts

VERSION = 1
OPENING = '{"version":'
Amount = Annotated[float, msgspec.Meta(ge=0)]


class Pattern(msgspec.Struct, frozen=True, kw_only=True):
    """What a finding's behaviours with one peer were like, at their strongest."""

    peer: str
    grades: dict[str, Amount]
    volumes: dict[str, Amount] = {}


class Subject(msgspec.Struct, frozen=True, kw_only=True):
    """All that a verdict keeps of its finding."""

    title: str
    kind: str
    view: str
    patterns: list[Pattern]


class Verdict(msgspec.Struct, frozen=True, kw_only=True):
    version: int
    id: str
    verdict: Literal["benign", "threat", "undone"]
    why: str
    author: str
    time: datetime
    subject: Subject | None = None

    def __str__(self) -> str:
        called = "benign" if self.verdict == "benign" else "as a threat"
        return f"{self.author} marked {self.id} {called} on {self.time.date()}" + f" ({self.why})" * bool(self.why)


class _Versioned(msgspec.Struct):
    version: int


def verdicts_file(settings: Settings) -> Path:
    return Path(settings.verdicts) if settings.verdicts else own_verdicts()


class Book(NamedTuple):
    verdicts: list[Verdict]
    """Those in force, oldest first."""
    warnings: list[str]


def verdicts_in_force(settings: Settings) -> Book:
    """The account's own file need not exist, nor its home."""
    if not settings.verdicts:
        return Book([], [])
    with suppress(RuntimeError):
        if Path(settings.verdicts) == own_verdicts() and not os.path.exists(settings.verdicts):  # noqa: PTH110
            return Book([], [])
    return read_verdicts(Path(settings.verdicts))


def read_verdicts(path: Path) -> Book:
    """A later verdict replaces its own author's on that finding, and a threat also replaces anyone's benign."""
    try:
        # A missing folder is a mistyped setting or an absent share, and fails here.
        with taking_turns(path):
            content = path.read_bytes() if path.exists() else b""
    except OSError as error:
        raise InputError(f"Cannot read the verdicts in {path}: {error.strerror}.") from None
    # Outwood writes UTF-8. A torn character must not make the whole file pass for another encoding.
    text = content.decode(errors="replace") if content.startswith(OPENING.encode()) else as_text(content)
    lines = {number: line for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    read = {number: _decoded(line, f"Line {number} of {path}") for number, line in lines.items()}
    bad = [number for number, verdict in read.items() if verdict is None]
    if (
        bad
        and not any(OPENING.startswith(line.strip("\0")[: len(OPENING)]) for line in lines.values())
        and not any(read.values())
    ):
        raise InputError(f"Line {bad[0]} of {path} is not a verdict, nor is any other; name a file of verdicts.")
    by_id: dict[str, list[Verdict]] = {}
    for verdict in filter(None, read.values()):
        by_id[verdict.id] = _after(verdict, by_id.pop(verdict.id, []))
    which = f"line {bad[0]}" if len(bad) == 1 else f"{len(bad):,} lines, from line {min(bad, default=0)},"
    warnings = [f"Passed over {which} of {str(path)!r}, where a verdict is torn or misshapen."] * bool(bad)
    return Book([each for standing in by_id.values() for each in standing], warnings)


def _after(verdict: Verdict, standing: list[Verdict]) -> list[Verdict]:
    others = [each for each in standing if each.author != verdict.author]
    if verdict.verdict == "undone":
        # Someone with no verdict of their own on it means the others'.
        return others if len(others) < len(standing) else []
    return [*(each for each in others if each.verdict == "threat"), verdict]


def _decoded(line: str, where: str) -> Verdict | None:
    # An interrupted write, and then one that did not start a new line, leave a whole verdict after a torn one.
    for text in (line, line[max(line.rfind(OPENING), 0) :]):
        with suppress(msgspec.DecodeError):
            if msgspec.json.decode(text, type=_Versioned).version > VERSION:
                raise InputError(f"{where} was written by a newer Outwood; upgrade this one.")
            verdict = msgspec.json.decode(text, type=Verdict)
            return verdict if verdict.subject or verdict.verdict == "undone" else None
    return None


def add_verdict(path: Path, finding_id: str, verdict: str, why: str, subject: Subject) -> list[str]:
    """Returns warnings: of the file, and of each colleague's verdict that this one goes against."""
    if verdict not in ("benign", "threat"):
        raise InputError(f"The verdict is {verdict!r}; expected 'benign' or 'threat'.")
    before = _append(path, finding_id, "benign" if verdict == "benign" else "threat", why, subject)
    against = (each for each in before.verdicts if each.author != author() and each.verdict != verdict)
    fate = "That stays in force until it is undone." if verdict == "benign" else "Yours overrules that."
    return before.warnings + [f"{each}. {fate}" for each in against if each.id == finding_id or _overlap(each, subject)]


def _overlap(verdict: Verdict, subject: Subject) -> bool:
    other = verdict.subject
    peers = {each.peer for each in subject.patterns}
    return bool(other and other.kind == subject.kind and any(each.peer in peers for each in other.patterns))


def undo_verdict(path: Path, finding_id: str, why: str = "") -> list[Verdict]:
    """Returns those that it took back."""
    standing = [each for each in read_verdicts(path).verdicts if each.id == finding_id] if path.exists() else []
    if not standing:
        raise InputError(f"{path} holds no verdict on {finding_id!r}; `outwood mark --list` shows those in force.")
    _append(path, finding_id, "undone", why, None)
    return [each for each in standing if each.author == author()] or standing


def _append(
    path: Path, finding_id: str, verdict: Literal["benign", "threat", "undone"], why: str, subject: Subject | None
) -> Book:
    """Returns what the file held before."""
    entry = Verdict(
        version=VERSION, id=finding_id, verdict=verdict, why=why.strip(), author=author(),
        time=datetime.now(UTC).replace(microsecond=0), subject=subject,
    )  # fmt: skip
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # A setting that names some other file must not spoil it.
        before = read_verdicts(path)
        is_new = not path.exists()
        with taking_turns(path), open(path, "ab+", opener=lambda name, flags: os.open(name, flags, 0o660)) as file:
            if is_new and path.parent.stat().st_mode & stat.S_IWGRP:
                # A folder that the group may write to is a team's, and the usual umask would shut the team out.
                path.chmod(0o660)
            # An editor may have left the last line open.
            file.seek(max(file.tell() - 1, 0))
            file.write(b"\n" * (file.read(1) not in (b"", b"\n")) + msgspec.json.encode(entry) + b"\n")
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot add a verdict to {path}: {getattr(error, 'strerror', error)}.") from None
    return before


def author() -> str:
    """The name under which this account gives verdicts."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "unknown"
