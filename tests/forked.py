"""Runs the command in a process of its own, forked from one that has already imported Outwood."""

import multiprocessing
import os
import sys
import tempfile
from pathlib import Path
from subprocess import CompletedProcess

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    ["pytest", "pydantic.type_adapter", "outwood.cli.main", "outwood.engines.local", "outwood.outputs.terminal"]
)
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
