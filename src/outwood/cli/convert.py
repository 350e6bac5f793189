"""`outwood convert`."""

from typing import Annotated

import typer

from outwood.cli.exit_codes import fail_if_damaged
from outwood.cli.options import JUDGING, Options, Paths, taking, warn
from outwood.cli.progress import progress_bar
from outwood.common import units
from outwood.outputs.text import printable


@taking(*JUDGING)
def convert(
    options: Options,
    paths: Paths,
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FOLDER", help="A new folder, or an earlier conversion to replace.")
    ],
) -> None:
    """Write the events as Parquet, which every command reads far faster."""
    with progress_bar() as progress:
        from outwood.outliers.algorithms.precompiling import compile_ahead

        compile_ahead()
        from outwood.review import converting

        keywords = {name: given for name, given in options.keywords().items() if name in JUDGING}
        folder = converting.convert(paths, output, progress, **keywords)
    manifest = folder.manifest
    warn(manifest.warnings)
    counts = {name: manifest.rows[name] for name in sorted(folder.tables) if manifest.rows[name]}
    each = ", ".join(f"{count:,} {name}" for name, count in counts.items())
    size = units.size(sum(manifest.sizes.values()))
    print(printable(f"Wrote {units.counted(sum(counts.values()), 'event')} ({each}) to {output}, in {size}."))
    fail_if_damaged(manifest.damaged)
