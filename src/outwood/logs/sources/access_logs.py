"""The access logs of web servers and proxies: Apache's and nginx's, Squid's, and the W3C's of IIS and others.

A line is a request. One that a proxy passed on is a connection too, since no other log may show that.
"""

from dataclasses import replace
from functools import partial

import polars as pl

from outwood.common.large_tables import by_distinct, on_all_cores
from outwood.logs.entities.networks import ON_LINK, PRIVATE, within
from outwood.logs.events.flow import FLOW
from outwood.logs.events.kind import TIME
from outwood.logs.events.logon import PLACE
from outwood.logs.events.web import WEB
from outwood.logs.formats.batches import Lines, Quirks, Vocabulary
from outwood.logs.formats.values import NUMBER, with_trimmed
from outwood.logs.mapping.fields import address, first
from outwood.logs.mapping.source import Fields, Kind, Reading
from outwood.logs.sources.lines import LINE_UID, LineSource, writer_of

COLUMNS = (
    "stamp", "client", "method", "url", "status", "received", "sent", "milliseconds", "agent", "referrer", "type",
    "site", "server", "server_port", "upstream", "outcome", "forwarded",
)  # fmt: skip
"""`sent` and `received` are the client's bytes. With `milliseconds`, the time is that of the request's end."""
SOME_SERVER, SOME_PROXY = "web-server", "proxy"
# Strangers try every web server as a proxy. It takes this many lines to show that most of a log is such requests.
FEWEST_TELLING = 20

_URL, _STATUS, _METHOD = pl.col("url"), pl.col("status"), pl.col("method")
_ORIGIN = r"^[A-Za-z]+://(?:[^/@]*@)?([^/?]*)"
_PASSED_ON = pl.col("passed_on") == "true"
_SHARED: Fields = {
    "ts": pl.col("stamp") - pl.col("milliseconds").fill_null(0) / 1000,
    "uid": LINE_UID,
    "source": "client",
}
_REQUEST: Fields = {
    **_SHARED,
    "destination": pl.coalesce("upstream", "server"),
    "port": "server_port",
    "method": "method",
    "host": "site",
    "uri": "url",
    "user_agent": "agent",
    "referrer": "referrer",
    "resp_mime_types": "type",
    "status_code": "status",
    "response_body_len": "received",
}
_CONNECTION: Fields = {
    **_SHARED,
    "destination": "server",
    "source_port": pl.lit(None),
    "port": pl.coalesce(pl.col("site").str.extract(r":([0-9]+)$"), "server_port"),
    "proto": pl.lit("tcp"),
    "duration": pl.col("milliseconds") / 1000,
    "conn_state": "state",
    "orig_bytes": "sent",
    "resp_bytes": "received",
    "orig_pkts": pl.lit(None),
}


def _requests(rows: pl.DataFrame, reading: Reading, only_proxies: bool = False) -> pl.DataFrame:
    rows = with_trimmed(rows, *COLUMNS)
    server, upstream = pl.col("server"), pl.col("upstream")
    addresses = {
        "client": pl.coalesce(address(pl.col("client")), "client"),
        "server": pl.when(~server.is_in(["127.0.0.1", "::1"])).then(address(server)),
        "upstream": address(upstream),
        # A load balancer adds its own client last. What stands before that, anyone may have written.
        "forwarded": address(pl.col("forwarded").str.extract(r"([^ ,+]+)$")),
    }
    rows = rows.with_columns(
        by_distinct(rows.select(name), found=each)["found"].alias(name) for name, each in addresses.items()
    )
    clients = rows["client"].unique()
    inside = clients.filter(within(clients, PRIVATE + ON_LINK + reading.settings.local_networks))
    own = rows["client"].is_in(inside.implode()).fill_null(False)
    tunnel, outcome = _METHOD == "CONNECT", pl.col("outcome").fill_null("")
    asks = (tunnel | _URL.str.contains(_ORIGIN)).fill_null(False)
    passed_on = asks & (pl.lit(own) | only_proxies | ((asks.mean() > 0.5) & (pl.len() >= FEWEST_TELLING)))
    rows, passed_on, writer = rows.with_columns(passed_on=passed_on), pl.col("passed_on"), writer_of(reading)
    return on_all_cores(
        rows,
        client=pl.coalesce(pl.when(pl.lit(own), ~passed_on).then("forwarded"), "client"),
        url=pl.when(passed_on).then(_URL).otherwise(_URL.str.replace(_ORIGIN, "")),
        site=first((~passed_on, pl.col("site")), (tunnel, _URL), (True, _URL.str.extract(_ORIGIN))),
        server=pl.coalesce(
            server,
            pl.lit(writer, pl.String),
            first((passed_on | only_proxies, SOME_PROXY), (True, SOME_SERVER)),
        ),
        server_port=first(
            (~passed_on, pl.col("server_port")), (tunnel | _URL.str.starts_with("https"), "443"), (True, "80")
        ),
        upstream=pl.when(passed_on).then(upstream),
        state=first(
            # The client is asked who it is, and calls again.
            (_STATUS == "407", None),
            (outcome.str.contains("DENIED") | (tunnel & _STATUS.str.starts_with("4")), "REJ"),
            (_STATUS.is_in(["502", "503", "504"]), "S0"),
            (True, "SF"),
        ),
    )


