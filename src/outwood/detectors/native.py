"""Calls a `bare` loop's machine code. Once that is on disk, numba is not imported, which spares a hunt a second."""

import ctypes
import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from outwood.detectors.caching import cache_folder

_DIGEST_BYTES = 32


class Native:
    """The loop `name` in a module of this package. It takes C-ordered arrays and integers, and returns nothing."""

    def __init__(self, module: str, name: str) -> None:
        self._module, self._name = module, name
        self._loaded: dict[str, tuple[Any, Any]] = {}
        self._loading = Lock()

    def __call__(self, *arguments: Any) -> None:
        kinds = " ".join(map(_kind, arguments))
        with self._loading:
            if kinds not in self._loaded:
                self._loaded[kinds] = self._load(kinds, arguments)
        # numba's convention: places for a result and an exception come first, and a status comes back.
        result, exception = ctypes.c_int64(), ctypes.c_void_p()
        words = [word for each in arguments for word in _words(each)]
        if self._loaded[kinds][0](ctypes.addressof(result), ctypes.addressof(exception), *words) > 0:
            raise RuntimeError(f"The loop {self._name} failed.")

    def _load(self, kinds: str, arguments: tuple[Any, ...]) -> tuple[Any, Any]:
        """The function, and what keeps its code in memory."""
        count, folder = 2 + sum(1 for each in arguments for _ in _words(each)), cache_folder()
        path = folder and folder / f"{self._name}-{hashlib.sha256(kinds.encode()).hexdigest()[:16]}.o"
        address, owner = (path and _linked(path)) or self._compiled(arguments, count, path)
        return ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_ssize_t] * count)(address), owner

    def _compiled(self, arguments: tuple[Any, ...], count: int, path: Path | None) -> tuple[int, Any]:
        from numba import typeof

        loop = getattr(import_module(f"{__package__}.{self._module}"), self._name)
        # A read-only array would be a type of its own.
        types = tuple(typeof(np.empty((2,) * each.ndim, each.dtype) if np.ndim(each) else 0) for each in arguments)
        loop.compile(types)
        library, symbol = loop.overloads[types].library, loop.overloads[types].fndesc.llvm_func_name
        if len(list(library.get_function(symbol).arguments)) != count:
            raise RuntimeError("This release of numba passes arguments in a way that Outwood does not know.")
        address = library.get_pointer_to_function(symbol)
        if path:
            _keep(path, symbol.encode() + b"\n" + library._get_compiled_object())
        return address, library


def _kind(argument: Any) -> str:
    if not isinstance(argument, np.ndarray):
        return "int"
    if not argument.flags.c_contiguous:
        raise ValueError("A loop was given an array that is not in C's order.")
    return f"{argument.dtype.str}{argument.ndim}"


def _words(argument: Any) -> Iterator[int]:
    if isinstance(argument, np.ndarray):
        yield from (0, 0, argument.size, argument.itemsize, argument.ctypes.data, *argument.shape, *argument.strides)
    else:
        yield int(argument)


def _keep(path: Path, content: bytes) -> None:
    """A full disk costs the next run a compilation."""
    draft = path.with_suffix(f".{os.getpid()}")
    with suppress(OSError):
        draft.write_bytes(hashlib.sha256(content).digest() + content)
        draft.replace(path)


def _linked(path: Path) -> tuple[int, Any] | None:
    from llvmlite import binding

    with suppress(OSError, RuntimeError):
        kept = path.read_bytes()
        if hashlib.sha256(kept[_DIGEST_BYTES:]).digest() == kept[:_DIGEST_BYTES]:
            symbol, _, code = kept[_DIGEST_BYTES:].partition(b"\n")
            builder = binding.JITLibraryBuilder().add_object_img(code).add_current_process()
            linked = builder.export_symbol(symbol.decode()).link(_linker(), path.name)
            return linked[symbol.decode()], linked
    return None


@cache
def _linker() -> Any:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding.create_lljit_compiler(suppress_errors=True)
