"""What a sensor itself thought worth saying: a notice of Zeek's, or an alert of Suricata's."""

import polars as pl

from outwood.events.enrichment import NOTICE, context, with_text
from outwood.events.kind import SOCKET, Events, Use, with_uids
from outwood.formats.values import TEXT


def _label(rows: pl.DataFrame) -> pl.DataFrame:
    text = pl.col("note") + (": " + pl.col("msg")).fill_null("")
    return with_text(rows, "uid", "note", "msg").select("uid", name=None, context=context(**{NOTICE: text}), order=3)


ALERT = Events(
    "alert",
    {**SOCKET, "note": TEXT, "msg": TEXT},
    uses=(Use("notices", ("note",), ("uid",)),),
    beside=True,
    prepare=with_uids,
    label=_label,
)
