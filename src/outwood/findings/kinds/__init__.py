"""The names given to network behaviours, each with its floor, severity, title and folding."""

from collections.abc import Collection

import polars as pl

from outwood.features import lookups, network, protocols
from outwood.features.conversations import INTERNAL
from outwood.features.feature import View
from outwood.findings.kinds import access, control, dns, scans, volume

# A behaviour that fits several takes the most severe, and of those the first here.
NETWORK_KINDS = (
    scans.PORT_SCAN,
    scans.HOST_SWEEP,
    scans.OUTSIDE_PROBING,
    volume.CROWD_FLOOD,
    volume.FLOOD,
    access.LOGIN_AFTER_GUESSING,
    access.GUESSING_FROM_OUTSIDE,
    access.GUESSING,
    volume.LARGE_UPLOAD,
    control.RETRIES,
    control.BEACON,
    access.REMOTE_SERVICE,
    control.LONG_CONNECTION,
    control.RARE_SERVICE,
    volume.UNUSUAL,
    dns.TUNNEL,
    dns.GENERATED_DOMAINS,
)


def is_of_kind(names: Collection[str]) -> pl.Expr:
    return pl.col("kind").is_in([place for place, kind in enumerate(NETWORK_KINDS) if kind.name in names])


def near_a_floor(view: View) -> pl.Expr:
    """A cheap test, on one row alone, that every behaviour which any kind could name or count as alike passes."""
    if view == lookups.LOOKUPS:
        return dns.NEAR_A_FLOOR
    if view != network.CONVERSATIONS:
        return pl.col("owns")
    count, port = pl.col("count"), pl.col("port")
    repeats = (network.STEADINESS.column >= 0.45) | network.UNANSWERED_SHARE.is_large | (count >= 200)
    logins = access.LOGIN_SERVICE & (count >= 10)
    remote = INTERNAL & port.is_in(list(protocols.REMOTE_SERVICES))
    large = (pl.col("sent") >= 10e6) | (network.LONGEST.column >= 3600) | pl.col("flooding")
    suffices = (feature.is_large for feature in view.features if feature.suffices)
    return pl.any_horizontal((count >= 10) & repeats, logins, remote, large, network.PORT_USERS.column <= 2, *suffices)
