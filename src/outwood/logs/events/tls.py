"""A TLS or QUIC handshake, and a certificate that one showed."""

import polars as pl

from outwood.common.large_tables import by_distinct
from outwood.logs.events.enrichment import LONGEST_TEXT, context, host_name, with_text
from outwood.logs.events.kind import Events, Use, in_connection, texts

FINGERPRINT_DIGITS = 16
SUBJECT, ISSUER = (pl.col(name).str.head(LONGEST_TEXT // 2) for name in ("subject", "issuer"))
STATED = SUBJECT + ISSUER.fill_null("")
"""The key of a certificate that a handshake's own record describes, and that has no fingerprint there."""


def _label(rows: pl.DataFrame) -> pl.DataFrame:
    # Since Zeek 4.1 the subject is only in the x509 log.
    fingerprint = pl.col("cert_chain_fps").str.extract(r"(\w+)").str.head(FINGERPRINT_DIGITS)
    return by_distinct(
        with_text(rows, "server_name", "subject", "issuer", "cert_chain_fps", "ja3", "ja4"),
        name=host_name(pl.col("server_name")),
        context=context(certificate=pl.coalesce(STATED, fingerprint), tls_client=pl.coalesce("ja4", "ja3")),
        order=pl.lit(1),
    ).hstack(with_text(rows, "uid"))


TLS = in_connection(
    "tls",
    texts("server_name", "subject", "issuer", "cert_chain_fps", "ja3", "ja4"),
    uses=(Use("peers by server name", ("uid",), ("server_name",)),),
    label=_label,
    apart=(),
)
CERTIFICATE = Events(
    "certificate",
    texts("fingerprint", "certificate.subject", "certificate.issuer"),
    needed=(),
    # Before Zeek 4.1 a certificate had an id, and its subject was in the ssl log too.
    uses=(Use("certificates", ("certificate.subject",), ("fingerprint", "id")),),
    beside=True,
)
