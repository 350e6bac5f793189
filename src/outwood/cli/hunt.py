"""`outwood hunt`."""

import sys
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from outwood.cli.exit_codes import SevereFinding, fail_if_incomplete
from outwood.cli.options import PRINTING, Leads, Options, Paths, taking, warn
from outwood.cli.progress import progress_bar
from outwood.cli.recent import remember
from outwood.errors import InputError
from outwood.findings.record import Severity

if TYPE_CHECKING:
    from outwood.engines.result import Hunt
    from outwood.findings.record import Finding
    from outwood.findings.scope import Link

Format = Literal["table", "json", "jsonl", "csv", "ocsf"]


@taking()
def hunt(
    options: Options,
    paths: Paths,
    top: Annotated[
        int | None,
        typer.Option(
            min=0, metavar="N", help="How many findings to show; 0 for all. Default: 20, or all with --new or as OCSF."
        ),
    ] = None,
    output: Annotated[Format, PRINTING] = "table",
    scores: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write the records' scores to a .csv or .parquet file.")
    ] = None,
    fail_on: Annotated[
        Severity | None, typer.Option(case_sensitive=False, help="Exit 1 if a finding is at least this severe.")
    ] = None,
    report: Annotated[str | None, typer.Option(metavar="FILE.html", help="Also write one offline page.")] = None,
    records_of: Annotated[
        str | None,
        typer.Option("--records", metavar="ID", help="Print the records behind this finding or link, as CSV."),
    ] = None,
    lead: Leads = None,
    indicators: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="With --lead, write the indicators to a .csv file, or as STIX to a .json."),
    ] = None,
) -> None:
    """Print a ranked list of what stands out in logs."""
    if top is None and output == "ocsf":
        # A SIEM does its own ranking, and nobody reads the warnings of the job that feeds it.
        top = 0
    with progress_bar() as progress:
        from outwood.outliers.algorithms.precompiling import compile_ahead

        compile_ahead()
        from outwood.engines import hunting
        from outwood.findings.pseudonyms import make_mask
        from outwood.outputs import records
        from outwood.outputs.overwriting import SCORE_FORMATS, check_output

        for path, option, suffixes in ((scores, "--scores", SCORE_FORMATS), (report, "--report", [".html"])):
            if path:
                with make_mask(options.pseudonymize).withholding():
                    check_output(path, option, suffixes, paths)
        for path in indicators or ():
            _check_indicators(path, lead, options, paths)
        keywords = options.keywords(top=0, min_severity="low") if records_of else options.keywords(top=top)
        keep = bool(scores or report or records_of)
        result = hunting.hunt(paths, progress=progress, keep_records=keep, lead=lead or None, **keywords)
        shown = result.findings
        if scores:
            progress("Writing scores", 0, 0)
            result.write_scores(scores)
        for path in indicators or ():
            result.write_indicators(path)
        if report:
            from outwood.outputs.html.hunt import write_report

            progress("Drawing", 0, 0)
            write_report([chapter := result.chapter(options.repeating_command(paths, lead))], report)
            shown = list(chapter.findings)
    if records_of:
        warn(result.summary.warnings if result.summary.damaged else [])
        links = [*result.scope.links, *result.scope.uncertain] if result.scope else []
        known: list[Finding | Link] = [*result.findings, *links]
        if not (chosen := [each for each in known if each.id == records_of.strip().lower()]):
            raise InputError(f"No finding in these logs has the id {records_of!r}. A link's needs the same --lead.")
        sys.stdout.write(records.records_as_csv(result.records(chosen[0])))
    else:
        show(result, output)
        remember(shown, result.ranking, options)
    fail_if_incomplete(result.summary)
    if fail_on and any(finding.severity.level >= fail_on.level for finding in result.findings):
        raise SevereFinding


def _check_indicators(path: str, lead: list[str] | None, options: Options, paths: list[str]) -> None:
    from outwood.outputs import indicators, overwriting

    if not lead:
        raise InputError("--indicators are those of an incident; add --lead.")
    if options.pseudonymize:
        raise InputError(indicators.NOT_MASKED)
    overwriting.check_output(path, "--indicators", indicators.FORMATS, paths, indicators.check_indicators)


def show(result: "Hunt", output: Format) -> None:
    from outwood.outputs import records

    summary, shown = result.summary, len(result.findings)
    warn(summary.warnings)
    if output not in ("table", "json") and summary.unjudged and summary.unjudged not in summary.warnings:
        warn([summary.unjudged])
    if output != "table" and shown < summary.findings:
        warn([f"This output holds {shown:,} of {summary.findings:,} findings; --top 0 prints all."])
    if result.scope and output not in ("table", "json"):
        warn(["This output holds only the findings; --format json has the scope too."])
    if output == "table":
        from outwood.outputs.terminal import print_findings

        print_findings(result.findings, summary, result.stories)
        if result.scope:
            from outwood.outputs.scope import print_scope

            print_scope(result.scope)
    elif output == "json":
        sys.stdout.write(records.as_json(result.findings, summary, result.stories, result.scope))
    elif output == "csv":
        sys.stdout.write(records.as_csv(result.findings))
    else:
        sys.stdout.write(records.as_json_lines(result.findings, output))
