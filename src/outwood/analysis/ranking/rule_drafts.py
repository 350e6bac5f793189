"""Drafts the allow rule that hides a finding, from the finding's own behaviours, and as little else as a rule can."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import Any

import polars as pl

from outwood.analysis.detections.detection import Detection
from outwood.analysis.ranking.allow_rules import as_word
from outwood.analysis.ranking.pipeline import Judged, Ranking
from outwood.common.units import DAY
from outwood.findings.record import Finding
from outwood.settings import is_host

# Room for ordinary growth. Past it, the behaviour is no longer the one that was looked at.
HEADROOM = 3
# A side with more values than the first is left open, as a scan's ports are. But what tells one act from another
# never is, so a finding with more acts than the second gets no rule.
MOST_LISTED, MOST_ACTS = 20, 1000
SIDES = ("user", "source", "destination", "port")

Draft = dict[str, Any]


def draft_rules(ranking: Ranking, findings: Sequence[Finding]) -> dict[str, Draft | None]:
    """By id."""
    by_rank, drafts = {each.rank: each for each in findings}, {}
    for judged, found in ranking.found_in(ranking.order.filter(pl.col("rank").is_in(list(by_rank)))):
        sides = _sides(judged, found)
        for (rank,), own in found.partition_by("rank", as_dict=True).items():
            finding, detection = by_rank[rank], ranking.detections[own["kind"][0]]
            parts = _parts(detection, own, sides[rank])
            if parts and "user" in parts:
                accounts = ranking.scene.site.network.accounts
                parts["user"] = [accounts.in_full(user) for user in parts["user"]]
            drafts[finding.id] = parts and _brief(
                {"kind": finding.concerns or [finding.kind], **parts, **dict(_ceilings(finding, detection))}
            )
    return drafts


def _sides(judged: Judged, found: pl.DataFrame) -> dict[int, dict[str, list[Any]]]:
    """By rank, the values of each side. A null among them says that some behaviour has none."""
    key = judged.behaviours.view.key
    parts = judged.behaviours.routes(found.select(*key, "rank"), partial(_distinct_sides, key))
    merged = parts.group_by("rank").agg(pl.col(SIDES).explode().unique().sort().head(MOST_ACTS + 1))
    return merged.rows_by_key("rank", named=True, unique=True)


def _distinct_sides(key: Sequence[str], routes: pl.DataFrame) -> pl.DataFrame:
    address, peer = (pl.col(name).cast(pl.String) for name in ("address", "destination"))
    # A name or a block with many addresses covers those of tomorrow too.
    moves = (
        (address.n_unique().over(*key, "destination") > 1) if routes["host"].count() or "routed" in routes else False
    )
    values = {
        "user": pl.col("user").cast(pl.String),
        "source": pl.col("source").cast(pl.String),
        "destination": pl.when("relayed").then(pl.when(peer.str.starts_with("*.")).then(peer).otherwise("host"))
        .when(moves).then(peer).otherwise(address),
        "port": pl.when(pl.col("proto").cast(pl.String).is_in(["tcp", "udp"])).then("port"),
    }  # fmt: skip
    listed = (pl.col(name).filter(pl.col(name).is_not_null() | pl.col(f"no {name}")) for name in SIDES)
    rows = routes.select(*dict.fromkeys(["rank", *key]), **{f"{name} value": each for name, each in values.items()})
    rows = rows.select(
        "rank",
        *(pl.col(f"{name} value").alias(name) for name in SIDES),
        *((pl.col(f"{name} value").count().over(key) == 0).alias(f"no {name}") for name in SIDES),
    )
    return rows.group_by("rank").agg(each.unique().head(MOST_ACTS + 1) for each in listed)


def _parts(detection: Detection, own: pl.DataFrame, sides: dict[str, list[Any]]) -> Draft | None:
    view = detection.view
    whole = own["whole"][0] and next(fold for fold in detection.folds if fold.is_one_act)
    telling = whole.key if whole else view.key
    rule: Draft = {}
    for name, values in sides.items():
        fitting = len(values) <= (MOST_ACTS if name in telling else MOST_LISTED) and None not in values
        if fitting and (name in ("user", "port") or all(map(is_host, values))):
            rule[name] = values
    others = [name for name in telling if name not in (*rule, "proto", "port", "day", "robot")]
    others = (
        others if detection.allowed_by is None else [*(name for name in others if name in SIDES), *detection.allowed_by]
    )
    rule["where"] = {name: own.select(as_word(name).unique().sort()).to_series().to_list() for name in others}
    narrow = any(rule.get(name) for name in ("user", "source", "destination", "where"))
    return rule if narrow and all(len(values) <= MOST_ACTS for values in rule["where"].values()) else None


def _ceilings(finding: Finding, detection: Detection) -> Iterator[tuple[str, int]]:
    span = datetime.fromisoformat(finding.last_seen) - datetime.fromisoformat(finding.first_seen)
    # A steady behaviour that was seen for an hour will go on for the whole day.
    room = HEADROOM * (max(DAY / max(span.total_seconds(), 600), 1) if detection.steady else 1)
    for name, peak in (("records", finding.peak_count), ("bytes", finding.peak_bytes)):
        if name in detection.ceilings:
            yield f"max_{name}_a_day", int(float(f"{room * peak:.2g}"))


def _brief(value: Any) -> Any:
    """Without what is empty, and with a list of one as that one."""
    if isinstance(value, dict):
        return {key: _brief(each) for key, each in value.items() if each}
    return value[0] if isinstance(value, list) and len(value) == 1 else value
