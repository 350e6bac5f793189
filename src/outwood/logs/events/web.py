"""An HTTP request."""

import polars as pl

from outwood.common.large_tables import by_distinct
from outwood.common.units import MICROSECONDS
from outwood.logs.events.enrichment import context, host_name, with_text
from outwood.logs.events.kind import Use, in_connection, texts

_REQUEST = ("trans_depth", "method", "host", "uri", "user_agent", "referrer")
# Zeek tells these by their content, and Suricata by the server's word.
BINARY_TYPES = r"x-dosexec|x-executable|x-sharedlib|x-mach-o"
PROGRAM_TYPES = BINARY_TYPES + r"|x-shellscript|x-sh$|x-msi|x-msdownload|x-msdos-program|java-vm|x-java-applet"
PROGRAM_NAMES = r"(?i)\.(?:exe|dll|ps1|hta|vbs|scr|bat|elf|sh)(?:$|\?)"
SCRIPT = r"(?i)^[^?]*\.(?:php\d?|phtml|phar|as[hmp]x|asp|jspx?|cfm|cgi|pl|py)(?:[/?]|$)"
HARMLESS_NAMES = r"(?i)^[^?]*\.(?:png|jpe?g|gif|ico|bmp|txt|css|js|pdf|docx?|xlsx?|mp[34]|woff2?)(?:$|\?)"


def _label(rows: pl.DataFrame) -> pl.DataFrame:
    uri, host, connect = pl.col("uri"), pl.col("host"), pl.col("method").str.to_uppercase() == "CONNECT"
    # Only a proxy is sent a whole URL.
    target = (
        pl.when(connect).then(pl.coalesce(uri, host)).otherwise(uri.str.extract(r"^(?i:https?)://(?:[^/@]*@)?([^/?]+)"))
    )
    secure = uri.str.starts_with("https:")
    port = target.str.extract(r":(\d+)$").cast(pl.UInt16, strict=False)
    far_host = pl.coalesce(host_name(target), target.str.extract(r"^([\d.]+)(?::|$)"), host_name(host))
    via_proxy = target.is_not_null() & far_host.is_not_null()
    first = pl.col("trans_depth").cast(pl.Float64, strict=False).fill_null(1) <= 1
    program = pl.col("resp_mime_types").str.contains(PROGRAM_TYPES) | uri.str.contains(PROGRAM_NAMES)
    download, post = pl.when(program).then(uri), pl.col("method") == "POST"
    opening = {"user_agent": pl.col("user_agent"), "uri": pl.when(~connect.fill_null(False)).then(uri)}
    second = rows["ts"] // MICROSECONDS if rows.schema.get("ts") == pl.Int64 else pl.lit(None, pl.Int64)
    labels = by_distinct(
        with_text(rows, *_REQUEST, "resp_mime_types"),
        name=pl.when(first).then(pl.when(via_proxy).then(far_host).otherwise(host_name(host))),
        far_port=pl.when(first, via_proxy).then(pl.coalesce(port, pl.when(connect | secure).then(443).otherwise(80))),
        context=context(**{name: pl.when(first).then(each) for name, each in opening.items()}, download=download),
        posts=post,
        posts_to_script=post & uri.str.contains(SCRIPT),
        # Malware that posts to an address often gives that address as its referrer.
        referred=pl.col("referrer").is_not_null() & (~post | host_name(host).is_not_null()),
        downloads=program,
        disguised=pl.col("resp_mime_types").str.contains(BINARY_TYPES) & uri.str.contains(HARMLESS_NAMES),
        order=pl.when(~first).then(4).when(via_proxy).then(0).otherwise(2),
        later=~first,
    ).with_columns(with_text(rows, "uid").to_series(), second=second)
    beats = pl.when("later", pl.col("second").is_not_null()).then(pl.concat_list("second"))
    return labels.with_columns(beats=beats).drop("later", "second")


WEB = in_connection(
    "web",
    texts(*_REQUEST, "resp_mime_types", "status_code", "response_body_len"),
    uses=(
        Use("peers by HTTP host", ("uid",), ("host",)),
        Use("the clients behind a proxy", one_of=("method",)),
        Use("URIs and the clients behind a proxy", one_of=("uri",)),
    ),
    label=_label,
    timed_label=True,
    apart=("trans_depth", "uri"),
)
