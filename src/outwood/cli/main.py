"""The `outwood` command."""

import gc
import os
import sys
from typing import Annotated

import typer

from outwood.cli import allow, convert, demo, evaluate, hunt, learn, mark, query, review, score, show, watch
from outwood.cli.exit_codes import exit_code

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(hunt.hunt)
app.command()(show.show)
app.command(cls=query.QueryCommand)(query.query)
app.command()(review.review)
app.command()(convert.convert)
app.command()(learn.learn)
app.command()(watch.watch)
app.command()(mark.mark)
app.command()(allow.allow)
app.command()(score.score)
app.command()(evaluate.evaluate)
app.command()(demo.demo)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"outwood {version('outwood')}")
        raise typer.Exit


@app.callback()
def outwood(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Find intruders and insiders in unlabelled logs."""


def main() -> None:
    # polars' allocator otherwise keeps four pools a core, and is slow to give back what lies idle in them. But it gives
    # back each large block at once, and the next has to be paged in afresh.
    pools = max(1, (os.cpu_count() or 1) // 2)
    options = f"narenas:{pools},dirty_decay_ms:200,muzzy_decay_ms:0,oversize_threshold:0"
    os.environ.setdefault("_RJEM_MALLOC_CONF", options)
    # It is there to debug some other program. These detectors cannot run as plain Python.
    os.environ.pop("NUMBA_DISABLE_JIT", None)
    # Imports make a great many objects and no garbage.
    gc.set_threshold(50_000)
    code = exit_code(_run, masked="--pseudonymize" in sys.argv)
    # Spares the interpreter a last, slow walk through those objects on its way out.
    gc.freeze()
    sys.exit(code)


def _run() -> None:
    # A name from a log may not exist in the terminal's character set.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    app(prog_name="outwood")
