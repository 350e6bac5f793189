"""The layout of the folder that `outwood convert` writes. It needs no polars, so that a query starts at once.

Each table has a folder of Parquet parts. `INTERNAL` has the parts of all else that was learnt in reading the logs.
"""

import json
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

import msgspec

from outwood.errors import InputError, os_errors

if TYPE_CHECKING:
    from outwood.logs.formats.files import LogFile

FORMAT, VERSION = "outwood events", 1
MANIFEST, INTERNAL, ENDING = "outwood-events.json", "_internal", ".outwood.parquet"
LABELS, COPIES, BACKGROUND, HUNT, FINDINGS = "_labels", "_copies.", "_background.", "_hunt.", "findings"
"""Tables, and the starts of their names. Those that start with an underscore are internal."""
ORIGIN = FILE_NUMBER, LOG, STILL_OPEN = "_file", "_log", "_open"
"""How an event was read, which it takes to find its copies and its matches again. Users' tables leave these out."""
LOCAL_TIME = "_local_ts"
# Only people's activity is called a logon within Outwood. Most users look under that name for the other kind.
TABLE_NAMES = {"authentication": "logon", "logon": "session"}


class Manifest(msgspec.Struct, kw_only=True):
    format: str = FORMAT
    version: int = VERSION
    sizes: dict[str, int]
    """Of each part, by its path in the folder."""
    rows: dict[str, int]
    """By table."""
    span: tuple[int, int] | None
    """The times of the first event and the last."""
    inventory: dict[str, Any]
    settings: dict[str, str]
    """The time zone, and hashes of the other settings that decide how logs are read."""
    warnings: list[str] = []
    """What a user should be told of how the logs were read."""
    hunted_with: str = ""
    """If the folder holds findings, the fingerprint of all that they depend on."""

    @property
    def damaged(self) -> list[str]:
        """The logs that could not be read in full."""
        return [each["path"] for each in self.inventory["entries"] if each["damaged"]]


class Folder(msgspec.Struct, frozen=True):
    """One on this machine."""

    path: Path
    manifest: Manifest

    def parts(self, table: str) -> list[Path]:
        return [self.path / name for name in self.manifest.sizes if table_of(name) == table]

    @property
    def tables(self) -> list[str]:
        """Those of events."""
        return [name for name in self.manifest.rows if not name.startswith("_") and name != FINDINGS]

    def save(self) -> None:
        (file := self.path / MANIFEST).touch(0o600)
        file.write_text(json.dumps(msgspec.to_builtins(self.manifest), indent=1))


class ManifestError(InputError):
    """No part of such a folder may be used."""


def table_name(events: str) -> str:
    """A plug-in may give its kind of event any name."""
    return TABLE_NAMES.get(events) or re.sub(r"\W", "_", events.lower(), flags=re.ASCII).lstrip("_")


def part_name(table: str, number: int) -> str:
    return f"{INTERNAL if table.startswith('_') else table}/{table.lstrip('_')}-{number:05}{ENDING}"


def table_of(part: str) -> str:
    *_, folder, name = ["", *part.replace("\\", "/").split("/")]
    return "_" * (folder == INTERNAL) + name.rpartition("-")[0]


def is_converted(file: "LogFile") -> bool:
    return file.path is not None and file.path.name.endswith((ENDING, MANIFEST))


def read_manifest(text: bytes, name: str) -> Manifest:
    try:
        note = json.loads(text)
        if note["format"] != FORMAT:
            raise ValueError
        if note["version"] > VERSION:
            raise ManifestError(f"{name} has format {note['version']}, from a newer Outwood; upgrade to read it.")
        manifest = msgspec.convert(note, Manifest)
        # A folder from somebody else must not lead to files outside it.
        if not all(re.fullmatch(rf"\w+/[\w.]+-\d+{re.escape(ENDING)}", each) for each in manifest.sizes):
            raise ValueError
    except ManifestError:
        raise
    except (ValueError, LookupError, TypeError, RecursionError):
        raise ManifestError(f"{name} is damaged; convert the logs again.") from None
    return manifest


def open_folder(path: Path) -> Folder | None:
    """None unless it holds converted logs, and nothing else but hidden files."""
    with os_errors(f"Cannot read {path}"):
        if not (file := path / MANIFEST).is_file():
            return None
        manifest = read_manifest(file.read_bytes(), str(file))
        held = {each.relative_to(path).as_posix() for each in path.rglob("*") if each.is_symlink() or each.is_file()}
    others = held - {MANIFEST, *manifest.sizes}
    return Folder(path, manifest) if all(PurePath(each).name.startswith(".") for each in others) else None


def ready_folders(paths: Sequence[str | PurePath]) -> list[Folder]:
    """The folders, if their tables can be used as they lie: all are whole, and none can hold another's copies."""
    places = dict.fromkeys(Path(each).resolve() for each in paths)
    folders = [folder for each in places if (folder := open_folder(each)) and _is_whole(folder)]
    spans = sorted(each.manifest.span for each in folders if each.manifest.span)
    apart = all(earlier[1] < later[0] for earlier, later in pairwise(spans))
    return folders if len(folders) == len(places) and apart else []


def _is_whole(folder: Folder) -> bool:
    parts = ((folder.path / name, size) for name, size in folder.manifest.sizes.items())
    return all(part.is_file() and part.stat().st_size == size for part, size in parts)
