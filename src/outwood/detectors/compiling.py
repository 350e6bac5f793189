"""Compiles loops with numba, and keeps the result for the next run where that is possible and safe.

numba's own `cache=True` fails where no folder can be written, and runs whatever it finds in one that can.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit
from numba.core.caching import CompileResultCacheImpl, FunctionCache, InTreeCacheLocator

from outwood.detectors.caching import cache_folder

Decorator = Callable[[Callable[..., Any]], Any]


def kernel(**options: Any) -> Decorator:
    """`numba.njit` with these options."""

    def compiled(function: Callable[..., Any]) -> Any:
        dispatcher = njit(no_cfunc_wrapper=True, **options)(function)
        if cache_folder():
            with suppress(RuntimeError, OSError):
                dispatcher._cache = _Cache(function)
        return dispatcher

    return compiled


def bare(**options: Any) -> Decorator:
    """A loop that allocates nothing, for other loops and `Native` to call. Python itself must not call it.

    Counting references to its arrays would double its time, and a way in from Python its compilation's.
    """
    plain = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    return njit(**plain | options)


class _Locator(InTreeCacheLocator):  # type: ignore[misc]
    def get_cache_path(self) -> str:
        return str(cache_folder())


class _Storage(CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)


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
