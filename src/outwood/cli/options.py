"""What several commands share."""

import inspect
import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from outwood.errors import InputError
from outwood.findings.record import Severity
from outwood.outputs.text import printable
from outwood.settings import command_settings

if TYPE_CHECKING:
    from rich.console import Console

# A table that is piped should keep each row on one line.
PIPED_WIDTH = 200
FILE_OPTIONS = ("config", "baseline", "intel", "leavers")
JUDGING = (*FILE_OPTIONS, "detector", "seed")
"""The options that decide what a hunt of whole logs finds."""

Command = Callable[..., None]
Paths = Annotated[
    list[str],
    typer.Argument(metavar="PATH...", help="Log files or folders, here or on hdfs://, or - for standard input."),
]
Leads = Annotated[
    list[str] | None,
    typer.Option(
        metavar="WHAT",
        help="Tell how far a known-bad host, account, address, domain or hash reaches. It may end in @TIME.",
    ),
]
Seed = Annotated[int, typer.Option(min=0, metavar="N", help="Seed for all that is random.")]
PRINTING = typer.Option("--format", case_sensitive=False, help="How to print.")
FINDING_ID = typer.Argument(metavar="ID", help="The id of a finding from a recent hunt or watch.")


@dataclass(frozen=True)
class Options:
    """Each has the name that `outwood.hunt` has for it."""

    min_severity: Annotated[
        Severity, typer.Option(case_sensitive=False, help="Leave out findings that are less severe.")
    ] = Severity.LOW
    new: Annotated[bool, typer.Option("--new", help="Show only what is new, changed or an active threat.")] = False
    since: Annotated[str | None, typer.Option(metavar="TIME", help="Leave out records before this time.")] = None
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Leave out records from this time on.")] = None
    # Text, because a Path would spoil an hdfs:// URL.
    baseline: Annotated[str | None, typer.Option(metavar="FILE", help="Judge against what `learn` saved.")] = None
    detector: Annotated[
        str | None,
        typer.Option(metavar="SPEC", help="eif (default), iforest, lof, ensemble and others, as in eif:level=0."),
    ] = None
    seed: Seed = 0
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Settings; by default ~/.config/outwood/settings.toml.")
    ] = None
    leavers: Annotated[
        Path | None, typer.Option(metavar="FILE", help="People who are leaving, each with an optional last day.")
    ] = None
    intel: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Known-bad addresses, networks, domains, URLs and hashes. May be repeated."),
    ] = None
    pseudonymize: Annotated[
        bool, typer.Option("--pseudonymize", help="Replace people, machines and addresses with stand-ins.")
    ] = False
    engine: Annotated[Literal["local", "spark"], typer.Option(help="Run on this machine, or on Spark.")] = "local"
    master: Annotated[
        str | None, typer.Option(metavar="URL", help="Spark's master; by default spark-submit's, or else local[*].")
    ] = None

    def __post_init__(self) -> None:
        if self.master is not None and self.engine != "spark":
            raise InputError("--master is for Spark; add --engine spark, or leave it out.")

    def keywords(self, **others: Any) -> dict[str, Any]:
        """For `outwood.hunt`."""
        return vars(self) | {"config": command_settings(self.config)} | others

    def repeating_command(self, paths: list[str], leads: list[str] | None = None) -> list[str]:
        """The words that repeat this hunt from any folder. Paths may name people, so a masked report has none."""
        from outwood.common.storage.places import URL
        from outwood.outputs.html.commands import program, shortened

        def placed(path: object, stand_in: str) -> str:
            if self.pseudonymize or path == "-":
                return stand_in
            return str(path) if URL.match(str(path)) else os.path.abspath(str(path))  # noqa: PTH100

        shown = shortened([placed(path, "PATH") for path in paths])
        words = [*(["outwood"] if self.pseudonymize else program()), "hunt", *shown]
        for name, given in vars(self).items():
            if given != getattr(Options, name) and not (name == "master" and self.pseudonymize):
                for value in given if isinstance(given, list) else [given]:
                    text = placed(value, "FILE") if name in FILE_OPTIONS else str(value)
                    words += [f"--{name.replace('_', '-')}", *[text] * (value is not True)]
        return words + [word for each in leads or () for word in ("--lead", "WHAT" if self.pseudonymize else each)]


def taking(*names: str, all_but: Iterable[str] = ()) -> Callable[[Command], Command]:
    """Gives a command these of the `Options`, which reach it together as its first argument."""
    every = inspect.signature(Options).parameters
    shared = [every[name] for name in names or every if name not in all_but]

    def extended(command: Command) -> Command:
        @wraps(command)
        def run(**given: Any) -> None:
            command(Options(**{each.name: given.pop(each.name) for each in shared}), **given)

        _, *own = inspect.signature(command).parameters.values()
        run.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
        return run

    return extended


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"warning: {printable(warning)}", file=sys.stderr, flush=True)


def wide_console() -> "Console":
    from rich.console import Console

    return Console(highlight=False, width=None if sys.stdout.isatty() else PIPED_WIDTH)