_QUOTED = r'(?:[^"\\]|\\.)*'
_COMMON = (
    r'(?:(?P<site>[A-Za-z][\w.-]*)(?::(?P<server_port>[0-9]+))? |- )??"?(?P<client>[0-9a-fA-F:.]+)'
    r'(?:,[^\[]*?)?"? [^ ]+ .*?'
    r" \[(?P<stamp>[0-9]{2}/[A-Za-z]{3}/[0-9]{4}:[0-9:]{8}(?: [+-][0-9]{4})?)\]"
    rf' "(?:(?P<method>[A-Z_-]+) (?P<url>{_QUOTED}?)(?: HTTP/[0-9.]+)?|{_QUOTED})" (?P<status>[0-9]{{3}}|-)'
    rf' (?P<received>[0-9]+|-)(?: "(?P<referrer>{_QUOTED})" "(?P<agent>{_QUOTED})")?(?P<rest>.*)'
)
_NATIVE = (
    r"(?P<stamp>[0-9]{9,10}\.[0-9]{3}) +(?P<milliseconds>-?[0-9]+) (?P<client>[^ ]+)"
    r" (?P<outcome>[A-Z_]+)/(?P<status>[0-9]+) (?P<received>[0-9]+) (?P<method>[^ ]+) (?P<url>[^ ]+) [^ ]+"
    r" (?:(?:HIER_DIRECT|DIRECT|ORIGINAL_DST)/(?P<upstream>[^ ]+)|[^ ]+) (?P<type>[^ ]+)(?P<rest>.*)"
)  # fmt: skip
_W3C = {
    "date": ["date"], "time": ["time"], "client": ["c-ip"], "method": ["cs-method", "s-operation"],
    "whole": ["cs-uri", "cs-url"], "stem": ["cs-uri-stem"], "path": ["cs-uri-path"], "query": ["cs-uri-query"],
    "scheme": ["cs-uri-scheme"], "far_port": ["cs-uri-port"], "site": ["cs-host", "cs(Host)"], "status": ["sc-status"],
    "received": ["sc-bytes"], "sent": ["cs-bytes"], "milliseconds": ["time-taken"], "outcome": ["s-action"],
    "agent": ["cs(User-Agent)", "c-agent"], "referrer": ["cs(Referer)"], "type": ["rs(Content-Type)"],
    "server": ["s-ip"], "server_port": ["s-port"], "upstream": ["r-ip", "s-supplier-ip"],
    "forwarded": ["X-Forwarded-For", "cs(X-Forwarded-For)"],
}  # fmt: skip


def _with_additions(rows: pl.DataFrame, reading: Reading, only_proxies: bool = False) -> pl.DataFrame:
    """What sites add at the end of a line: the size of the request, Squid's outcome, or who a load balancer served."""
    rest = pl.col("rest")
    rows = rows.with_columns(
        sent=rest.str.extract(r'[ "](?:cs.bytes|bytes_in|request_length|request_size)="?([0-9]+)'),
        outcome=pl.col("outcome") if "outcome" in rows else rest.str.extract(r" ([A-Z_]+):[A-Z_]+"),
        forwarded=rest.str.extract(r'^ "([0-9a-fA-F:., ]+)"'),
    )
    return _requests(rows, reading, only_proxies)


def _from_w3c(rows: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    rows = with_trimmed(rows, *_W3C)
    query = ("?" + pl.col("query").str.strip_prefix("?")).fill_null("")
    # Only proxies' logs call it a path.
    place = pl.col("site") + (":" + pl.col("far_port")).fill_null("")
    whole = pl.col("scheme").replace({"ssl": "https", "tcp": "https"}).fill_null("http") + "://" + place
    url = pl.coalesce(
        pl.when(_METHOD == "CONNECT").then(place), whole + pl.col("path") + query, pl.col("stem") + query, "whole"
    )
    rows = rows.with_columns(
        stamp=pl.col("date") + " " + pl.col("time"),
        url=url,
        agent=pl.col("agent").str.replace_all("+", " ", literal=True),
    )
    return _requests(rows, reading, rows["path"].null_count() < len(rows))


REQUESTS = LineSource(
    "access-log",
    kinds=[Kind("http", WEB, _REQUEST, types={"destination": PLACE})],
    also=[Kind("", FLOW, _CONNECTION, _PASSED_ON & pl.col("state").is_not_null(), types={"destination": PLACE})],
    types={"stamp": TIME, "milliseconds": NUMBER},
    time_column="stamp",
    local_times=True,
    quirks=Quirks(lines=Lines((_COMMON,))),
    prepare=_with_additions,
    keywords=[['] "', "HTTP/"]],
    cannot_show="Access logs in Apache's form do not show the server's own address, nor uploads unless the size of"
    " each request was added.",
)
SQUID = replace(
    REQUESTS,
    name="squid",
    quirks=Quirks(lines=Lines((_NATIVE,))),
    prepare=partial(_with_additions, only_proxies=True),
    keywords=[[" TCP_"], [" NONE"]],
    cannot_show="Squid's own form of log does not show user agents, nor uploads unless the size of each request was"
    " added.",
)
W3C = replace(
    REQUESTS,
    name="w3c",
    telltales=[("date", "time", "client", "method")],
    columns=Vocabulary(_W3C, quirks=Quirks(w3c=True)),
    local_times=False,
    prepare=_from_w3c,
    keywords=[["#Fields:", "c-ip"]],
    cannot_show="W3C logs show only the fields that were chosen. Uploads need cs-bytes.",
)


def with_pattern(name: str, lines: Lines, cannot_show: str) -> LineSource:
    """For an access log of the user's own, whose groups are some of the `COLUMNS`."""
    own = Quirks(lines=lines)
    return replace(REQUESTS, name=name, quirks=own, prepare=_requests, keywords=[[""]], cannot_show=cannot_show)
