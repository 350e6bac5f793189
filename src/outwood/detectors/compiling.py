"""Compiles loops with numba, and keeps the result for the next run where that is possible and safe.

numba's own `cache=True` fails where no folder can be written, and runs whatever it finds in one that can.
"""

import os
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba import njit
from numba.core.caching import CompileResultCacheImpl, FunctionCache


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit` with these options. With no folder of this account's own, each process compiles afresh."""

    def compiled(function: Callable[..., Any]) -> Any:
        dispatcher = njit(**options)(function)
        with suppress(RuntimeError, OSError):
            cache = _Cache(function)
            # Not all of numba's locators check their folder before they are chosen.
            _claim(Path(cache.cache_path))
            dispatcher._cache = cache
        return dispatcher

    return compiled


def _claim(folder: Path) -> None:
    """Makes the folder, and raises unless only this account and root can change what is in it."""
    if folder.parts[0] == "~":
        raise FileNotFoundError("This account has no home.")
    folder.mkdir(0o755, parents=True, exist_ok=True)
    if sys.platform == "win32":
        return
    for path in {folder.absolute(), folder.resolve()}:
        for place in (path, *path.parents):
            status = place.stat()
            # In a sticky folder such as /tmp, others can add entries but cannot replace ours.
            guarded = place != path and status.st_mode & stat.S_ISVTX
            if {status.st_uid, place.lstat().st_uid} - {0, os.geteuid()} or (_shared(status) and not guarded):
                raise PermissionError(f"Another account can write to {place}.")


def _shared(status: os.stat_result) -> bool:
    """Many systems give each account a group of its own, and let that group write."""
    import grp
    import pwd

    with suppress(KeyError):
        group, name = grp.getgrgid(status.st_gid), pwd.getpwuid(os.geteuid()).pw_name
        if status.st_gid != 0 and {group.gr_name, *group.gr_mem} == {name}:
            return bool(status.st_mode & stat.S_IWOTH)
    return bool(status.st_mode & (stat.S_IWGRP | stat.S_IWOTH))


def _choosy(locator: Any) -> type:
    """numba passes on to its next choice of folder when this check fails."""

    def ensure_cache_path(self: Any) -> None:
        _claim(Path(self.get_cache_path()))
        locator.ensure_cache_path(self)

    return type(locator.__name__, (locator,), {"ensure_cache_path": ensure_cache_path})


class _Storage(CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = tuple(map(_choosy, CompileResultCacheImpl._locator_classes))


class _Cache(FunctionCache):  # type: ignore[misc]
    """A full disk or an unreadable entry costs a compilation, not the run."""

    _impl_class = _Storage

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(OSError):
            return super().load_overload(signature, context)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, result)
