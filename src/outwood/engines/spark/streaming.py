"""`outwood watch` on Structured Streaming: Spark finds new files, executors read them, the driver judges.

The watch's own state says how far files have been read, and each leaves the queue in the checkpoint that holds its last
rows. So a crash at any moment neither loses a file nor counts one twice, and Spark's checkpoint need not be kept.

Spark tells of each path only once, perhaps while the file is still being written, and never of one that was empty just
then. So executors read from cursors, as the local watch does, and the driver queues any file whose size has changed.
"""

import math
import re
import signal
import tempfile
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from outwood.common.storage.places import locate
from outwood.engines.live import tailing
from outwood.engines.live.checkpoint import Checkpoint, Cursor
from outwood.engines.live.followers import POLL_SECONDS, Follower, Step
from outwood.engines.live.parsing import ParsedChunk
from outwood.engines.spark.portions import Portion, portions
from outwood.engines.spark.session import first_cause, spark_session
from outwood.errors import InputError
from outwood.logs.formats.files import STANDARD_INPUT, SkippedFile, find_files
from outwood.logs.sources.zeek.log_names import reading_order

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession
    from pyspark.sql.streaming.query import StreamingQuery

FILE_COLUMNS = "path string, modificationTime timestamp, length long, content binary"
LOOK_EVERY = "2 seconds"
# By default Spark passes over, in silence, a file that is moved in with a time over a week old.
OLDEST_FILE = "36500d"
# Executors read this many files a core at once.
FILES_A_CORE = 2
# After a signal, a step gets this long to finish. Without executors it would wait for ever.
GRACE_SECONDS = 10
# The files' sizes are checked this often.
RECHECK_SECONDS = 5
# Every task is sent the cursors, so only those of the latest files are kept.
MOST_CURSORS = 20_000
UNREAD = -1


def _warning(path: str, trouble: str) -> list[ParsedChunk]:
    return [ParsedChunk(path, f"{path}: {trouble}")]


def _raise_unless_denied(failure: Exception) -> None:
    """A subfolder that may not be read ends Spark's search for files, but not the driver's, which warns of it."""
    if "Permission denied" not in str(failure):
        raise failure


@contextmanager
def _cancelling(spark: "SparkSession", stop: threading.Event) -> Iterator[None]:
    done = threading.Event()

    def cancel() -> None:
        while not done.wait(POLL_SECONDS):
            if stop.is_set() and not done.wait(GRACE_SECONDS):
                with suppress(Exception):
                    spark.sparkContext.cancelAllJobs()

    threading.Thread(target=cancel, daemon=True).start()
    try:
        yield
    finally:
        done.set()


