"""Writes a file whole, or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from outwood.errors import InputError
from outwood.storage.hdfs import HdfsPath
from outwood.storage.places import PathLike, locate


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A local draft that takes the file's place only once it is whole. Only its owner can read it."""
    place = locate(path)
    try:
        beside = place.resolve().parent if isinstance(place, Path) else None
        with tempfile.TemporaryDirectory(dir=beside, prefix=".outwood-") as folder:
            draft = Path(folder, place.name)
            draft.touch(0o600)
            yield draft
            if isinstance(place, HdfsPath):
                place.replace_with(draft)
            else:
                with draft.open("rb+") as written:
                    os.fsync(written.fileno())
                draft.replace(place.resolve())
    except OSError as error:
        raise InputError(f"Cannot write {place}: {error.strerror or error}.") from None
