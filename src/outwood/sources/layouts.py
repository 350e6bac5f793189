"""Says why a table is none of the logs that Outwood reads, and which it comes nearest to."""

from collections.abc import Mapping, Sequence

from outwood.formats.reading import UnknownFormatError
from outwood.sources import cert_columns, zeek_columns

CONN = "a Zeek conn log"
NEEDS = {
    CONN: zeek_columns.NEEDED,
    "a logon or device log": ("date", "user", "activity"),
    "a file log": ("date", "user", "filename"),
    "an email log": ("date", "user", "to"),
    "an http activity log": ("date", "user", "url"),
}
MOST_COLUMNS_SHOWN = 30
LONGEST_COLUMN_SHOWN = 40


def no_layout(name: str, columns: Sequence[str], renamed: Mapping[str, str]) -> UnknownFormatError:
    network = zeek_columns.vocabulary(renamed).locate(columns).keys() & zeek_columns.CONN_COLUMNS.keys()
    people = cert_columns.vocabulary(renamed).locate(columns).keys() & cert_columns.SPELLINGS.keys()
    held = {layout: network if layout == CONN else people for layout in NEEDS}
    lacks = {layout: [need for need in needs if need not in held[layout]] for layout, needs in NEEDS.items()}
    nearest = max(NEEDS, key=lambda layout: (len(held[layout]), -len(lacks[layout]) * bool(held[layout])))
    # Quoted, so that pseudonyms withhold them: in a file with no header, they are a row.
    shown = ", ".join(repr(column.strip()[:LONGEST_COLUMN_SHOWN]) for column in columns[:MOST_COLUMNS_SHOWN])
    more = f" and {len(columns) - MOST_COLUMNS_SHOWN:,} more" * (len(columns) > MOST_COLUMNS_SHOWN)
    if not (missing := lacks[nearest]):
        return UnknownFormatError(f"{name} has the columns of {nearest}, but no values that can be read as one.")
    return UnknownFormatError(
        f"{name} has no {' or '.join(missing)} column. The nearest layout is {nearest}, which needs"
        f" {', '.join(NEEDS[nearest])}. The columns seen are {shown or 'none'}{more}. If it is such a log, give their"
        f' names under [columns] in the --config file, as in "{missing[0]}" = "its name".'
    )


def explained(error: UnknownFormatError, name: str, renamed: Mapping[str, str]) -> UnknownFormatError:
    """The formats know no layouts, so they only say which columns they saw."""
    return no_layout(name, error.columns, renamed) if error.columns else error
