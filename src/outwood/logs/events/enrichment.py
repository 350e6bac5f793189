"""What other events say of single connections, and how that is joined to them by `uid`."""

from typing import Any

import polars as pl

from outwood.common.large_tables import has_twin
from outwood.logs.formats.values import text_of, trimmed

WARNINGS = ("indicator", "notice", "download")
TOPICS = pl.Enum([*WARNINGS, "certificate", "user_agent", "uri", "query", "tls_client", "file", "mail"])
CONTEXT = pl.List(pl.Struct({"topic": TOPICS, "text": pl.String}))
"""Values as their logs gave them. A certificate's is its key among those of the `Background`."""
FACTS = (
    "self_signed", "posts", "posts_to_script", "referred", "downloads", "disguised", "stores", "mails", "stamped",
    "flagged",
)  # fmt: skip
"""True of a connection, or of many, if any record says so. A request that names the page that led to it is `referred`.
A program under another sort of name is `disguised`. A file or a message that is named by the time is `stamped`."""
# Types, not expressions: one that lived here would stop polars from ever freeing its categories.
LABEL_COLUMNS: dict[str, Any] = {
    "name": pl.Categorical,
    "far_port": pl.UInt16,
    "context": CONTEXT,
    "beats": pl.List(pl.Int64),
    **dict.fromkeys(FACTS, pl.Boolean),
}
"""`name` is the server that the client asked for, and `far_port` the port that it wanted there if it asked a proxy.
`beats` are the seconds in which later requests were made in the connection."""
LABELS = pl.Schema({"uid": pl.String, **LABEL_COLUMNS, "name": pl.String, "order": pl.UInt8})
"""Of the names for one connection, the first in `order` counts: a proxy's target, then TLS's, then HTTP's."""
# A name has at most 253 bytes, and Zeek may write each as four characters.
LONGEST_NAME, LONGEST_TEXT = 4 * 253, 200
MOST_CONTEXT = 16
TOPIC, VALUE = pl.element().struct["topic"], pl.element().struct["text"]
HAS_WARNING = pl.col("context").list.eval(TOPIC.is_in(WARNINGS)).list.any()


def with_text(rows: pl.DataFrame, *columns: str) -> pl.DataFrame:
    """These columns as trimmed text, null where they are unset or absent."""
    return pl.DataFrame([trimmed(text_of(rows, name)) for name in columns])


def host_name(text: pl.Expr) -> pl.Expr:
    """In lower case and without a port. An address is no name."""
    name = text.str.to_lowercase().str.replace(r"\.?(?::\d+)?$", "").str.tail(LONGEST_NAME)
    # Among peers, a colon marks an IPv6 address.
    return pl.when(~name.str.contains(r"^(?:[\d.]*|\[?[\da-f]*:[\da-f:.]*\]?)$")).then(name.str.replace_all(":", "%3a"))


def context(**topics: pl.Expr) -> pl.Expr:
    entries = [pl.struct(topic=pl.lit(each, TOPICS), text=text.str.head(LONGEST_TEXT)) for each, text in topics.items()]
    given = pl.any_horizontal(text.is_not_null() for text in topics.values())
    return pl.when(given).then(pl.concat_arr(entries).arr.to_list().list.filter(VALUE.is_not_null()))


def about(*topics: str) -> pl.Expr:
    """The list of what a `context` holds on these topics."""
    return pl.col("context").list.eval(VALUE.filter(TOPIC.is_in(topics)))


def useful(found: pl.DataFrame) -> pl.DataFrame:
    """The labels that say something, with all their columns."""
    found = found.with_columns(pl.lit(None, kind).alias(name) for name, kind in LABELS.items() if name not in found)
    says = pl.any_horizontal(pl.col("name", "context", "beats").is_not_null(), pl.col(FACTS))
    return found.filter(pl.col("uid").is_not_null(), says).select(LABELS.names()).cast(LABELS)


def one_each(labels: pl.DataFrame) -> pl.DataFrame:
    """One label for each `uid`, with its best name and all its context."""
    shared = has_twin(labels["uid"].hash())
    if not shared.any():
        return labels
    ordered = labels.filter(shared).sort("order", "name", "far_port", "context")
    entries = ordered.select("uid", "context").explode("context").drop_nulls().unique(maintain_order=True)
    contexts = entries.group_by("uid").agg(pl.col("context").head(MOST_CONTEXT))
    together = ordered.group_by("uid").agg(
        pl.col("name", "far_port").first(ignore_nulls=True),
        pl.col(FACTS).any(),
        pl.min("order"),
        pl.col("beats").explode().drop_nulls().unique(),
    )
    return pl.concat([labels.filter(~shared), together.join(contexts, on="uid", how="left").select(labels.columns)])


def labelled(connections: pl.DataFrame, labels: pl.DataFrame) -> pl.DataFrame:
    """The connections, in their order, each with the `LABEL_COLUMNS`. There is one label for each `uid`."""
    own = labels.drop("order").cast({"name": connections.schema["name"]})
    return connections.drop(*LABEL_COLUMNS).join(own, on="uid", how="left", maintain_order="left")
