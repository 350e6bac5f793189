"""`outwood demo`."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from outwood.cli.hunt import Format, show
from outwood.cli.progress import progress_bar
from outwood.errors import InputError


def demo(
    keep: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Keep the generated logs in this new or empty folder."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Seed for the generated logs.")] = 0,
) -> None:
    """Generate a small synthetic network and office, and hunt both."""
    if keep and keep.exists() and (not keep.is_dir() or any(keep.iterdir())):
        raise InputError(f"--keep is {keep}, which is in use; expected a new or empty folder.")
    with tempfile.TemporaryDirectory(prefix="outwood-demo-") as scratch, progress_bar() as progress:
        from outwood.demo.network import demo_network
        from outwood.demo.office import demo_office
        from outwood.engines.local import hunt

        progress("Generating", 0, 0)
        folder = keep or Path(scratch)
        try:
            demo_network(seed).write(folder / "zeek")
            demo_office(seed).write(folder / "office")
        except OSError as error:
            raise InputError(f"Cannot write {folder}: {error.strerror}.") from None
        network, office = (hunt(folder / name, progress=progress) for name in ("zeek", "office"))
    print("This network is synthetic: one day of an invented company, with attacks planted.\n")
    show(network, Format.TABLE)
    print("\nThis office is synthetic too: five months of its people's activity, with insiders planted.\n", flush=True)
    show(office, Format.TABLE)
    print(f"\nThe logs are in {folder}." if keep else "\nNext, try your own logs: outwood hunt PATH")
