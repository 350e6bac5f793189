"""Why a file was not read. The reasons reach the summary, so they hold no file's name and none of its text."""

from collections.abc import Collection

from outwood.formats.files import LogFile
from outwood.formats.reading import CaptureError, UnknownFormatError

EMPTY = "no rows"
CAPTURE = "a packet capture"
UNKNOWN = "an unknown form"
MOST_FILES_NAMED = 3
LOG_ENDINGS = (".log", ".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet")

Stranger = tuple[str, str]
"""A file that merely lies in a folder, and the sentence that says what is wrong with it."""


def reason_for(error: UnknownFormatError) -> str:
    return CAPTURE if isinstance(error, CaptureError) else UNKNOWN


def claims_to_be(file: LogFile, logs: Collection[str]) -> bool:
    """A `conn.log` that cannot be read is a damaged log. A `conn.xlsx` is just another file."""
    return file.stem in logs and (file.plain_name.endswith(LOG_ENDINGS) or file.plain_name == file.stem)


def strangers_warnings(strangers: list[Stranger]) -> list[str]:
    warnings = [f"Not read: {cause}" for _, cause in strangers[:MOST_FILES_NAMED]]
    if others := [name for name, _ in strangers[MOST_FILES_NAMED:]]:
        more = f" and {len(others) - MOST_FILES_NAMED:,} more" * (len(others) > MOST_FILES_NAMED)
        warnings.append(f"Not read either: {', '.join(others[:MOST_FILES_NAMED])}{more}.")
    return warnings
