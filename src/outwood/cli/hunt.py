"""`outwood hunt`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from outwood.cli.options import Config, Paths, Seed, warn
from outwood.cli.progress import progress_bar
from outwood.findings.record import Severity

if TYPE_CHECKING:
    from outwood.engines.job import Hunt


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    JSONL = "jsonl"
    CSV = "csv"


def hunt(
    paths: Paths,
    top: Annotated[int, typer.Option(min=0, metavar="N", help="How many findings to show; 0 for all.")] = 20,
    output: Annotated[Format, typer.Option("--format", case_sensitive=False, help="How to print.")] = Format.TABLE,
    scores: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write every record's score to a .csv or .parquet file."),
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Leave out records before this time (UTC unless stated)."),
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Leave out records from this time on.")] = None,
    detector: Annotated[
        str, typer.Option(metavar="SPEC", help="iforest, eif, lof, parallel or serial, as in eif:level=0,trees=500.")
    ] = "eif",
    seed: Seed = 0,
    fail_on: Annotated[
        Severity | None,
        typer.Option(case_sensitive=False, help="Exit 1 if a finding is at least this severe."),
    ] = None,
    config: Config = None,
    leavers: Annotated[
        Path | None, typer.Option(metavar="FILE", help="People who are leaving, each with an optional last day.")
    ] = None,
    pseudonymize: Annotated[
        bool, typer.Option("--pseudonymize", help="Replace people, machines and addresses with keyed stand-ins.")
    ] = False,
) -> None:
    """Print a ranked list of what stands out in logs."""
    with progress_bar() as progress:
        from outwood.engines import local
        from outwood.outputs import records

        if scores:
            records.check_output(scores, "--scores", records.SCORE_FORMATS, paths)
        result = local.hunt(
            paths,
            top=top,
            since=since,
            until=until,
            detector=detector,
            seed=seed,
            config=config,
            leavers=leavers,
            pseudonymize=pseudonymize,
            progress=progress,
        )
        if scores:
            progress("Writing scores", 0, 0)
            records.write_scores(result.scores(), scores)
    show(result, output)
    if fail_on and any(finding.severity.level >= fail_on.level for finding in result.findings):
        raise typer.Exit(1)


def show(result: "Hunt", output: Format) -> None:
    from outwood.outputs import records

    warn(result.summary.warnings)
    if output is Format.TABLE:
        from rich.console import Console

        from outwood.outputs.terminal import print_findings

        print_findings(result.findings, result.summary, Console(highlight=False))
    elif output is Format.JSON:
        sys.stdout.write(records.as_json(result.findings, result.summary))
    elif output is Format.JSONL:
        sys.stdout.write(records.as_json_lines(result.findings))
    else:
        sys.stdout.write(records.as_csv(result.findings))
