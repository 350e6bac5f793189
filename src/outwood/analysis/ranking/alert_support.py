"""Other tools' alerts add to the behaviours of the same machine at about the same time, and say so."""

from collections.abc import Iterator

import polars as pl

from outwood.analysis.behaviours.view import BaseView, Scene
from outwood.analysis.detections.evidence import SUPPORTED_FROM, WEAK
from outwood.analysis.views.matches import MATCHES
from outwood.common import units
from outwood.common.units import HOUR, MICROSECONDS, MINUTE
from outwood.findings.pseudonyms import Mask
from outwood.findings.record import Reason
from outwood.logs.entities.spellings import ADDRESS_LIKE
from outwood.logs.events.match import NOTABLE

NEAR = 15 * MINUTE * MICROSECONDS
# What goes on all day meets some alert by chance. So only its beginning counts, unless the alert names its peer too.
BEGINNING = HOUR * MICROSECONDS
# A rule that fires in more hours or on more machines than this says less and less.
FEW = 3
ENDS = ("source", "destination", "machine")
_SUPPORT = {"alert": pl.String, "alert_tool": pl.String, "alert_rules": pl.UInt32, "alert_points": pl.Float64}


def supported(scene: Scene, tables: dict[BaseView, pl.DataFrame]) -> dict[BaseView, pl.DataFrame]:
    """However many alerts there are, they add at most a weak sign's points, and only to what has some of its own."""
    if "alerts" not in scene.background.parts:
        return tables
    alerts = _weighed(scene, scene.background["alerts"])
    return {view: table if view == MATCHES else _with_alerts(scene, table, alerts) for view, table in tables.items()}


def _weighed(scene: Scene, alerts: pl.DataFrame) -> pl.DataFrame:
    ends = {end: scene.site.network.machines.loosely_at(alerts[end], alerts["ts"]) for end in ("source", "destination")}
    local = scene.site.network.inside.among(alerts["source"], alerts["destination"]).implode()
    # A sensor beyond address translation knows neither end as inside, and either may be the far one.
    far = pl.col("source", "destination")
    beyond = alerts.select(pl.all_horizontal(far.str.contains(ADDRESS_LIKE) & ~far.is_in(local))).to_series()
    hours = (pl.col("ts") // BEGINNING).n_unique().over("rule", "source")
    spread = pl.max_horizontal(hours, pl.col("source").n_unique().over("rule"))
    rows = alerts.with_columns(**ends).with_columns(
        worth=WEAK * (pl.col("gravity") / NOTABLE).clip(0, 1) * (FEW / spread).clip(0, 1)
    )
    turned = rows.filter(beyond).with_columns(source="destination", destination="source")
    return pl.concat([rows, turned]).rename({"source": "end", "destination": "peer"})


def _with_alerts(scene: Scene, table: pl.DataFrame, alerts: pl.DataFrame) -> pl.DataFrame:
    if not {"first", "last"} <= set(table.columns) or not (
        ends := [each for each in (*ENDS, "address") if each in table]
    ):
        return table
    rows = table.with_row_index("row")
    strong = rows.filter(pl.col("points") >= SUPPORTED_FROM)
    machine = scene.site.network.machines.loosely_at
    places = pl.concat(
        strong.select("row", "first", "last", end=machine(strong[each], strong["first"])) for each in ends
    ).unique()
    same_peer = places.select("row", peer="end", same_peer=True)
    until = pl.when(pl.col("same_peer") & (pl.col("peer") != pl.col("end"))).then("last")
    until = until.otherwise(pl.min_horizontal("last", pl.col("first") + BEGINNING))  # type: ignore[assignment]
    met = (
        places.lazy()
        .join(alerts.lazy(), on="end")
        .filter(pl.col("ts").is_between(pl.col("first") - NEAR, pl.col("last") + NEAR))
        .join(same_peer.lazy(), on=["row", "peer"], how="left")
        .filter(pl.col("ts") <= until + NEAR)
        .sort("worth", "rule", "tool", descending=[True, False, False])
        .group_by("row")
        .agg(
            alert=pl.first("rule"),
            alert_tool=pl.first("tool"),
            alert_rules=pl.n_unique("rule"),
            alert_points=pl.max("worth"),
        )
        .collect()
    )
    joined = rows.join(met, on="row", how="left", maintain_order="left").drop("row")
    return joined.with_columns(points=pl.col("points") + pl.col("alert_points").fill_null(0))


def reasons_from_alerts(found: pl.DataFrame, mask: Mask) -> Iterator[tuple[int, Reason]]:
    """Each with its finding's rank."""
    if "alert" not in found:
        return
    best = (
        found.drop_nulls("alert").sort("alert_points", "score", "alert", descending=True).unique("rank", keep="first")
    )
    for rank, rule, tool, rules, points in best.select("rank", *_SUPPORT).iter_rows():
        # A site's own rule may be named for a person or a machine.
        what = "an alert" if mask.key else f'"{rule}"'
        others = f", and {units.counted(rules - 1, 'other rule')} fired" * (rules > 1)
        yield rank, Reason("alerts", rules, 0, f"{tool} raised {what} at about that time{others}", round(points, 4))
