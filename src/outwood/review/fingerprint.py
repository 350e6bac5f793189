"""Tells whether the findings that `convert` saved are those that a hunt would give now."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from outwood.logs.reading.converted_folder import Folder
from outwood.settings import Settings, load_settings

PACKAGE = Path(__file__).parent.parent


def fingerprint(options: Mapping[str, Any]) -> str:
    """Of Outwood's code, of a hunt's options, and of the files that they name. Empty if one cannot be read here."""
    settings: Settings = load_settings(options.get("config"))
    named = [options.get("baseline"), options.get("leavers"), *(options.get("intel") or ()), *settings.plugins]
    files = [Path(each) for each in named if each]
    if settings.verdicts and Path(settings.verdicts).exists():
        files.append(Path(settings.verdicts))
    # A pipe could not be read a second time.
    if options.get("pseudonymize") or not all(each.is_file() for each in files):
        return ""
    placeless = msgspec.structs.replace(settings, verdicts=None, notify=(), plugins=())
    given = [options.get("detector"), options.get("seed", 0), [each is None for each in named]]
    digest = hashlib.sha256(msgspec.json.encode([placeless, [rule.in_force for rule in settings.allow], given]))
    try:
        digest.update(_own_code())
        for path in files:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    except OSError:
        return ""
    return digest.hexdigest()


@cache
def _own_code() -> bytes:
    """A release's number would not do, since Outwood is often installed from git."""
    digest = hashlib.sha256()
    for folder, _, names in sorted(os.walk(PACKAGE)):
        for name in sorted(each for each in names if each.endswith((".py", ".toml"))):
            digest.update(Path(folder, name).read_bytes())
    return digest.digest()


def with_findings(folders: Sequence[Folder], options: Mapping[str, Any]) -> Folder | None:
    """The folder, if it is the only one and its findings still hold."""
    saved = len(folders) == 1 and folders[0].manifest.hunted_with
    return folders[0] if saved and saved == fingerprint(options) else None
