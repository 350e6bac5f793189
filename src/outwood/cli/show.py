"""`outwood show`."""

import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from outwood.cli.exit_codes import fail_if_incomplete
from outwood.cli.options import Options, taking, warn, wide_console
from outwood.cli.progress import progress_bar
from outwood.cli.recent import remember, remember_drafts
from outwood.errors import InputError

if TYPE_CHECKING:
    from outwood.engines.job import Progress
    from outwood.engines.result import Hunt
    from outwood.review.pivot.saved import SavedHunt


@taking(all_but=("min_severity", "new", "engine", "master"))
def show(
    options: Options,
    what: Annotated[
        str, typer.Argument(metavar="WHAT", help="An address, network, name, account or any text. --around needs none.")
    ],
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="PATH...", help="Log files or folders, here or on hdfs://, or - for standard input."),
    ] = None,
    around: Annotated[
        str | None, typer.Option(metavar="TIME", help="Print a timeline of all sources around this time, as in 13:20.")
    ] = None,
    window: Annotated[
        str | None, typer.Option(metavar="LENGTH", help="How far it reaches each way, as in 30s or 2h. Default: 5m.")
    ] = None,
    output: Annotated[
        Literal["table", "json", "csv"],
        typer.Option("--format", case_sensitive=False, help="How to print; csv prints its records."),
    ] = "table",
) -> None:
    """Print all about one address, network, name, account or piece of text, or what happened around a time."""
    subject, paths = (None, [what, *(paths or [])]) if around and _is_logs(what, paths) else (what, paths or [])
    if not paths:
        raise InputError("Give what to show and then the logs, as in: outwood show 10.0.0.5 logs/")
    if window and not around:
        raise InputError("--window is for a timeline; add --around TIME, or leave it out.")
    with progress_bar() as progress:
        from outwood.review.pivot import timeline
        from outwood.review.pivot.index import ALWAYS, Pivot
        from outwood.review.pivot.saved import SavedHunt

        window, settings = window or timeline.USUAL_WINDOW, options.keywords()["config"]
        timeline.reach_of(window)
        result = _saved_or_hunted(paths, options, progress)
        zone, period = result.summary.timezone, ALWAYS
        if options.since or options.until:
            from outwood.engines.job import periods_of

            period = periods_of(options.since, options.until, settings)[zone != "UTC"]
        if isinstance(result, SavedHunt):
            if subject is not None:
                result.choose_about(subject)
            elif around:
                result.choose_during(*timeline.period_around(around, window, result.span, zone, settings.date_order))
        pivot = Pivot(result, paths, period)
    warn(result.summary.warnings)
    if output == "csv":
        from outwood.outputs.records import records_as_csv

        during = timeline.period_around(around, window, pivot.span, zone, settings.date_order) if around else ALWAYS
        sys.stdout.write(records_as_csv(pivot.records(subject, during)))
    else:
        answer = (
            timeline.timeline(pivot, around, subject, window, settings.date_order) if around else pivot.profile(what)
        )
        if output == "json":
            print(json.dumps(answer.to_dict(), indent=2))
        else:
            from outwood.outputs.profile import print_answer

            print_answer(answer, wide_console())
            if isinstance(result, SavedHunt):
                remember_drafts(result.drafts(answer.findings), options)
            else:
                remember(result.findings, result.ranking, options)
    fail_if_incomplete(result.summary)


def _is_logs(first: str, rest: list[str] | None) -> bool:
    """With --around, the first argument may be either. Among the logs, a folder may well have a machine's name."""
    if not rest or first == "-" or first.startswith(("hdfs://", "viewfs://")):
        return True
    exists = os.path.exists(first)  # noqa: PTH110 (Path.exists can raise)
    return exists and not any(Path(each).resolve() in Path(first).resolve().parents for each in rest)


def _saved_or_hunted(paths: list[str], options: Options, progress: "Progress") -> "Hunt | SavedHunt":
    from outwood.logs.reading.converted_folder import ready_folders
    from outwood.review.fingerprint import with_findings
    from outwood.review.pivot.saved import SavedHunt

    # A finding's evidence may lie outside the period, so all of the logs are judged.
    keywords, folders = options.keywords(since=None, until=None), ready_folders(paths)
    if folder := with_findings(folders, keywords):
        return SavedHunt(folder, keywords["config"])
    from outwood.engines.hunting import hunt

    result = hunt(paths, top=0, progress=progress, _every_event=True, **keywords)
    if len(folders) == 1 and folders[0].manifest.hunted_with and not options.pseudonymize:
        result.summary.warnings.append(
            "These logs were hunted again, since the settings, verdicts, options or release have changed since they"
            " were converted. To save today's findings, convert their folder onto itself."
        )
    return result