@dataclass
class SparkFollower(Follower):
    def __post_init__(self) -> None:
        if self.path == STANDARD_INPUT or any(file.named for file in find_files([self.path])):
            raise InputError("Spark watches a folder that whole files are moved into; name one, or use --engine local.")

    def steps(self, progress: Checkpoint) -> Generator[Step, None, None]:
        interrupt, spark = signal.getsignal(signal.SIGINT), spark_session(self.job.master)
        if threading.current_thread() is threading.main_thread():
            # PySpark has put in a handler of its own, which would raise in the middle of a step.
            signal.signal(signal.SIGINT, interrupt)
        # Spark hands over its batches of new paths on a thread of its own.
        batches, recheck_at = deque[set[str]](), 0.0
        with self._streaming(spark, batches) as query, _cancelling(spark, self.stop):
            while not self.stop.is_set():
                ended = self.once and not (query and query.isActive)
                if (started := time.monotonic()) >= recheck_at:
                    yield from self._queue_changed(progress)
                    # Asking for many sizes must not take all of the driver's time.
                    rest = max(RECHECK_SECONDS, 4 * (time.monotonic() - started))
                    recheck_at = math.inf if self.once else time.monotonic() + rest
                while batches:
                    self._queue(progress, batches.popleft() - progress.recent.keys())
                while progress.pending and not self.stop.is_set():
                    yield from self._read_some(spark, progress)
                if query and (failure := query.exception()):
                    _raise_unless_denied(failure)
                if ended:
                    return
                if not self.once:
                    yield None
                self.stop.wait(POLL_SECONDS)

    @property
    def _folder(self) -> str:
        """As both Spark and the executors name it."""
        place = locate(self.path)
        return str(place.resolve() if isinstance(place, Path) else place)

    @contextmanager
    def _streaming(self, spark: "SparkSession", batches: deque[set[str]]) -> Iterator["StreamingQuery | None"]:
        from py4j.protocol import Py4JError
        from pyspark.errors import PySparkException

        def hand_over(files: "DataFrame", batch: int) -> None:
            batches.append({re.sub(r"^file:/+", "/", row.path) for row in files.collect()})

        source = spark.readStream.format("binaryFile").schema(FILE_COLUMNS)
        source = source.options(recursiveFileLookup=True, maxFileAge=OLDEST_FILE)
        query, checkpoint = None, tempfile.TemporaryDirectory(prefix="outwood-", ignore_cleanup_errors=True)
        try:
            try:
                paths = source.load(self._folder if "://" in self.path else f"file://{self._folder}")
                writer = paths.select("path").writeStream.foreachBatch(hand_over)
                writer = writer.trigger(availableNow=True) if self.once else writer.trigger(processingTime=LOOK_EVERY)
                query = writer.option("checkpointLocation", f"file://{checkpoint.name}").start()
            except (Py4JError, PySparkException) as error:
                _raise_unless_denied(error)
            yield query
        except (Py4JError, PySparkException, ConnectionError) as error:
            # A service manager signals Java too, which may be gone before this process is done.
            if not self.stop.is_set():
                raise InputError(f"Spark's stream failed: {first_cause(error)}; start again to resume.") from None
        finally:
            with checkpoint, suppress(Py4JError, ConnectionError):
                if query:
                    query.stop()

    def _queue(self, progress: Checkpoint, paths: set[str]) -> None:
        new = paths - set(map(str, self.own_files)) - set(progress.pending)
        progress.pending += sorted(new, key=lambda path: (reading_order(path), path))

    def _queue_changed(self, progress: Checkpoint) -> Iterator[Step]:
        sizes, files = {}, find_files([self._folder])
        self._note_watched(files)
        for file in files:
            if not isinstance(file, SkippedFile):
                sizes[file.name] = file.size
            elif file.trouble:
                yield _warning(file.name, file.trouble)
        progress.recent = {path: read for path, read in progress.recent.items() if path in sizes}
        unchanged = {
            path
            for path, (size, _, unsure) in progress.recent.items()
            if size == sizes[path] and not (unsure and self._final_size(progress, path) != UNREAD)
        }
        self._queue(progress, sizes.keys() - unchanged)
        if len(progress.cursors) > MOST_CURSORS:
            progress.cursors = dict(sorted(progress.cursors.items(), key=lambda entry: entry[1].seen)[-MOST_CURSORS:])

    def _final_size(self, progress: Checkpoint, path: str) -> int | None:
        """The size at which the file counts as finished; None for any."""
        size, since, _ = progress.recent.get(path, (UNREAD, 0, False))
        return None if self.once else size if time.time() - since >= tailing.SETTLE_SECONDS else UNREAD

    def _read_some(self, spark: "SparkSession", progress: Checkpoint) -> Iterator[Step]:
        context, known = spark.sparkContext, dict(progress.cursors)
        paths = progress.pending[: FILES_A_CORE * context.defaultParallelism]
        tasks = [(path, self._final_size(progress, path)) for path in paths]
        for path, own in groupby(portions(context, tasks, known, self.reader), itemgetter(0)):
            expected = dict(known)
            for _, portion in own:
                if isinstance(portion, InputError):
                    step = self._pass_over(progress, path, portion)
                    progress.pending.remove(path)
                elif all(progress.cursors.get(key) is expected.get(key) for key in portion.cursors):
                    step, expected = portion.chunks, expected | self._advance(progress, path, portion)
                else:
                    # Another file of this step began as this one does, so this one is read again from the new cursors.
                    break
                yield step
                if self.stop.is_set():
                    return

    def _advance(self, progress: Checkpoint, path: str, portion: Portion) -> dict[str, Cursor]:
        """Returns the cursors that it moved."""
        now = time.time()
        progress.cursors |= (moved := {key: structs.replace(each, seen=now) for key, each in portion.cursors.items()})
        if portion.size is not None:
            size, since, _ = progress.recent.get(path, (UNREAD, now, False))
            progress.recent[path] = portion.size, since if size == portion.size else now, portion.unsure
            progress.pending.remove(path)
        return moved

    def _pass_over(self, progress: Checkpoint, path: str, error: InputError) -> list[ParsedChunk]:
        if "Permission denied" in str(error):
            progress.recent[path] = UNREAD, time.time(), False
            return _warning(path, "it cannot be read (Permission denied), and will be tried again.")
        if self._is_gone(path):
            return [] if progress.recent.pop(path, None) else _warning(path, "it was removed before it could be read.")
        fault = self.job.mask.message(str(error), [path])
        raise InputError(f"An executor failed: {fault} Mend that, and start again to resume.")

    def _is_gone(self, path: str) -> bool:
        try:
            find_files([path])
        except InputError:
            # This raises if the whole folder is out of reach.
            find_files([self.path])
            return True
        return False
