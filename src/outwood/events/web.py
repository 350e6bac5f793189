"""An HTTP request."""

import polars as pl

from outwood.events.enrichment import context, host_name, with_text
from outwood.events.kind import SOCKET, Events, Use, with_uids
from outwood.formats.values import TEXT


def _label(rows: pl.DataFrame) -> pl.DataFrame:
    uri, host, connect = pl.col("uri"), pl.col("host"), pl.col("method").str.to_uppercase() == "CONNECT"
    # Only a proxy is sent a whole URL.
    target = (
        pl.when(connect).then(pl.coalesce(uri, host)).otherwise(uri.str.extract(r"^(?i:http)://(?:[^/@]*@)?([^/?]+)"))
    )
    port = target.str.extract(r":(\d+)$").cast(pl.UInt16, strict=False)
    relayed = pl.concat_str(
        pl.coalesce(host_name(target), target.str.extract(r"^([\d.]+)(?::|$)"), host_name(host)),
        pl.coalesce(port, pl.when(connect).then(443).otherwise(80)),
        separator=":",
    )
    via_proxy = target.is_not_null() & relayed.is_not_null()
    return (
        with_text(rows, "uid", "trans_depth", "method", "host", "uri", "user_agent")
        .lazy()
        .filter(pl.col("trans_depth").cast(pl.Float64, strict=False).fill_null(1) <= 1)
        .select(
            "uid",
            name=pl.when(via_proxy).then(relayed).otherwise(host_name(host)),
            context=context(user_agent=pl.col("user_agent"), uri=pl.when(~connect.fill_null(False)).then(uri)),
            order=pl.when(via_proxy).then(0).otherwise(2),
        )
        .collect()
    )


WEB = Events(
    "web",
    {**SOCKET, **dict.fromkeys(["trans_depth", "method", "host", "uri", "user_agent"], TEXT)},
    needed=("ts", "source", "destination"),
    uses=(
        Use("peers by HTTP host", ("uid",), ("host",)),
        Use("the clients behind a proxy", one_of=("method",)),
        Use("URIs and the clients behind a proxy", one_of=("uri",)),
    ),
    beside=True,
    prepare=with_uids,
    label=_label,
    apart=("trans_depth", "uri"),
)
