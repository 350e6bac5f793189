"""Tells Zeek logs from activity logs, by their columns."""

from typing import Any

from outwood.errors import InputError
from outwood.readers import activity, zeek_columns
from outwood.readers.batches import plain
from outwood.readers.files import LogFile
from outwood.readers.formats import peek_columns
from outwood.readers.zeek_kinds import OTHER_LOGS
from outwood.settings import Settings


def holds_activity(logs: list[LogFile] | Any, settings: Settings) -> bool:
    """Whether these files, or this data frame, are activity logs."""
    _check_mapping(settings)
    people, network = activity.vocabulary(settings.columns), zeek_columns.vocabulary(settings.columns)
    if not isinstance(logs, list):
        header = list(map(str, logs.collect_schema() if hasattr(logs, "collect_schema") else logs.columns))
        return "id.orig_h" not in network.locate(header) and "user" in people.locate(header)
    candidates = [file for file in logs if file.stem not in OTHER_LOGS]
    seen = {file: peek_columns(file, people) for file in candidates}
    # A log that lacks a column is still best told so by its own reader.
    likely = [f for f, columns in seen.items() if activity.is_activity(columns) or columns >= {"user", "pc"}]
    if not likely:
        return False
    zeeks = [f for f, columns in seen.items() if "role" not in columns and "id.orig_h" in peek_columns(f, network)]
    likely = [file for file in likely if file not in zeeks]
    if likely and (zeek := next(iter(zeeks), None)):
        raise InputError(f"{zeek.name} is a Zeek log and {likely[0].name} an activity log; hunt each kind on its own.")
    return bool(likely)


def _check_mapping(settings: Settings) -> None:
    for name in settings.columns:
        if plain(name) not in map(plain, zeek_columns.NAMES) and activity.without_log(name) not in activity.SPELLINGS:
            raise InputError(
                f"The columns setting maps {name!r}, which is not a column that Outwood uses;"
                ' put Outwood\'s name on the left, as in "id.orig_h" = "src" or user = "account".'
            )
