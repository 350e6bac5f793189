"""Terms that several kinds use to describe a conversation."""

import polars as pl

from outwood.detections.detection import Fold
from outwood.views.traffic.conversations import SERVICE
from outwood.views.traffic.features import SERVER as SERVER

MINUTE, HOUR = 60, 3600
MB = 1e6

COUNT, CARRIED = pl.col("count"), pl.col("carried")
TCP = pl.col("proto") == "tcp"
BYTES = pl.col("sent") + pl.col("received")
HOUSEKEEPING = pl.col("housekeeping")
UNLISTED_PORT = pl.col("unlisted_port")
LOCAL_CLIENTS = pl.col("local_clients")

# Two hosts may be one person's. On a large network, so few are within one team.
RARE = pl.col("clients") <= (LOCAL_CLIENTS / 100).clip(2, 10)


def few(hosts: pl.Expr) -> pl.Expr:
    """An intruder may hold several hosts. Software that the site chose is on more."""
    return hosts <= pl.max_horizontal(
        2, (LOCAL_CLIENTS / 10).clip(upper_bound=10), (LOCAL_CLIENTS / 3).clip(upper_bound=3)
    )


def many(hosts: pl.Expr, among: pl.Expr = LOCAL_CLIENTS) -> pl.Expr:
    return hosts >= (0.4 * among).clip(3, 25)


FEW_HOSTS = few(pl.col("clients"))
ON_BEHALF = pl.col("on_behalf")
# Even 10% jitter leaves fewer of the steady gaps exact than this.
TIMER_SHARE = 0.7
ON_A_TIMER = (pl.col("exact") >= TIMER_SHARE).fill_null(False)

# What many hosts began to do only today is no routine.
NEW_SERVICE = pl.col("new_service")

BY_SERVICE = Fold(SERVICE)
BY_SOURCE = Fold(("source",))


def hosts_alike(behaviour: pl.Expr, *same: str) -> pl.Expr:
    """How many hosts use this service in the same way."""
    return behaviour.sum().over(*SERVICE, "off_site", *same)
