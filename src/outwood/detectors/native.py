"""Calls a `bare` loop's machine code. Once that is on disk, numba is not imported, which spares a hunt a second."""

import ctypes
import hashlib
import os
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
    """A loop in a module of this package. It takes C-ordered arrays, integers, None and tuples, and gives nothing."""

    def __init__(self, module: str, name: str) -> None:
        self._module, self._name = module, name
        self._loaded: dict[object, tuple[Any, Any]] = {}
        self._loading = Lock()

    def __call__(self, *arguments: Any) -> None:
        kinds, words = _kind(arguments), _words(arguments)
        with self._loading:
            if kinds not in self._loaded:
                self._loaded[kinds] = self._load(kinds, arguments)
        # numba's convention: places for a result and an exception come first, and a status comes back.
        result, exception = ctypes.c_int64(), ctypes.c_void_p()
        if self._loaded[kinds][0](ctypes.addressof(result), ctypes.addressof(exception), *words) > 0:
            raise RuntimeError(f"The loop {self._name} failed.")

    def _load(self, kinds: object, arguments: tuple[Any, ...]) -> tuple[Any, Any]:
        """The function, and what keeps its code in memory."""
        count, folder = 2 + len(_words(arguments)), cache_folder()
        path = folder and folder / f"{self._name}-{hashlib.sha256(repr(kinds).encode()).hexdigest()[:16]}.o"
        address, owner = (path and _linked(path)) or self._compiled(arguments, count, path)
        return ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_ssize_t] * count)(address), owner

    def _compiled(self, arguments: tuple[Any, ...], count: int, path: Path | None) -> tuple[int, Any]:
        from numba import typeof

        loop = getattr(import_module(f"{__package__}.{self._module}"), self._name)
        types = tuple(typeof(_example(each)) for each in arguments)
        loop.compile(types)
        library, symbol = loop.overloads[types].library, loop.overloads[types].fndesc.llvm_func_name
        if len(list(library.get_function(symbol).arguments)) != count:
            raise RuntimeError("This release of numba passes arguments in a way that Outwood does not know.")
        address = library.get_pointer_to_function(symbol)
        if path:
            _keep(path, symbol.encode() + b"\n" + library._get_compiled_object())
        return address, library


def _kind(argument: Any) -> object:
    if isinstance(argument, np.ndarray):
        return argument.dtype, argument.ndim
    return tuple(map(_kind, argument)) if isinstance(argument, tuple) else argument is None


def _example(argument: Any) -> Any:
    """Of the same kind. To numba, a read-only array would be a type of its own."""
    if isinstance(argument, np.ndarray):
        return np.empty((2,) * argument.ndim, argument.dtype)
    return tuple(map(_example, argument)) if isinstance(argument, tuple) else None if argument is None else 0


def _words(arguments: tuple[Any, ...]) -> list[int]:
    words = list[int]()
    for each in arguments:
        if not isinstance(each, np.ndarray):
            words += _words(each) if isinstance(each, tuple) else [int(each or 0)]
        elif each.flags.c_contiguous:
            words += (0, 0, each.size, each.itemsize, each.ctypes.data, *each.shape, *each.strides)
        else:
            raise ValueError("A loop was given an array that is not in C's order.")
    return words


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
