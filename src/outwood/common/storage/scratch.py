"""A private temporary file. It has no name, so not even a kill leaves it behind."""

import io
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from threading import Lock
from typing import IO


class ScratchFile:
    """It is made on first use, and closed once nothing refers to it. Threads may share it."""

    def __init__(self) -> None:
        self.size, self._lock = 0, Lock()

    @cached_property
    def _file(self) -> IO[bytes]:
        # On a full disk, closing a buffer would try the failed write again.
        file = tempfile.TemporaryFile(prefix="outwood-", buffering=0)  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    @contextmanager
    def appending(self) -> Iterator[IO[bytes]]:
        with self._lock:
            self._file.seek(0, io.SEEK_END)
            yield self._file
            self.size = self._file.tell()

    def append(self, content: bytes | memoryview) -> int:
        """Returns where the content starts."""
        with self.appending() as file:
            start = file.tell()
            while content:
                content = content[file.write(content) :]
        return start

    def read(self, start: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)
