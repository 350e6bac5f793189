"""Writes a file whole, or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from outwood.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft that takes the file's place only once it is whole. Only its owner can read it."""
    try:
        with tempfile.TemporaryDirectory(dir=path.resolve().parent, prefix=".outwood-") as folder:
            draft = Path(folder, path.name)
            draft.touch(0o600)
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            draft.replace(path.resolve())
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
