"""Runs the command in a process of its own, forked from one that has already imported Outwood."""

import multiprocessing
import os
import sys
import tempfile
from pathlib import Path
from pkgutil import iter_modules
from subprocess import CompletedProcess

from outwood import detections, sources

_CONTEXT = multiprocessing.get_context("forkserver")
_DECLARED = [
    each.name for package in (detections, sources) for each in iter_modules(package.__path__, f"{package.__name__}.")
]
_OWN = [f"outwood.{name}" for name in ("cli.main", "engines.local", "outputs.terminal", "detectors.warming")]
_CONTEXT.set_forkserver_preload(["pytest", "typer._adapters", "llvmlite.binding", *_OWN, *_DECLARED])
_STREAMS = {"stdin": "r", "stdout": "w", "stderr": "w"}


def run_forked(arguments, environment):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "stdin").touch()
        process = _CONTEXT.Process(target=_command, args=(arguments, folder, environment))
        process.start()
        process.join()
        return CompletedProcess(
            arguments, process.exitcode, *(Path(folder, name).read_bytes() for name in [*_STREAMS][1:])
        )


def _command(arguments, folder, environment):
    from outwood.cli.main import main

    os.environ.clear()
    os.environ.update(environment)
    for number, (name, mode) in enumerate(_STREAMS.items()):
        with Path(folder, name).open(mode) as file:
            os.dup2(file.fileno(), number)
        setattr(sys, name, os.fdopen(number, mode, encoding="utf-8", closefd=False))
    sys.argv = ["outwood", *arguments]
    main()
