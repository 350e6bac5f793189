"""The verdicts file: one JSON line for each verdict or undoing, only ever added to."""

import getpass
import os
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from outwood.decoding import as_text
from outwood.errors import InputError
from outwood.settings import Settings, own_verdicts
from outwood.storage.locking import taking_turns

VERSION = 1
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


class _Versioned(msgspec.Struct):
    version: int


def verdicts_file(settings: Settings) -> Path:
    return Path(settings.verdicts) if settings.verdicts else own_verdicts()


def verdicts_in_force(settings: Settings) -> list[Verdict]:
    """The account's own file need not exist, nor its home."""
    if not settings.verdicts:
        return []
    with suppress(RuntimeError):
        if Path(settings.verdicts) == own_verdicts() and not os.path.exists(settings.verdicts):  # noqa: PTH110
            return []
    return read_verdicts(Path(settings.verdicts))


def read_verdicts(path: Path) -> list[Verdict]:
    """Those in force, oldest first. A later line about a finding replaces an earlier one."""
    try:
        # A missing folder is a mistyped setting or an absent share, and fails here.
        with taking_turns(path):
            text = as_text(path.read_bytes()) if path.exists() else ""
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot read the verdicts in {path}: {getattr(error, 'strerror', error)}.") from None
    latest: dict[str, Verdict] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            verdict = _decoded(line, f"Line {number} of {path}")
            latest.pop(verdict.id, None)
            latest[verdict.id] = verdict
    return [each for each in latest.values() if each.verdict != "undone"]


def _decoded(line: str, where: str) -> Verdict:
    try:
        if msgspec.json.decode(line, type=_Versioned).version > VERSION:
            raise InputError(f"{where} was written by a newer Outwood; upgrade this one.")
        verdict = msgspec.json.decode(line, type=Verdict)
    except msgspec.DecodeError as error:
        raise InputError(f"{where} is not a verdict ({error}); mend or delete that line.") from None
    if verdict.verdict != "undone" and not verdict.subject:
        raise InputError(f"{where} is not a verdict (it has no subject); mend or delete that line.")
    return verdict


def add_verdict(path: Path, finding_id: str, verdict: str, why: str, subject: Subject) -> None:
    if verdict not in ("benign", "threat"):
        raise InputError(f"The verdict is {verdict!r}; expected 'benign' or 'threat'.")
    _append(path, finding_id, "benign" if verdict == "benign" else "threat", why, subject)


def undo_verdict(path: Path, finding_id: str, why: str = "") -> None:
    if not path.exists() or finding_id not in {each.id for each in read_verdicts(path)}:
        raise InputError(f"{path} holds no verdict on {finding_id!r}; `outwood mark --list` shows those in force.")
    _append(path, finding_id, "undone", why, None)


def _append(
    path: Path, finding_id: str, verdict: Literal["benign", "threat", "undone"], why: str, subject: Subject | None
) -> None:
    entry = Verdict(
        version=VERSION, id=finding_id, verdict=verdict, why=why.strip(), author=_author(),
        time=datetime.now(UTC).replace(microsecond=0), subject=subject,
    )  # fmt: skip
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # A setting that names some other file must not spoil it.
        read_verdicts(path)
        with taking_turns(path), open(path, "ab+", opener=lambda name, flags: os.open(name, flags, 0o660)) as file:
            # An editor may have left the last line open.
            file.seek(max(file.tell() - 1, 0))
            file.write(b"\n" * (file.read(1) not in (b"", b"\n")) + msgspec.json.encode(entry) + b"\n")
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot add a verdict to {path}: {getattr(error, 'strerror', error)}.") from None


def _author() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "unknown"
