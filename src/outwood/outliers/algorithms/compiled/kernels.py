"""Compiles loops with numba, and keeps the result in numba's cache where that is possible and safe.

A plain `cache=True` fails where no folder can be written, and runs whatever it finds in one that can.
"""

import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from numba import config, njit
from numba.core.caching import CompileResultCacheImpl, FunctionCache, InTreeCacheLocator
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from outwood.errors import InputError
from outwood.outliers.algorithms.compiled.cache_folder import cache_folder

Decorator = Callable[[Callable[..., Any]], Any]

# For a loop that allocates nothing. Counting references to its arrays would double its time.
BARE = {"_nrt": False, "error_model": "numpy"}


def kernel(**options: Any) -> Decorator:
    """`numba.njit` with these options, for a loop that Python calls."""

    def compiled(function: Callable[..., Any]) -> Any:
        if config.DISABLE_JIT:
            return _refuse
        dispatcher = njit(no_cfunc_wrapper=True, **options)(function)
        if cache_folder():
            with suppress(RuntimeError, OSError):
                dispatcher._cache = _Cache(function)
        return dispatcher

    return compiled


def bare(**options: Any) -> Decorator:
    """A loop that only other loops call. A way in from Python would double the time that it takes to compile."""
    return njit(**BARE | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True} | options)


def _refuse(*_: Any) -> NoReturn:
    raise InputError("Outwood's detectors run only as compiled code; unset NUMBA_DISABLE_JIT.")


class _Locator(InTreeCacheLocator):  # type: ignore[misc]
    def get_cache_path(self) -> str:
        return str(cache_folder())


class _Storage(CompileResultCacheImpl):  # type: ignore[misc]
    """Compressed for the sake of zlib's checksum, since numba would run damaged machine code."""

    _locator_classes = (_Locator,)

    def reduce(self, result: Any) -> bytes:
        return zlib.compress(dumps(super().reduce(result)), 1)

    def rebuild(self, context: Any, kept: bytes) -> Any:
        return super().rebuild(context, pickle.loads(zlib.decompress(kept)))


class _Cache(FunctionCache):  # type: ignore[misc]
    """A full disk or a damaged entry costs a compilation, not the run."""

    _impl_class = _Storage

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            # numba's own `load_overload` first readies its whole compiler, which takes longer than a small hunt.
            rtsys.initialize(context)
            result = self._load_overload(signature, context)
        except Exception:
            with suppress(OSError):
                self.flush()
            return None
        # Two processes that compile for different types at once may both save under one name.
        return result if result and result.signature.args == tuple(signature) else None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, result)
