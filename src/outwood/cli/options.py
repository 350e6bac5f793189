"""What several commands share."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from outwood.outputs.text import printable

Paths = Annotated[list[str], typer.Argument(metavar="PATH...", help="Log files or folders, or - for standard input.")]
Config = Annotated[Path | None, typer.Option(metavar="FILE", help="A TOML settings file.")]
Seed = Annotated[int, typer.Option(min=0, metavar="N", help="Seed for all that is random.")]
Report = Annotated[Path | None, typer.Option(metavar="FILE.html", help="Also write one offline page.")]


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"warning: {printable(warning)}", file=sys.stderr, flush=True)
