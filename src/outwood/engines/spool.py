"""Frames kept for later: in memory while they are few, and then in private temporary files."""

import shutil
import tempfile
import weakref
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import polars as pl

from outwood.errors import InputError


class Spool:
    def __init__(self, memory: int) -> None:
        self._room = memory
        self._parts: dict[int, list[pl.DataFrame | Path]] = {}

    @cached_property
    def _folder(self) -> Path:
        folder = tempfile.mkdtemp(prefix="outwood-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder)

    def add(self, frame: pl.DataFrame, shelf: int = 0) -> None:
        parts = self._parts.setdefault(shelf, [])
        self._room -= int(frame.estimated_size())
        if self._room >= 0:
            parts.append(frame)
            return
        try:
            path = self._folder / f"{shelf}-{len(parts)}.arrow"
            frame.write_ipc(path, compression="lz4")
        except (OSError, pl.exceptions.ComputeError) as error:
            raise InputError(
                f"Cannot write to {tempfile.gettempdir()} ({error}); set TMPDIR to a folder with room."
            ) from None
        parts.append(path)

    def frames(self, shelf: int = 0) -> Iterator[pl.DataFrame]:
        return (pl.read_ipc(part) if isinstance(part, Path) else part for part in self._parts.get(shelf, []))
