"""Picks out the rows that meet an indicator, that a sensor flagged, or that show an unwanted channel.

Each function takes one log's rows and yields some of them, with the fields that `MATCH` or `CHANNEL` adds.
"""

from collections.abc import Iterator

import polars as pl

from outwood.logs.entities import channels, networks
from outwood.logs.entities.indicators import Indicators
from outwood.logs.events.action import ACTION
from outwood.logs.events.activity import MAIL, VISIT
from outwood.logs.events.alert import ALERT, FILE_HASH, HASHES, INTEL_HIT, ON_MACHINE
from outwood.logs.events.dns import DNS
from outwood.logs.events.enrichment import LONGEST_TEXT, host_name, with_text
from outwood.logs.events.flow import FLOW
from outwood.logs.events.kind import Events
from outwood.logs.events.logon import LOGON
from outwood.logs.events.match import GRAVE, LISTED, NOTABLE, OF_SIGMA, REPORTED, SLIGHT
from outwood.logs.events.process import PROCESS
from outwood.logs.events.tls import TLS
from outwood.logs.events.web import WEB
from outwood.logs.formats.values import with_trimmed

NAMED_IN = {DNS: "query", TLS: "server_name", WEB: "host"}
MENTIONED_IN = {
    ACTION: ("target", "detail"),
    MAIL: ("to", "cc", "bcc", "from"),
    VISIT: ("url",),
    PROCESS: ("command", "decoded", "target", "hashes"),
}
WORD = r"(?:\w+://)?[\w-]+(?:\.[\w-]+)+(?::\d+)?(?:[/?][^\s\"'<>]*)?|\b[[:xdigit:]]{32,64}\b"
HASHED_IN = {FILE_HASH: HASHES, TLS: ("ja3",)}
# Zeek's stock notices on hygiene and on the sensor itself, and the rule sets that only inform.
INFORMATIONAL = (
    r"^(?:SSL|CaptureLoss|PacketFilter|Weird|Conn|Software|DNS|ProtocolDetector|Traceroute|Spicy)::"
    r"|^SSH::Interesting|^SURICATA |^(?:ET|ETPRO|GPL) (?:INFO|POLICY|HUNTING|CHAT|GAMES|ICMP|ICMP_INFO|JA3)\b"
)
KNOWN_BAD = r"^(?:Intel|TeamCymruMalwareHashRegistry)::"


def _named(rows: pl.DataFrame, events: Events) -> pl.DataFrame:
    return with_trimmed(rows, NAMED_IN[events]).with_columns(name=host_name(pl.col(NAMED_IN[events])))


def reported(rows: pl.DataFrame, events: Events, log: str) -> Iterator[pl.DataFrame]:
    if events == INTEL_HIT:
        rows = with_trimmed(rows, "seen.indicator").with_columns(indicator="seen.indicator", gravity=GRAVE)
    elif events == ALERT:
        note, priority = pl.col("note"), pl.col("priority").cast(pl.Float64, strict=False)
        gravity = (
            pl.when(note.str.contains(INFORMATIONAL) | (priority >= 3)).then(SLIGHT)
            .when(note.str.contains(KNOWN_BAD) | (priority == 1)).then(GRAVE)
            .otherwise(NOTABLE)
        )  # fmt: skip
        if log == ON_MACHINE:
            rows = rows.filter(priority.is_in([float(each) for each in OF_SIGMA]))
            gravity = priority.cast(pl.Int64).replace_strict(OF_SIGMA)
        elif "tool" in rows:
            # Suricata may have written the same alert to its EVE log too.
            rows = rows.with_columns(met_in=pl.lit(ALERT.name))
        # A notice about a host, such as a scanner, has no connection.
        rows = with_trimmed(rows, "note", "priority", "source", "destination", "src", "dst").with_columns(
            indicator=note, gravity=gravity,
            source=pl.coalesce("source", "src"), destination=pl.coalesce("destination", "dst", "src"),
        )  # fmt: skip
    else:
        return
    yield rows.drop_nulls("indicator").with_columns(pl.col("indicator").str.head(LONGEST_TEXT), origin=pl.lit(REPORTED))


def listed(rows: pl.DataFrame, events: Events, indicators: Indicators) -> Iterator[pl.DataFrame]:
    def meeting(table: pl.DataFrame, column: str, found: pl.DataFrame) -> pl.DataFrame:
        met = table.join(found.cast({"value": table.schema[column]}), left_on=column, right_on="value")
        return met.with_columns(origin=pl.lit(LISTED), gravity=GRAVE)

    if events == FILE_HASH:
        rows = with_ends(rows)
    elif "user" in events.fields:
        rows = _as_contacts(rows, events)
    for end in {"source", "destination"} & set(rows.columns):
        ends = rows if rows.schema[end] == pl.Categorical else with_trimmed(rows, end)
        yield meeting(ends, end, indicators.of_addresses(ends[end])).with_columns(met_in=None)
    for column in MENTIONED_IN.get(events, ()):
        yield from (meeting(*each) for each in _mentions(rows, column, indicators))
    if events in NAMED_IN:
        rows = _named(rows, events)
        yield meeting(rows, "name", indicators.of_names(rows["name"]))
    if events == DNS:
        answers = with_trimmed(rows, "answers").with_columns(pl.col("answers").str.extract_all(r"[^\s,\[\]\"']+"))
        answers = answers.explode("answers").with_columns(alias=host_name(pl.col("answers")))
        yield meeting(answers, "answers", indicators.of_addresses(answers["answers"]))
        yield meeting(answers, "alias", indicators.of_names(answers["alias"]))
    if events == WEB:
        # A proxy is sent the whole URL, and may be asked for an address that no connection of the client's shows.
        uri, host = pl.col("uri"), pl.coalesce("host", "destination")
        rows = with_trimmed(rows, "uri", "destination").with_columns(
            url=pl.when(uri.str.starts_with("/")).then(host + uri).otherwise(uri),
            asked=host.str.replace(r"^([\d.]+):\d+$", "$1"),
        )
        yield meeting(rows, "url", indicators.of_urls(rows["url"]))
        relayed = rows.filter(pl.col("asked") != pl.col("destination"), host_name(pl.col("asked")).is_null())
        yield meeting(relayed, "asked", indicators.of_addresses(relayed["asked"]))
    for column in HASHED_IN.get(events, ()) if indicators.has_hashes else ():
        hashed = with_trimmed(rows, column)
        yield meeting(hashed, column, indicators.of_hashes(hashed[column]))


