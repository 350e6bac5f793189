"""The user's known-bad addresses, networks, domains, URLs and hashes, and how values are looked up among them."""

import ipaddress
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from outwood.logs.entities.networks import as_numbers

# A tunnel's names have many labels, and a listed domain has few.
MOST_LABELS = 8


def plain_url(url: pl.Expr) -> pl.Expr:
    """Without what differs between a list and a log: the case, the scheme, the port and a last slash."""
    bare = url.str.to_lowercase().str.replace(r"^(?:[a-z]+://)?(?:[^/@]*@)?([^/:?]*)(?::\d+)?", "$1")
    return bare.str.strip_chars_end("/")


@dataclass(frozen=True, eq=False)
class Indicators:
    """Each lookup gives a table of the distinct `value`s that are listed, with the `indicator` that lists them."""

    exact: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))
    """Sorted hashes of the text. They are small enough to send to every executor, and need no index."""
    networks: Mapping[int, np.ndarray] = field(default_factory=dict)
    """By the length of an IPv4 prefix, the sorted prefixes."""
    wide_networks: Mapping[int, frozenset[int]] = field(default_factory=dict)
    """The same for IPv6."""
    has_hashes: bool = False
    warnings: tuple[str, ...] = ()

    @staticmethod
    def of(values: Sequence[str]) -> "Indicators":
        return Indicators().including(values)

    def including(self, values: Sequence[str]) -> "Indicators":
        """These are plain addresses, domains or hashes."""
        return replace(self, exact=np.union1d(self.exact, pl.Series(values, dtype=pl.String).hash().to_numpy()))

    def __bool__(self) -> bool:
        return bool(len(self.exact) or self.networks or self.wide_networks)

    def _listed(self, values: pl.Series, *forms: pl.Expr) -> pl.DataFrame:
        """The first of a value's forms that is listed counts."""
        distinct = values.unique().drop_nulls().cast(pl.String).to_frame("value")
        tried = pl.concat(distinct.with_columns(indicator=form) for form in forms).drop_nulls()
        found = tried.filter(_among(tried["indicator"].hash().to_numpy(), self.exact))
        return found.unique("value", keep="first")

    def of_hashes(self, hashes: pl.Series) -> pl.DataFrame:
        return self._listed(hashes, pl.col("value").str.to_lowercase())

    def of_names(self, names: pl.Series) -> pl.DataFrame:
        labels = pl.col("value").str.split(".")
        parents = (labels.list.tail(count).list.join(".") for count in range(MOST_LABELS, 1, -1))
        return self._listed(names, pl.col("value"), *parents)

    def of_urls(self, urls: pl.Series) -> pl.DataFrame:
        url = plain_url(pl.col("value"))
        return self._listed(urls, url, url.str.replace(r"/?\?.*", "")).filter(pl.col("indicator").str.contains("[/?]"))

    def of_addresses(self, addresses: pl.Series) -> pl.DataFrame:
        distinct = addresses.unique().drop_nulls().cast(pl.String)
        found = [self._listed(distinct, pl.col("value"))]
        numbers = as_numbers(distinct).fill_null(-1).to_numpy() if self.networks else np.zeros(0, np.int64)
        for length in sorted(self.networks, reverse=True):
            spare = 32 - length
            inside = _among(numbers >> spare, self.networks[length])
            start = pl.lit(pl.Series(numbers[inside] >> spare << spare))
            dotted = pl.concat_str((start // 256**place % 256 for place in (3, 2, 1, 0)), separator=".")
            found.append(distinct.filter(inside).to_frame("value").with_columns(indicator=dotted + f"/{length}"))
        if self.wide_networks:
            wide = [(each, self._wide_network(each)) for each in distinct.filter(distinct.str.contains(":"))]
            found.append(pl.DataFrame(wide, found[0].schema, orient="row").drop_nulls())
        return pl.concat(found).unique("value", keep="first")

    def _wide_network(self, address: str) -> str | None:
        with suppress(ValueError):
            number = int(ipaddress.IPv6Address(address))
            for length in sorted(self.wide_networks, reverse=True):
                if number >> (128 - length) in self.wide_networks[length]:
                    return str(ipaddress.IPv6Network((number, length), strict=False))
        return None


def _among(numbers: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    if not len(ordered):
        return np.zeros(len(numbers), bool)
    return np.asarray(ordered[np.searchsorted(ordered, numbers).clip(max=len(ordered) - 1)] == numbers)
