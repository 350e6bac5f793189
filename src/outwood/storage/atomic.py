"""Writes a file whole, or not at all."""

import os
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from outwood.errors import InputError
from outwood.storage.hdfs import HdfsPath
from outwood.storage.places import PathLike, locate

PREFIX = ".outwood-"
# A writer makes its folder, locks it, and only then puts a draft in. So an empty one may be about to be locked.
LOCKING_SECONDS = 60


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A local draft that takes the file's place only once it is whole. Only its owner can read it."""
    place = locate(path)
    try:
        beside = place.resolve().parent if isinstance(place, Path) else None
        _remove_stale_drafts(beside or Path(tempfile.gettempdir()), place.name)
        with tempfile.TemporaryDirectory(dir=beside, prefix=PREFIX) as folder, _locked(Path(folder), wait=True):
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


def _remove_stale_drafts(parent: Path, name: str) -> None:
    """Those that a killed process left. A live one holds the lock on its folder."""
    for folder in parent.glob(f"{PREFIX}*"):
        with suppress(OSError), _locked(folder, wait=False) as ours:
            held, status = [entry.name for entry in folder.iterdir()], folder.stat()
            # A user may have a folder of a like name, but hardly one made just as `tempfile` makes them.
            temporary = re.fullmatch(r"\w{8}", folder.name.removeprefix(PREFIX)) and status.st_mode & 0o777 == 0o700
            draft = held == [name] or (temporary and len(held) <= 1)
            if ours and draft and (held or time.time() - status.st_mtime > LOCKING_SECONDS):
                for entry in held:
                    (folder / entry).unlink()
                folder.rmdir()


@contextmanager
def _locked(folder: Path, wait: bool) -> Iterator[bool]:
    """Where folders cannot be locked, nobody gets the lock, and so no draft is taken for stale."""
    with ExitStack() as stack:
        held = False
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
                stack.callback(os.close, handle)
                fcntl.flock(handle, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                held = True
        yield held