def _as_contacts(rows: pl.DataFrame, events: Events) -> pl.DataFrame:
    """What an account did. With no address to come from, it comes from the machine or the service that logged it."""
    text = with_text(
        rows, "source", "workstation", "pc", "machine", "destination", "success", "denied", "id", "uid"
    ).select(
        source=pl.coalesce("source", "workstation", "pc", "machine", "destination", pl.lit(events.name)),
        uid=pl.coalesce("uid", "id"),
        admitted=pl.col("success").eq_missing("true") if events == LOGON else pl.col("denied").ne_missing("true"),
    )
    return rows.with_columns(text)


def _mentions(
    rows: pl.DataFrame, column: str, indicators: Indicators
) -> Iterator[tuple[pl.DataFrame, str, pl.DataFrame]]:
    """The addresses, names, URLs and hashes in free text, such as a service's command or a list of recipients."""
    texts = with_text(rows, column).unique().with_columns(word=pl.col(column).str.extract_all(WORD)).explode("word")
    word = pl.col("word").str.strip_chars_end(".")
    texts = texts.with_columns(word, host=word.str.to_lowercase().str.extract(r"^(?:\w+://)?([^/:?]+)")).drop_nulls()
    for part, found in (
        ("word", pl.concat([indicators.of_urls(texts["word"]), indicators.of_hashes(texts["word"])])),
        ("host", pl.concat([indicators.of_addresses(texts["host"]), indicators.of_names(texts["host"])])),
    ):
        met = texts.join(found, left_on=part, right_on="value", how="semi").unique([column, part])
        yield with_trimmed(rows, column).join(met, on=column).with_columns(name="host"), part, found


def with_ends(files: pl.DataFrame) -> pl.DataFrame:
    """Before Zeek 5.1 a file had sets of senders, receivers and connections."""
    sender, receiver, uid = (pl.col(name).str.extract(r"([\w.:]+)") for name in ("tx_hosts", "rx_hosts", "conn_uids"))
    upload = pl.col("is_orig").str.to_lowercase().is_in(["t", "true"])
    return with_trimmed(
        files, "uid", "source", "destination", "tx_hosts", "rx_hosts", "conn_uids", "is_orig"
    ).with_columns(
        uid=pl.coalesce("uid", uid),
        source=pl.coalesce(pl.when(sender.is_null()).then("source").when(upload).then(sender), receiver),
        destination=pl.coalesce("destination", pl.when(upload).then(receiver).otherwise(sender)),
    )


def of_channels(rows: pl.DataFrame, events: Events) -> Iterator[pl.DataFrame]:
    if events == FLOW:
        answered = pl.coalesce("resp_bytes", pl.col("resp_pkts") - 1) > 0
        outward = (pl.col("proto") == "tcp") & ~pl.col("local_resp").fill_null(False)
        used = rows.filter(pl.col("port").is_in(list(channels.PORTS)), answered, outward)
        if len(used):
            outside = used.filter(~networks.within(used["destination"], networks.PRIVATE + networks.ON_LINK))
            product = pl.col("port").replace_strict(channels.PORTS, return_dtype=pl.String)
            yield _of_product(outside, product, channels.PORT)
    if NAMED_IN.get(events) in rows.columns:
        telling = rows.filter(with_text(rows, NAMED_IN[events]).to_series().str.contains(channels.MAY_TELL))
        if len(telling):
            named, name = _named(telling, events), pl.col("name")
            yield _of_product(named, channels.product_of(name), channels.DOMAIN).drop_nulls("product")
            yield _of_product(named.filter(channels.is_tor_name(name)), pl.lit(channels.TOR), channels.RANDOM_NAME)
    if events == TLS and "subject" in rows:
        is_tors = channels.is_tor_certificate(pl.col("subject"), pl.col("issuer"))
        yield _of_product(
            with_trimmed(rows, "subject", "issuer").filter(is_tors), pl.lit(channels.TOR), channels.CERTIFICATE
        )


def _of_product(rows: pl.DataFrame, product: pl.Expr, trait: str) -> pl.DataFrame:
    return rows.with_columns(product=product, trait=pl.lit(trait))
