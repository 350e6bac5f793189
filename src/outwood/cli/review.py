"""`outwood review`."""

from typing import Annotated

import typer

from outwood.cli.options import Leads, Options, Paths, taking, warn
from outwood.cli.progress import progress_bar
from outwood.cli.recent import remember


@taking(all_but=("min_severity", "new", "engine", "master"))
def review(
    options: Options,
    paths: Paths,
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="Where to listen; 0 takes any free port.")
    ] = 0,
    lead: Leads = None,
) -> None:
    """Hunt, then browse, pivot and mark in a page on this machine."""
    from outwood.engines.hunting import hunt
    from outwood.review.server import listen, prepare

    # A port that is taken is refused before the hunt, not after.
    with listen(port) as listener:
        with progress_bar() as progress:
            result = hunt(paths, top=0, progress=progress, lead=lead or None, _every_event=True, **options.keywords())
            progress("Drawing", 0, 0)
            address, serve = prepare(result, options.repeating_command(paths, lead), paths, listener)
        warn(result.summary.warnings)
        remember(result.findings, result.ranking, options)
        print(
            f"Open {address}\nAnyone on this machine who has that address can read the logs. Ctrl-C stops.", flush=True
        )
        serve()
