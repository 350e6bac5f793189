"""A forked process inherits polars' pools without their threads, and would wait on them for ever."""

import multiprocessing
import os
from threading import Thread

import polars as pl

from outwood.errors import InputError

# The trial query takes milliseconds.
PATIENCE_SECONDS = 5
NO_PROCESS = -1

_imported_by = os.getpid()
_usable_in: int | None = None


def check_not_forked() -> None:
    """A fork from before polars first worked is harmless."""
    global _usable_in
    may_be_forked = os.getpid() != _imported_by or multiprocessing.parent_process() is not None
    if _usable_in is None:
        _usable_in = os.getpid() if not may_be_forked or _polars_answers() else NO_PROCESS
    if _usable_in != os.getpid():
        raise InputError(
            "Outwood cannot run in a process that was forked after polars had started its threads;"
            " make the pool with multiprocessing.get_context('spawn'), or use threads."
        )


def _polars_answers() -> bool:
    """Only a trial can tell whether the parent used polars for work of its own."""
    query = pl.LazyFrame({"key": [1, 2, 1]}).group_by("key").len().sort("key")
    trial = Thread(target=query.collect, daemon=True)
    trial.start()
    trial.join(PATIENCE_SECONDS)
    return not trial.is_alive()
