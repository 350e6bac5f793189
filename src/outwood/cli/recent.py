"""The short memory of findings that lets `allow` and `mark` work from an id alone."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from outwood.cli.options import Options
from outwood.common.storage.atomic import replacing
from outwood.common.storage.locking import taking_turns
from outwood.errors import InputError
from outwood.findings.record import Finding
from outwood.settings import own_folder
from outwood.verdicts import drafts_of

if TYPE_CHECKING:
    from outwood.analysis.ranking.pipeline import Ranking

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


def remember(findings: Sequence[Finding], ranking: "Ranking", options: Options) -> None:
    if not options.pseudonymize:
        remember_drafts(drafts_of(ranking, findings[:MOST_REMEMBERED]), options)


def remember_drafts(drafts: dict[str, Any], options: Options) -> None:
    """A hunt must not fail for want of a home folder, so this does what it can."""
    drafts = {
        key: draft | {"config": options.config and str(options.config.resolve())} for key, draft in drafts.items()
    }
    with suppress(OSError, RuntimeError, InputError):
        path = own_folder("state") / "recent.json"
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with taking_turns(path), replacing(path) as file:
            older = [(key, draft) for key, draft in _recent().items() if key not in drafts]
            file.write_text(json.dumps(dict([*older, *drafts.items()][-MOST_REMEMBERED:])), "utf-8")
