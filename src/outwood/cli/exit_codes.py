"""How a command ends: 0 if it worked, 1 for --fail-on alone, and 2 with a sentence for any failure."""

import errno
import os
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from outwood.errors import InputError
from outwood.outputs.text import printable

if TYPE_CHECKING:
    from outwood.findings.record import Summary

SEVERE, FAILED, SIGNALLED = 1, 2, 128
LONGEST_DETAIL = 300
PACKAGE = Path(__file__).parent.parent


class SevereFinding(Exception):
    """A finding reached --fail-on."""


def fail_if_incomplete(summary: "Summary") -> None:
    """For after the result is printed, so that a script cannot take that of some of the logs for that of all."""
    fail_if_damaged([each.path for each in summary.damaged])


def fail_if_damaged(damaged: list[str]) -> None:
    if damaged:
        others = f" and {len(damaged) - 1:,} more" * (len(damaged) > 1)
        sys.stdout.flush()
        raise InputError(f"This result is incomplete, because {damaged[0]}{others} could not be read in full.")


def exit_code(command: Callable[[], object], masked: bool) -> int:
    """Runs the command. If it is `masked`, a failure says nothing that may have come from the logs."""
    try:
        _unwind_on_signals()
        if masked:
            _silence_libraries()
        code = _outcome(command)
        sys.stdout.flush()
    # A panic in polars is no Exception.
    except BaseException as error:
        if isinstance(error, KeyboardInterrupt):
            return SIGNALLED + signal.SIGINT
        with suppress(OSError):
            if os.environ.get("OUTWOOD_TRACEBACK") and not masked:
                print(*map(printable, traceback.format_exc().splitlines()), sep="\n", file=sys.stderr)
            print(f"outwood: {printable(_sentence(error, masked))}", file=sys.stderr)
        _drop_unwritable_output()
        return FAILED
    return code


def _outcome(command: Callable[[], object]) -> int:
    try:
        command()
    except SevereFinding:
        return SEVERE
    except SystemExit as ending:
        if ending.code != SEVERE and isinstance(ending.code, int | None):
            return ending.code or 0
        # typer and rich turn a broken pipe or an early end of file into exit 1.
        cause: BaseException = ending
        while cause.__context__ and not isinstance(cause, OSError | EOFError):
            cause = cause.__context__
        raise cause from None
    return 0


def _sentence(error: BaseException, masked: bool) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory; free some, or give fewer logs at a time."
    if isinstance(error, BrokenPipeError):
        return "The output is incomplete, because the program that was reading it closed the pipe."
    if isinstance(error, OSError) and error.errno:
        name = f" {error.filename}" if error.filename and not masked else ""
        verb = "write" if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS) else "use"
        return f"Cannot {verb}{name or ' a file or the output'}: {os.strerror(error.errno)}."
    ours = [each for each in traceback.extract_tb(error.__traceback__) if Path(each.filename).is_relative_to(PACKAGE)]
    place = f"{Path(ours[-1].filename).relative_to(PACKAGE)}:{ours[-1].lineno}"
    detail = "" if masked else " ".join(str(error).split())[:LONGEST_DETAIL]
    advice = "run without --pseudonymize to see more" if masked else "set OUTWOOD_TRACEBACK=1 to see more"
    return f"An unexpected {type(error).__name__} at {place} stopped the run{detail and f' ({detail})'}; {advice}."


def _unwind_on_signals() -> None:
    """Drafts and local copies are removed on the way out, as they are after Ctrl-C."""

    def unwind(number: int, _: object) -> None:
        raise SystemExit(SIGNALLED + number)

    for number in stop_signals():
        signal.signal(number, unwind)


def stop_signals() -> list[signal.Signals]:
    """One that is ignored, as under nohup, stays so."""
    asked = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]
    return [each for each in asked if signal.getsignal(each) != signal.SIG_IGN]


def _silence_libraries() -> None:
    """Rust's panics and Java's logs go straight to descriptor 2, and may quote the logs. So may a thread's error."""
    sys.stderr = os.fdopen(os.dup(2), "w", buffering=1, encoding=sys.stderr.encoding, errors="backslashreplace")
    _discard(2)
    warnings.simplefilter("ignore")
    threading.excepthook = sys.unraisablehook = _mention


def _mention(failure: Any) -> None:
    print(f"warning: An unexpected {failure.exc_type.__name__} arose in the background.", file=sys.stderr)


def _drop_unwritable_output() -> None:
    """Python would try it again on the way out, and then exit with 120."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            _discard(stream.fileno())


def _discard(descriptor: int) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
