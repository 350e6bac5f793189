"""`outwood watch` on Structured Streaming: Spark finds new files, executors summarise them, the driver judges.

A batch's files enter the watch's own state before Spark commits the batch, and each leaves that queue
in the same checkpoint that holds its rows. So a crash at any moment neither loses a file nor counts one twice.
"""

import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from outwood.engines.live.intake import Intake, take_in
from outwood.engines.live.watching import POLL_SECONDS, Progress, Watch
from outwood.engines.spark.session import first_cause, spark_session
from outwood.errors import InputError
from outwood.features.summaries import merge
from outwood.readers import zeek_columns
from outwood.readers.files import BLOCK_SIZE, STANDARD_INPUT, find_files, opened
from outwood.readers.formats import read_batches
from outwood.readers.zeek_kinds import is_read, reading_order
from outwood.settings import Settings

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession
    from pyspark.sql.streaming.query import StreamingQuery

FILE_COLUMNS = "path string, modificationTime timestamp, length long, content binary"
LOOK_EVERY = "2 seconds"
# By default Spark passes over, in silence, a file that is moved in with a time over a week old.
OLDEST_FILE = "36500d"
# The driver holds the summaries of this many files a core at once.
FILES_A_CORE = 2
# After a signal, a step gets this long to finish. Without executors it would wait for ever.
GRACE_SECONDS = 10


@dataclass
class Queued(Progress):
    batch: int = -1
    """The last of Spark's batches whose files were queued."""
    pending: list[str] = field(default_factory=list)


def read_file(path: str, settings: Settings, with_uids: bool) -> Intake | InputError:
    """Runs on an executor. An error means that the file was out of reach, not that its content is bad."""
    vocabulary = zeek_columns.vocabulary(settings.columns)
    try:
        [file] = (replace(found, named=False) for found in find_files([path]))
        if not is_read(file):
            return Intake(file.name)
        intake = take_in(read_batches(file, vocabulary, lambda size: None), file, settings)
        if intake.fault and not intake.stranger:
            # An outage must not cost a file. The content is to blame only if it can be fetched, and fails again.
            with opened(file) as stream:
                while stream.read(BLOCK_SIZE):
                    pass
            intake = take_in(read_batches(file, vocabulary, lambda size: None), file, settings)
    except InputError as error:
        return error
    summaries = [merge(intake.summaries)] if intake.summaries else []
    return replace(intake, summaries=summaries, closed=intake.closed if with_uids or intake.still_open else [])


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


class SparkWatch(Watch):
    state_format = "Outwood watch state for Spark", 1
    progress: Queued

    def __post_init__(self) -> None:
        super().__post_init__()
        self.progress = Queued()
        # Spark hands over batches on a thread of its own.
        self._turn = threading.Lock()

    def _check_path(self) -> None:
        if self.path == STANDARD_INPUT or any(file.named for file in find_files([self.path])):
            raise InputError("Spark watches a folder that whole files are moved into; name one, or use --engine local.")

    def _follow(self, stop: threading.Event, once: bool) -> None:
        folder = self._spark_checkpoint()
        interrupt = signal.getsignal(signal.SIGINT)
        spark = spark_session(self.job.master)
        if threading.current_thread() is threading.main_thread():
            # PySpark has put in a handler of its own, which would raise in the middle of a step.
            signal.signal(signal.SIGINT, interrupt)
        with self._streaming(spark, folder, stop, once) as query, _cancelling(spark, stop):
            while not stop.is_set():
                ended = not query.isActive
                with self._turn:
                    while self.progress.pending and not stop.is_set():
                        self._take_some(spark)
                    if failure := query.exception():
                        raise failure
                    if self.progress.unjudged and not stop.is_set() and (ended or not once):
                        self._judge(final=ended)
                    self._checkpoint()
                if ended:
                    break
                stop.wait(POLL_SECONDS)

    def _spark_checkpoint(self) -> Path:
        assert self.state, "only standard input is watched without state"
        folder = self.state.resolve().with_name(f"{self.state.name}.spark")
        if self.progress.batch >= 0 and not (folder / "offsets").is_dir():
            raise InputError(f"{folder} is missing; put it back, or delete {self.state} to start afresh.")
        if self.progress.batch < 0 and (folder / "offsets").is_dir():
            # The state was deleted to start afresh, so Spark too must forget what it has seen.
            shutil.rmtree(folder)
        folder.mkdir(0o700, exist_ok=True)
        return folder

    @contextmanager
    def _streaming(
        self, spark: "SparkSession", checkpoint: Path, stop: threading.Event, once: bool
    ) -> Iterator["StreamingQuery"]:
        from py4j.protocol import Py4JError
        from pyspark.errors import PySparkException

        source = spark.readStream.format("binaryFile").schema(FILE_COLUMNS)
        source = source.options(recursiveFileLookup=True, maxFileAge=OLDEST_FILE)
        query = None
        try:
            paths = source.load(self.path if "://" in self.path else f"file://{Path(self.path).resolve()}")
            writer = paths.select("path").writeStream.foreachBatch(self._queue)
            writer = writer.trigger(availableNow=True) if once else writer.trigger(processingTime=LOOK_EVERY)
            yield (query := writer.option("checkpointLocation", f"file://{checkpoint}").start())
        except (Py4JError, PySparkException, ConnectionError) as error:
            # A service manager signals Java too, which may be gone before this process is done.
            if not stop.is_set():
                raise InputError(f"Spark's stream failed: {first_cause(error)}; start again to resume.") from None
        finally:
            with suppress(Py4JError, ConnectionError):
                if query:
                    query.stop()

    def _queue(self, files: "DataFrame", batch: int) -> None:
        paths = sorted((row.path.removeprefix("file:") for row in files.collect()), key=reading_order)
        with self._turn:
            if batch > self.progress.batch + 1:
                raise InputError(f"{self.state} is older than Spark's checkpoint, and must be deleted")
            if batch > self.progress.batch:
                self.progress.batch, self.progress.pending = batch, self.progress.pending + paths
            self._checkpoint(now=True)

    def _take_some(self, spark: "SparkSession") -> None:
        context, with_uids = spark.sparkContext, "open" in self.window.tables
        paths = self.progress.pending[: FILES_A_CORE * context.defaultParallelism]
        read = partial(read_file, settings=self.job.settings, with_uids=with_uids)
        for path, intake in zip(paths, context.parallelize(paths, len(paths)).map(read).collect(), strict=True):
            if isinstance(intake, Intake):
                # One bad file must not block the queue, since it would be first in it at every restart.
                self._add(intake, from_start=False)
            elif self._is_gone(path):
                self._warn_of(path, "it was removed before it could be read.")
            else:
                fault = self.job.mask.message(str(intake), [path])
                raise InputError(f"An executor failed: {fault} Mend that, and start again to resume.")
            del self.progress.pending[0]
            if self._far_behind():
                self._judge()
            # Once a connection is open, later files must tell which ones they close, so those are read again.
            if not with_uids and "open" in self.window.tables:
                break
        self._checkpoint()

    def _is_gone(self, path: str) -> bool:
        try:
            find_files([path])
        except InputError:
            # This raises if the whole folder is out of reach.
            find_files([self.path])
            return True
        return False
