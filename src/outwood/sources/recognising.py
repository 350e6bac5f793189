"""Tells Zeek logs from activity logs, by their columns."""

from typing import Any

from outwood.errors import InputError
from outwood.sources import cert_columns as activity_columns
from outwood.sources import zeek_columns
from outwood.formats.batches import plain
from outwood.formats.files import LogFile
from outwood.formats.reading import peek_columns
from outwood.sources.zeek_logs import named_as_other
from outwood.settings import Settings


def holds_activity(logs: list[LogFile] | Any, settings: Settings) -> bool:
    """Whether these files, or this data frame, are activity logs."""
    _check_mapping(settings)
    people, network = activity_columns.vocabulary(settings.columns), zeek_columns.vocabulary(settings.columns)
    if not isinstance(logs, list):
        header = list(map(str, logs.collect_schema() if hasattr(logs, "collect_schema") else logs.columns))
        return "id.orig_h" not in network.locate(header) and "user" in people.locate(header)
    seen = {file: peek_columns(file, people) for file in logs}
    # A log that lacks a column is still best told so by its own reader.
    likely = [
        file
        for file, columns in seen.items()
        if activity_columns.is_activity(columns) or (columns >= {"user", "pc"} and not named_as_other(file))
    ]
    likely = [file for file in likely if "id.orig_h" not in peek_columns(file, network)]
    others = (file for file, columns in seen.items() if "role" not in columns and not named_as_other(file))
    zeeks = (file for file in others if "id.orig_h" in peek_columns(file, network))
    if likely and (zeek := next(zeeks, None)):
        raise InputError(f"{zeek.name} is a Zeek log and {likely[0].name} an activity log; hunt each kind on its own.")
    return bool(likely)


def _check_mapping(settings: Settings) -> None:
    for name in settings.columns:
        if (
            plain(name) not in map(plain, zeek_columns.NAMES)
            and activity_columns.without_log(name) not in activity_columns.SPELLINGS
        ):
            raise InputError(
                f"The columns setting maps {name!r}, which is not a column that Outwood uses;"
                ' put Outwood\'s name on the left, as in "id.orig_h" = "src" or user = "account".'
            )
