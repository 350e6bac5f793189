"""Tells a path on this machine from one on HDFS."""

import os
import posixpath
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from outwood.errors import InputError
from outwood.storage.hdfs import PIECE_SIZE, HdfsPath

PathLike = str | os.PathLike[str]

URL = re.compile(r"([a-z][a-z0-9+.-]+)://([^/]*)/*(.*)", re.IGNORECASE | re.DOTALL)


def locate(given: PathLike) -> Path | HdfsPath:
    """A URL must arrive as text, since `Path` folds its two slashes into one."""
    if not (url := URL.fullmatch(os.fspath(given))):
        return Path(given)
    scheme, host, path = url.groups()
    if scheme.lower() != "hdfs":
        raise InputError(f"Outwood cannot open {scheme}:// URLs; expected a local path, or hdfs://HOST:PORT/PATH.")
    return HdfsPath(f"hdfs://{host}", PurePosixPath(posixpath.normpath(f"/{path}")))


@contextmanager
def local_copy(place: Path | HdfsPath) -> Iterator[Path]:
    """For formats that are read out of order. A copy is private, and removed afterwards."""
    if isinstance(place, Path):
        yield place
        return
    with tempfile.TemporaryDirectory(prefix="outwood-") as folder:
        copy = Path(folder, "copy")
        with place.open() as source, copy.open("wb") as target:
            shutil.copyfileobj(source, target, PIECE_SIZE)
        yield copy
