"""Registered domains, by the public suffix list that comes with the `publicsuffixlist` package."""

from functools import cache

import polars as pl

# Domains under these cost next to nothing, and are among the most abused.
CHEAP_SUFFIX = r"\.(?:best|bid|buzz|cf|cfd|click|club|cyou|ga|gq|icu|ml|monster|pw|quest|rest|sbs|su|tk|top|xyz)$"


def looks_generated(domain: pl.Expr) -> pl.Expr:
    """People choose names that can be said. These have five consonants running, or digits among the letters."""
    label = domain.str.extract(r"^([^.]+)")
    return label.str.contains(r"[b-df-hj-np-tv-xz]{5}|[a-z]\d+[a-z]+\d|\d[a-z]+\d+[a-z]|q[^u]\w*[jqxz]")


@cache
def _rules(punycode: bool) -> dict[tuple[str, int], pl.Series]:
    """By their mark and how many labels follow it. Those in other scripts are slow to spell, and seldom needed."""
    from publicsuffixlist import PSLFILE

    rules = pl.read_lines(PSLFILE).to_series().str.extract(r"^([^/\s]\S*)").drop_nulls()
    foreign = rules.filter(rules.str.len_bytes() > rules.str.len_chars())
    spelled = pl.Series([rule.encode("idna").decode() for rule in foreign if punycode], dtype=pl.String)
    parts = pl.concat([rules.filter(~rules.is_in(foreign.implode())), spelled]).str.extract_groups(r"^(!|\*\.|)(.*)")
    table = parts.struct.unnest().select(mark="1", suffix="2", dots=pl.col("2").str.count_matches(".", literal=True))
    return {(mark, dots + 1): each["suffix"] for (mark, dots), each in table.group_by("mark", "dots")}


def registered(names: pl.Series) -> pl.Series:
    """`example.co.uk` for `www.example.co.uk`, and null for a bare suffix. An unlisted last label is a suffix.

    The package looks up one name at a time, and a tunnel has millions.
    """
    if names.null_count() == len(names):
        return names
    rules = _rules(bool(names.str.contains("xn--", literal=True).any()))
    parts, labels = names.str.split(".").to_frame("parts"), pl.col("parts").list
    deepest = min(max(depth + (mark == "*.") for mark, depth in rules), parts.select(labels.len().max()).item() + 1)

    def listed(mark: str, depth: int) -> pl.Expr:
        return pl.col(str(depth)).is_in(rules[mark, depth].implode()) if (mark, depth) in rules else pl.lit(False)

    tails = {
        str(depth): pl.when(labels.len() >= depth).then(labels.tail(depth).list.join("."))
        for depth in range(1, deepest + 2)
    }
    domain = pl.col("2")
    for depth in range(2, deepest + 1):
        suffix = listed("", depth) | listed("*.", depth - 1)
        domain = pl.when(listed("!", depth)).then(str(depth)).when(suffix).then(str(depth + 1)).otherwise(domain)
    return parts.lazy().select(**tails).select(domain.alias(names.name)).collect().to_series()


def provider(names: pl.Series) -> pl.Series:
    """`cloudfront.net` for one of its tenants, and null for a name under a registry's own suffix."""
    suffixes = registered(names).str.replace(r"^[^.]+\.", "")
    return suffixes.set(~suffixes.str.contains(r"[^.]{4}\.").fill_null(False), None)
