"""What the world knows of a name or an address, from the MISP warning lists that `pymispwarninglists` ships.

Popularity is a prior. It gives no cover to a tenant of a cloud or a CDN, whose domain the public suffix list sets
apart, and little on a site that attackers are known to borrow.
"""

from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl

from outwood.logs.entities.domains import CHEAP_SUFFIX, looks_generated, registered
from outwood.logs.entities.networks import as_numbers

FAMOUS_DOMAINS = ("tranco10k", "cisco_top20k", "microsoft", "microsoft-office365", "google", "captive-portals")
FAMOUS_HOSTS = ("cisco_top20k", "microsoft-win10-connection-endpoints")
ADDRESS_SERVICES = ("whats-my-ip", "findip-host")
# Services that lend anyone a name for a machine at home, and that the list of dynamic DNS lacks. Their tenants'
# traffic puts many of them in the top million.
LENDS_NAMES = (
    r"\.(?:[\w-]*dns\d?|ddns\w*|dyn[uv]\w?|[\w-]+-ip|ngrok[\w-]*|portmap|trycloudflare|devtunnels|serveo|pinggy|localto|kozow"
    r"|localtonet|oast|burpcollaborator|oastify)\.[a-z]+$|\.(?:ply\.gg|loca\.lt|lhr\.life|interact\.sh)$"
)
OWN_HOST = r"^(?:www|api|dns|doh|ns\d*)\."
# Services to which a program can hand a file or a message with no more than a token, and that have no other use.
DROP_SERVICES = (
    r"^(?:api\.telegram\.org|webhook\.site|transfer\.sh|temp\.sh|file\.io|bashupload\.com|[\w-]+\.gofile\.io"
    r"|[\w.-]+\.m\.pipedream\.net)$"
)
# Ranges that their owners do not let out.
VENDOR_RANGES = ("apple", "microsoft-office365-ip", "akamai", "wikimedia")
# How far a name is vouched for, beside a famous one's 1: in the top million, and on a site that anyone may post to.
LISTED, BORROWED = 0.5, 0.4


@cache
def _list(name: str) -> pl.Series:
    spec = find_spec("pymispwarninglists")
    assert spec and spec.origin
    path = Path(spec.origin).parent / "data" / "misp-warninglists" / "lists" / name / "list.json"
    return pl.read_json(path, schema={"list": pl.List(pl.String)}).item()


@cache
def _entries(*names: str) -> pl.Series:
    return pl.concat(map(_list, names)).str.strip_chars(".")


@cache
def _famous_domains() -> pl.Series:
    return registered(_entries(*FAMOUS_DOMAINS)).drop_nulls().unique()


@cache
def load_ahead() -> Future[object]:
    """The long lists take a quarter of a second, which another core can spend while the logs are read."""
    return ThreadPoolExecutor(1).submit(lambda: (_list("tranco"), _famous_domains()))


def _under(name: pl.Expr, *lists: str) -> pl.Expr:
    parents = (name.str.extract(rf"((?:[^.]+\.){{{dots}}}[^.]+)$") for dots in range(1, 5))
    return pl.any_horizontal(
        each.is_in(_with_dots(dots, *lists).implode()).fill_null(False) for dots, each in enumerate(parents, 1)
    )


@cache
def _with_dots(dots: int, *lists: str) -> pl.Series:
    entries = _entries(*lists)
    return entries.filter(entries.str.count_matches(".", literal=True) == dots)


def tells_address(names: pl.Series) -> pl.Series:
    """Whether each is a service that tells a caller its public address."""
    text = names.cast(pl.String)
    # Few names end as any of them does, and that is quick to see.
    near = text.filter(text.str.contains_any(_entries(*ADDRESS_SERVICES).to_list())).to_frame("name")
    return text.is_in(near.filter(_under(pl.col("name"), *ADDRESS_SERVICES))["name"].implode())


def of_names(names: pl.Series) -> pl.DataFrame:
    """For each distinct `name`: its `fame` from 0 to 1, whether it is under `dynamic` DNS, and its looks."""
    distinct = names.cast(pl.String).unique().drop_nulls().alias("name")
    name, domain = pl.col("name"), pl.col("domain")
    table = distinct.to_frame().with_columns(domain=registered(distinct.str.strip_prefix("*.")))
    looks = {"generated": looks_generated(domain), "cheap": name.str.contains(CHEAP_SUFFIX)}
    if table.is_empty():
        return table.select("name", fame=pl.lit(0, pl.Float32), dynamic=False, **looks)

    under = partial(_under, name)
    load_ahead().result()
    # The smaller side is the one to hash.
    million = _list("tranco")
    listed = million.filter(million.is_in(table["domain"].implode()))
    table = table.with_columns(famous=domain.is_in(_famous_domains().implode()))
    fame = (
        pl.when(pl.col("famous") | name.is_in(_entries(*FAMOUS_HOSTS).implode()))
        .then(1.0)
        .otherwise(LISTED * domain.is_in(listed.implode()).fill_null(False))
    )
    # Anyone may have a name under a cloud's own domain, so there only the very name can vouch for itself.
    borrowed = BORROWED * (name.is_in(_entries(*FAMOUS_HOSTS, "lots-project").implode()) | (name == "www." + domain))
    table = table.with_columns(
        dynamic=(under("dynamic-dns") | (name.str.contains(LENDS_NAMES) & ~name.str.contains(OWN_HOST)))
        & ~pl.col("famous").fill_null(False)
    )
    unvouched = pl.col("dynamic") | under("rfc6761", *ADDRESS_SERVICES)
    fame = pl.when(unvouched).then(0).when(under("lots-project")).then(fame * borrowed.fill_null(0)).otherwise(fame)
    return table.select("name", "dynamic", fame=fame.cast(pl.Float32), **looks)


@cache
def _ranges() -> tuple[np.ndarray, np.ndarray]:
    """Where each IPv4 range starts, and the furthest that any reaches from there or before."""
    parts = _entries(*VENDOR_RANGES).str.split_exact("/", 1).struct.rename_fields(["address", "bits"]).struct.unnest()
    ranges = parts.select(number=as_numbers(parts["address"]), bits=pl.col("bits").cast(pl.Int64).fill_null(32))
    number, bits = ranges.drop_nulls().to_numpy().T
    starts = number >> 32 - bits << 32 - bits
    order = starts.argsort()
    return starts[order], np.maximum.accumulate((starts + (1 << 32 - bits) - 1)[order])


def is_vendors(addresses: pl.Series) -> pl.Series:
    """Whether each IPv4 address is one from which a large vendor serves only its own."""
    (starts, ends), numbers = _ranges(), as_numbers(addresses).fill_null(-1).to_numpy()
    place = np.searchsorted(starts, numbers, "right") - 1
    return pl.Series((place >= 0) & (numbers <= ends[place]))
