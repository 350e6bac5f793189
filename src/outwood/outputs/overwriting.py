"""Knows the reports and scores of an earlier run, which are the only files that a new run's may replace."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from outwood.common.storage.hdfs import HdfsPath
from outwood.common.storage.overwriting import check_replaceable
from outwood.common.storage.places import PathLike, locate
from outwood.errors import InputError
from outwood.logs.formats.files import find_files
from outwood.logs.formats.sniffing import PARQUET_MAGIC, parquet_columns

SCORE_FORMATS = (".csv", ".parquet")
HEAD_SIZE = 4096
SCORE_COLUMNS = (["uid", "score"], ["user", "day", "score"], ["uid", "user", "day", "score"])
# The scores of a table go on with its ignored columns.
TABLE_SCORE_COLUMNS = (["row", "score", "flagged"], ["row", "line", "score", "flagged"])


def check_output(
    given: PathLike,
    option: str,
    suffixes: Sequence[str],
    inputs: Sequence[str],
    check_kind: Callable[[PathLike], None] | None = None,
) -> None:
    """Refuse before the work is done, not after. By default the file is to hold scores or a report."""
    path = locate(given)
    if suffixes and path.suffix.lower() not in suffixes:
        raise InputError(f"{option} is {path}; expected a file name that ends in {' or '.join(suffixes)}.")
    if (isinstance(path, HdfsPath) or os.path.exists(path)) and _is_among(path, inputs):  # noqa: PTH110 (Path's raises)
        raise InputError(f"{option} would overwrite {path}, which is among the inputs; expected another file name.")
    if suffixes:
        (check_kind or (check_scores if path.suffix.lower() in SCORE_FORMATS else check_report))(given)


def _is_among(path: Path | HdfsPath, inputs: Sequence[str]) -> bool:
    taken = {file.remote or file.path.resolve() for file in find_files(inputs) if file.path}
    return (path.resolve() if isinstance(path, Path) else path) in taken


def check_report(path: PathLike) -> None:
    check_replaceable(path, "one of Outwood's reports", _is_report)


def check_scores(path: PathLike) -> None:
    """On HDFS, an earlier run on Spark has left a folder of parts."""
    place, parts = locate(path), []
    # The check of the path itself reports any failure.
    with suppress(OSError):
        if isinstance(place, HdfsPath) and place.is_dir():
            parts = [str(part) for part in place.parts()]
    for file in parts or [os.fspath(path)]:
        check_replaceable(file, "a file of Outwood's scores", _is_scores)


def _is_report(file: BinaryIO) -> bool:
    head = file.read(HEAD_SIZE)
    return head.startswith(b"<!doctype html>") and b"<title>Outwood: " in head


def _is_scores(file: BinaryIO) -> bool:
    head = file.readline(HEAD_SIZE)
    names = head.decode(errors="replace").rstrip().split(",")
    columns = list(parquet_columns(file)) if head.startswith(PARQUET_MAGIC) else names
    return columns in SCORE_COLUMNS or any(columns[: len(first)] == first for first in TABLE_SCORE_COLUMNS)
