"""`outwood allow`, and the short memory of findings that lets it and `mark` work from an id alone."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import typer

from outwood.cli.options import default_settings, settings_file
from outwood.decoding import as_text
from outwood.errors import InputError
from outwood.findings.record import Finding
from outwood.outputs.rules import as_toml, rule_for
from outwood.settings import load_settings, own_folder
from outwood.storage.atomic import replacing
from outwood.storage.locking import taking_turns
from outwood.verdicts.recording import subjects

if TYPE_CHECKING:
    from outwood.ranking.pipeline import Ranking

MOST_REMEMBERED = 2000


def _recent() -> dict[str, Any]:
    try:
        return dict(json.loads((own_folder("state") / "recent.json").read_text("utf-8")))
    except (OSError, RuntimeError, ValueError, TypeError):
        return {}


def recalled(finding_id: str, needed: bool = True) -> dict[str, Any]:
    draft: dict[str, Any] = _recent().get(finding_id.strip().lower(), {})
    if needed and not draft:
        raise InputError(
            f"No recent finding has the id {finding_id!r}; run this as the account that found it,"
            " or hunt again without --pseudonymize."
        )
    return draft


def remember(findings: Sequence[Finding], config: Path | None, ranking: "Ranking | None" = None) -> None:
    """A hunt must not fail for want of a home folder, so this does what it can. `mark` needs the `ranking`."""
    from outwood.catalogue import load_catalogue

    detection_of = load_catalogue(load_settings(settings_file(config))).detection_of
    settings = config and str(config.resolve())
    known = msgspec.to_builtins(subjects(ranking, findings[:MOST_REMEMBERED])) if ranking else {}
    drafts = {
        each.id: {"rule": rule_for(each, detection_of(each.kind)), "config": settings, "subject": known.get(each.id)}
        for each in findings[:MOST_REMEMBERED]
    }
    with suppress(OSError, RuntimeError, InputError):
        path = own_folder("state") / "recent.json"
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with taking_turns(path), replacing(path) as file:
            older = [(key, draft) for key, draft in _recent().items() if key not in drafts]
            file.write_text(json.dumps(dict([*older, *drafts.items()][-MOST_REMEMBERED:])), "utf-8")


def allow(
    finding_id: Annotated[str, typer.Argument(metavar="ID", help="The id of a finding from a recent hunt or watch.")],
    why: Annotated[str, typer.Option(metavar="TEXT", help="Why it is expected.")],
    expires: Annotated[datetime | None, typer.Option(formats=["%Y-%m-%d"], help="The rule's last day.")] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="By default, the file that the hunt used.")
    ] = None,
) -> None:
    """Add a rule that hides a finding's behaviour as expected."""
    draft = recalled(finding_id)
    if not draft["rule"].keys() & {"source", "destination", "user"}:
        raise InputError("That finding has too many hosts to list; write a rule for their networks under [[allow]].")
    if expires and expires.date() < date.today():
        raise InputError(f"--expires {expires.date()} is in the past, so the rule would hide nothing.")
    path = config or Path(draft["config"] or default_settings())
    rule = as_toml({"why": why, **draft["rule"], **({"expires": expires.date()} if expires else {})})
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with taking_turns(path), replacing(path) as file:
            before = as_text(path.read_bytes()) if path.exists() else ""
            file.write_text(before if rule in before else f"{before.rstrip()}\n\n{rule}".lstrip(), "utf-8")
            if path.exists():
                load_settings(path)
                _copy_access(path, file)
            load_settings(file)
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot add a rule to {path}: {error}.") from None
    print(f"Added to {path}:\n\n{rule}", end="")


def _copy_access(old: Path, new: Path) -> None:
    """A service must still be able to read its settings after root has added a rule."""
    status = old.stat()
    new.chmod(status.st_mode)
    if hasattr(os, "chown"):
        with suppress(PermissionError):
            os.chown(new, -1, status.st_gid)
            os.chown(new, status.st_uid, -1)
