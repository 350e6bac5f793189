"""`outwood watch`."""

import hashlib
import re
import signal
import sys
import threading
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from outwood.cli.exit_codes import stop_signals
from outwood.cli.options import Options, taking, warn
from outwood.cli.recent import remember
from outwood.common.units import DAY, HOUR, MINUTE
from outwood.errors import InputError, os_errors
from outwood.outputs.text import printable
from outwood.settings import own_folder, several

SECONDS = {"s": 1, "m": MINUTE, "h": HOUR, "d": DAY}


def _seconds(text: str, option: str) -> int:
    if not (match := re.fullmatch(r"0|(\d{1,6}) ?([smhd])", text.lower())):
        raise InputError(f"{option} is {text!r}; expected a length of time such as 90s, 15m, 24h or 2d.")
    return int(match[1]) * SECONDS[match[2]] if match[1] else 0


@taking(all_but=("since", "until"))
def watch(
    options: Options,
    path: Annotated[str, typer.Argument(metavar="PATH", help="A log folder or file, or - for standard input.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Append findings here, each once.")
    ] = None,
    form: Annotated[
        Literal["table", "jsonl", "ocsf"] | None,
        typer.Option("--format", help="Default: table at a terminal, else jsonl."),
    ] = None,
    state: Annotated[Path | None, typer.Option(metavar="FILE", help="The checkpoint to resume from and keep.")] = None,
    window: Annotated[str, typer.Option(metavar="TIME", help="How much of the logs' past is judged together.")] = "24h",
    warm_up: Annotated[str, typer.Option(metavar="TIME", help="With no baseline, stay silent for this much.")] = "15m",
    once: Annotated[bool, typer.Option("--once", help="Stop at the end of what is there now.")] = False,
    notify: Annotated[
        list[str] | None,
        typer.Option(metavar="URL", help="Also send each story to this Apprise URL. May be repeated."),
    ] = None,
) -> None:
    """Follow live logs, and emit findings as they arise."""
    if options.new and not options.baseline:
        raise InputError("--new needs a past to compare with; make one with outwood learn, and give it as --baseline.")
    stop = threading.Event()
    for number in (signal.SIGINT, *stop_signals()):
        signal.signal(number, lambda *_: stop.set())

    from outwood.common.storage.overwriting import check_replaceable
    from outwood.engines.job import load_job
    from outwood.engines.live.watching import Watch
    from outwood.outputs.alerts import receivers_at
    from outwood.outputs.stream import FindingStream

    form = form or ("table" if sys.stdout.isatty() and not output else "jsonl")
    if output and form == "table":
        raise InputError("--output takes --format jsonl or ocsf, which a restart can read back.")
    stream = FindingStream(output, form)
    stream.check()
    job = load_job([], **options.keywords())
    receivers = receivers_at([*(notify or []), *several(job.settings.notify)])
    warn(job.mask.message(warning, []) for warning in (*job.indicators.warnings, *job.notices))
    lengths = _seconds(window, "--window"), 0 if job.baseline else _seconds(warm_up, "--warm-up")

    def tell(message: str) -> None:
        print(printable(job.mask.message(message, [])), file=sys.stderr, flush=True)

    state = state or _usual_state(path, output, job.engine)
    if state and output and state.resolve() == output.resolve():
        raise InputError("--state and --output name the same file; give each its own.")
    if state and state.exists():
        # Resuming would take any other file for a damaged state, which is a zip, and advise deleting it.
        check_replaceable(state, "a watch's state", lambda file: file.read(2) == b"PK")
    if output and output.resolve() == Path(path).resolve():
        raise InputError("--output names the log that is watched; name another file.")
    with job.mask.withholding():
        Watch(path, job, *lengths, state, stream, tell, partial(remember, options=options), receivers).run(stop, once)


def _usual_state(path: str, output: Path | None, engine: str) -> Path | None:
    if output:
        return output.with_name(f"{output.name}.state")
    if path == "-":
        return None
    try:
        folder = own_folder("state")
    except RuntimeError:
        raise InputError("This account has no home to keep state in; name a file with --state.") from None
    with os_errors(f"Cannot keep state in {folder}", "name a file with --state"):
        folder.mkdir(0o700, parents=True, exist_ok=True)
    place = path.rstrip("/").encode() if "://" in path else bytes(Path(path).resolve())
    return folder / f"{'spark-' * (engine == 'spark')}watch-{hashlib.sha256(place).hexdigest()[:12]}.state"
