"""Which kind of Zeek log a file or a row belongs to."""

import re
from collections.abc import Iterator

import polars as pl

from outwood.readers.batches import Batch
from outwood.readers.files import LogFile
from outwood.readers.zeek_columns import TELLTALES

# What else a Zeek log folder holds. None of these is taken for a conn log, or for an activity log.
OTHER_LOGS = frozenset(
    """analyzer broker capture_loss cluster conn-summary config dce_rpc dhcp dnp3 dpd files ftp intel irc
    kerberos known_certs known_hosts known_services ldap ldap_search loaded_scripts modbus mqtt_connect
    mqtt_publish mysql notice notice_alarm ntlm ntp ocsp open_http open_ssl packet_filter pe postgresql prof
    quic radius rdp redis reporter rfb signatures sip smb_cmd smb_files smb_mapping smtp snmp socks software
    ssh stats stderr stdout syslog telemetry telemetry_histogram traceroute tunnel websocket weird
    x509""".split()  # noqa: SIM905
)
# These repeat a connection for as long as it stays open.
STILL_OPEN = r"open_conn|conn_long"
# Besides conn logs, these are read. QUIC's log names servers as TLS's does.
SIDE_LOGS = {log: log for log in ("dns", "ssl", "http", "notice", "x509", "dhcp", "capture_loss")} | {"quic": "ssl"}


def is_read(file: LogFile) -> bool:
    """The other logs in a folder are passed over by name, unopened."""
    return file.named or file.stem in SIDE_LOGS or file.stem not in OTHER_LOGS


def may_hold_labels(file: LogFile) -> bool:
    """Going by its name. A file called anything else may be several logs joined, and a pipe cannot be read again."""
    plain = re.search(r"(?i)(?:^|[\W_])conn(?:$|[\W_])", file.path.name) if file.path else None
    return bool(file.pipe) or (is_read(file) and not plain and file.stem not in ("dns", "x509", "dhcp", "capture_loss"))


def reading_order(path: str) -> tuple[str, str, bool]:
    """Hour by hour, with names before the connections that they explain."""
    folder, _, name = path.rpartition("/")
    stem, _, hour = name.removesuffix(".gz").partition(".")
    return folder, hour, stem.lower() == "conn"


def names_open_connections(file: LogFile) -> bool:
    return re.search(STILL_OPEN, file.name.rpartition("/")[2]) is not None


def is_conn(log: str) -> bool:
    return re.fullmatch(f"conn|{STILL_OPEN}", log) is not None


def by_log(batch: Batch, file: LogFile) -> Iterator[tuple[str, pl.DataFrame]]:
    """A batch's rows by kind of log: conn, open_conn, a side log, or other."""
    rows = batch.rows
    if rows.is_empty():
        return
    # Where the header alone decides, one row speaks for all.
    row_by_row = batch.header is None or "_path" in rows
    judged = rows if row_by_row else rows.head(1)
    declared = pl.lit(batch.log or None, pl.String)
    if "_path" in rows:
        declared = pl.coalesce(pl.col("_path").cast(pl.String).str.to_lowercase(), declared)

    def has(*columns: str) -> pl.Expr:
        present = [name for name in columns if name in rows]
        if present and row_by_row:
            return pl.any_horizontal(pl.col(present).is_not_null())
        return pl.lit(bool(present))

    is_open = pl.coalesce(declared, pl.lit(file.path.name if file.path else "")).str.contains(STILL_OPEN)
    conn = pl.when(is_open).then(pl.lit("open_conn")).otherwise(pl.lit("conn"))
    told = pl.coalesce(
        pl.when(has(*TELLTALES["conn"]) | declared.is_in(["conn", "open_conn"])).then(conn),
        pl.when(declared.is_not_null()).then(declared.replace_strict(SIDE_LOGS, default="other")),
        *(pl.when(has(*columns)).then(pl.lit(kind)) for kind, columns in TELLTALES.items() if kind != "conn"),
    )
    logs = judged.select(told).to_series()
    if logs.has_nulls():
        # Unless something suggests another log, such a row is taken for a connection, so its faults are told.
        known = set(logs.unique().drop_nulls())
        only_conn = is_conn(file.stem) or (known <= {"conn", "open_conn"} and (file.named or bool(known)))
        likely = (has("proto") | only_conn) & (file.stem not in OTHER_LOGS)
        logs = judged.select(told.fill_null(pl.when(likely).then(conn).otherwise(pl.lit("other")))).to_series()
    kinds = logs.unique().sort()
    for kind in kinds:
        yield kind, rows if len(kinds) == 1 else rows.filter(logs == kind)
