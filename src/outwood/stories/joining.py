"""Links the findings that share a host, such as a beacon, then a scan, then a move to another machine."""

from collections import defaultdict

import polars as pl

from outwood.findings.record import HIGH, MEDIUM
from outwood.views.view import BaseView

# A finding about more hosts than this would tie together stories that have nothing else in common.
MOST_HOSTS = 3


def with_stories(order: pl.DataFrame, found: dict[BaseView, pl.DataFrame]) -> pl.DataFrame:
    """Adds `story`, the host that a finding's story is named for, and its `step` there. A lone finding has neither."""
    ends = pl.concat(
        table.select(
            "finding",
            "first",
            *(
                (pl.col(end) if end in view.key else pl.lit(None)).cast(pl.String).alias(end)
                for end in ("source", "destination")
            ),
        )
        for view, table in found.items()
    )
    hosts = ends.group_by("finding").agg(
        pl.min("first"), pl.col("source", "destination").drop_nulls().unique().sort().head(MOST_HOSTS + 1)
    )
    findings = (
        order.join(hosts, on="finding")
        .sort("first", "rank")
        .select("finding", "severity", "source", "destination")
        .rows()
    )
    actors: dict[str, list[str]] = {
        finding: sources if len(sources) <= (MOST_HOSTS if severity >= HIGH else 1) else []
        for finding, severity, sources, _ in findings
    }
    acting = {host for sources in actors.values() for host in sources}
    leaders: dict[str, str] = {}

    def leader(member: str) -> str:
        while (above := leaders.get(member, member)) != member:
            leaders[member], member = leaders.get(above, above), above
        return member

    for finding, severity, _, targets in findings:
        # A target joins when it goes on to act, or when two serious findings share it.
        reached = [
            host for host in targets if len(targets) <= MOST_HOSTS and severity >= (MEDIUM if host in acting else HIGH)
        ]
        for host in actors[finding] + reached:
            leaders[leader(finding)] = leader(host)

    stories = defaultdict(list)
    for finding, *_ in findings:
        stories[leader(finding)].append(finding)
    steps, ranks = [], dict(order.select("finding", "rank").iter_rows())
    for host, members in stories.items():
        if len(members) > 1:
            worst = [actor for finding in sorted(members, key=ranks.__getitem__) for actor in actors[finding]]
            steps += [(finding, [*worst, host][0], step) for step, finding in enumerate(members, 1)]
    told = pl.DataFrame(steps, {"finding": pl.String, "story": pl.String, "step": pl.UInt32}, orient="row")
    return order.join(told, on="finding", how="left", maintain_order="left")
