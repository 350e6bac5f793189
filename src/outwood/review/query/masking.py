"""Copies the tables with stand-ins for names, and no free text. SQL gets only the copies, so it can reveal neither."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from outwood.findings.pseudonyms import Mask, make_mask
from outwood.logs.events import action, logon, process
from outwood.logs.events.flow import PROTOCOLS, SERVICES, STATES
from outwood.logs.reading.converted_folder import FINDINGS, Folder
from outwood.review.query.tables import Tables

PLACES = (
    "source",
    "destination",
    "src",
    "dst",
    "workstation",
    "machine",
    "query",
    "host",
    "server_name",
    "assigned_addr",
    "client_addr",
    "host_name",
)
OTHER_NAMES = {"user": "user", "pc": "pc", "id": "event"}
HTTP_METHODS = ("GET", "POST", "PUT", "HEAD", "DELETE", "CONNECT", "OPTIONS", "PATCH")
METHODS = (
    logon.KERBEROS, logon.TICKET, logon.CLOUD, logon.CONSOLE, logon.DESKTOP, logon.NETWORK, logon.UNATTENDED,
    logon.EXPLICIT, logon.DEVICE_CODE, "ssh", "ntlm", *HTTP_METHODS,
)  # fmt: skip
# A log may put anything in any field, so a value is kept only if it is one of these words.
WORDS: dict[str, Any] = {
    "proto": PROTOCOLS.categories, "service": SERVICES.categories, "conn_state": STATES.categories,
    "act": (*action.ACTS, *process.ACTS), "gravity": action.GRAVITIES, "credential": action.CREDENTIALS,
    "method": METHODS, "reason": logon.REASONS, "status_code": [str(code) for code in range(100, 600)],
    "qtype_name": ("A", "AAAA", "CNAME", "MX", "NS", "NULL", "PTR", "SOA", "SRV", "TXT"),
    "activity": ("logon", "logoff", "connect", "disconnect"),
}  # fmt: skip


def mask_tables(tables: Tables, folders: Sequence[Folder], pseudonymize: bool | str, hunted: bool) -> None:
    """If the logs were `hunted`, that was under the same mask. Otherwise only the findings' fields are wanted."""
    mask = make_mask(pseudonymize)
    for name, files in tables.files.items():
        for place, file in enumerate(files if name != FINDINGS or not hunted else []):
            rows = pl.read_parquet(file, glob=False, n_rows=0 if name == FINDINGS else None)
            files[place] = tables.scratch / f"{name}-{place}.parquet"
            rows.with_columns(_masked(name, column, mask) for column in rows).write_parquet(
                files[place], compression="lz4"
            )
    paths = [each["path"] for folder in folders for each in folder.manifest.inventory["entries"]]
    for texts in (tables.warnings, tables.damaged):
        texts[:] = [mask.message(text, [path for path in paths if path in text]) for text in texts]


def _masked(table: str, column: pl.Series, mask: Mask) -> pl.Series | pl.Expr:
    name, kind = column.name, column.dtype
    if kind.is_numeric() or kind.is_temporal() or kind == pl.Boolean:
        return column
    if kind == pl.String and name == "uid":
        return mask.uids(column)
    if kind == pl.String and name in OTHER_NAMES:
        return mask.column(OTHER_NAMES[name], column)
    # Only in connections is `name` a site's.
    if kind == pl.String and (name in PLACES or (table, name) == ("flow", "name")):
        return column.replace({each: mask.peer(each) for each in column.unique().drop_nulls()})
    if kind == pl.String and name in WORDS:
        return pl.when(pl.col(name).is_in(list(WORDS[name]))).then(name)
    return column.clear(len(column))
