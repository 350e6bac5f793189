"""Reads the files that `--intel` names: plain lists, CSV, STIX 2 and Zeek's intel format."""

import csv
import ipaddress
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl

from outwood.common import units
from outwood.common.decoding import as_text
from outwood.common.storage.places import PathLike
from outwood.errors import InputError, os_errors
from outwood.logs.entities.indicators import Indicators, plain_url
from outwood.logs.entities.networks import as_numbers
from outwood.logs.formats.values import OCTET

FANGS = {
    "[.]": ".", "(.)": ".", "{.}": ".", "[dot]": ".", "(dot)": ".", "\\.": ".", "[:]": ":", "[://]": "://", "[/]": "/",
}  # fmt: skip
_ADDRESS, _DOMAIN = rf"{OCTET}(?:\.{OCTET}){{3}}", r"(?:[a-z0-9_-]+\.)+[a-z][a-z0-9-]+"
HASH = r"[0-9a-f]{32}(?:[0-9a-f]{8}|[0-9a-f]{32})?"
NETWORK = rf"{_ADDRESS}/(?:3[0-2]|[12]?[0-9])"
PLAIN = rf"^(?:{_ADDRESS}|{_DOMAIN}|{HASH}|{NETWORK})$"
# An address with only a number after it is a mistyped network.
URL, BAD_NETWORK = rf"^(?:{_ADDRESS}|{_DOMAIN})(?:[/?]\S*)?$", r"^[0-9.]+/[0-9]+$"
COMMENT = r"^(?:#|;|//|$)"
# The headings of columns that hold indicators, in feeds and in the exports of MISP and its like.
HEADING = (
    r"(?:(?:dst|dest|destination|src|source|file)_?)?"
    r"(?:indicator|ioc|observable|value|ip|ipv[46]|address|cidr|network|domain|host|hostname|fqdn|url|hash|md5|sha1"
    r"|sha256)(?:_?(?:value|address|hash|name))?s?"
)
TYPE_HEADING = r"(?:indicator_?|ioc_?)?type"
# A file's name may look like a domain.
OTHER_TYPES = r"(?i)file_?name$|e-?mail|software|user_?name|mutex"
STIX_VALUE = r"(?:(?:ipv[46]-addr|domain-name|url):value|file:hashes\.[\w'-]+)\s*=\s*'([^']*)'"

_TEXT, _VALUE = pl.col("text"), pl.col("value")


def read_indicators(paths: PathLike | Iterable[PathLike] | None) -> Indicators:
    files = [paths] if isinstance(paths, str | os.PathLike) else list(paths or ())
    if not files:
        return Indicators()
    read = [_read(Path(path)) for path in files]
    values = pl.concat(each for each, _ in read)
    is_network, is_wide = values.str.contains(f"^{NETWORK}$"), values.str.contains(r"^[0-9a-f:]+/[0-9]+$")
    starts, lengths = values.filter(is_network).str.split_exact("/", 1).struct.unnest()
    prefixes = pl.DataFrame({"start": as_numbers(starts), "length": lengths.cast(pl.Int64)})
    wide = defaultdict(set)
    for network in map(ipaddress.IPv6Network, values.filter(is_wide)):
        wide[network.prefixlen].add(int(network[0]) >> (128 - network.prefixlen))
    return Indicators(
        np.sort(values.filter(~is_network & ~is_wide).hash().to_numpy()),
        {length: np.sort(part["start"].to_numpy() >> (32 - length)) for (length,), part in prefixes.group_by("length")},
        {length: frozenset(each) for length, each in wide.items()},
        bool(values.str.contains(f"^{HASH}$").any()),
        tuple(warning for _, warnings in read for warning in warnings),
    )


def plain_indicator(text: str) -> str | None:
    """The address, network, domain, URL or hash that this text is, even if it was defanged."""
    return next(iter(_recognised(pl.DataFrame({"text": [text]}))["value"]), None)


def _read(path: Path) -> tuple[pl.Series, list[str]]:
    """The indicators, and warnings. These quote the file's name, so that pseudonyms withhold it."""
    name = repr(str(path))
    with os_errors(f"Cannot read the indicators in {name}"):
        text = as_text(path.read_bytes())
    if re.match(r'\W*\{\s*"', text) and re.search(r'"type"\s*:\s*"bundle"', text):
        return _from_stix(text, name)
    split = pl.Series("text", [text]).str.split("\n" if "\n" in text else "\r").explode()
    every = split.str.strip_chars(" \r\ufeff").to_frame().with_row_index("line", 1)
    lines = every.filter(~_TEXT.str.strip_chars().str.contains(COMMENT))
    start = lines["line"][0] if len(lines) else 0
    # Zeek and some feeds put the headings in a comment.
    for line, heading in every.head(start).reverse().iter_rows():
        if columns := _columns(heading, commented=line < start):
            lines = lines.filter(pl.col("line") > line)
            found = _from_table(lines, *columns)
            break
    else:
        found = _from_list(lines, path.suffix.lower() == ".csv")
    if found.is_empty():
        if len(lines):
            raise InputError(f"{name} holds no address, network, domain, URL or hash; expected a list, or CSV.")
        return found["value"], [f"{name} holds no indicators."]
    warnings, unsure = [], found.filter(~pl.col("sure"))["line"].unique().sort()
    if len(bad := _without(lines, found)["line"]):
        warnings.append(
            f"Skipped {units.counted(len(bad), 'line')} of {name} with no address, network, domain, URL or hash;"
            f" the first is line {bad[0]}."
        )
    if len(unsure):
        warnings.append(
            f"Took a further name for a remark on {units.counted(len(unsure), 'line')} of {name}, such as line"
            f" {unsure[0]}; if it is an indicator, give it a line of its own."
        )
    return found.filter("sure")["value"], warnings


def _from_stix(text: str, name: str) -> tuple[pl.Series, list[str]]:
    """Only patterns that list values count. One that needs two things at once would match too much."""
    try:
        objects = json.loads(text.lstrip("\ufeff")).get("objects", [])
        patterns = [str(each["pattern"]) for each in objects if each["type"] == "indicator" and not each.get("revoked")]
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        raise InputError(f"{name} is not a valid STIX bundle.") from None
    table = pl.DataFrame({"text": patterns}, {"text": pl.String}).with_row_index("line")
    simple = table.filter(~_TEXT.str.replace_all(r"'[^']*'", "").str.contains(r"\b(?:AND|NOT|FOLLOWEDBY)\b"))
    values = simple.with_columns(_TEXT.str.extract_all(STIX_VALUE)).explode("text")
    found = _recognised(values.with_columns(_TEXT.str.extract(STIX_VALUE)))
    if skipped := len(table) - found["line"].n_unique():
        what = "whose pattern is no plain address, network, domain, URL or hash"
        return found["value"], [f"Skipped {units.counted(skipped, 'indicator')} of {name} {what}."]
    return found["value"], [f"{name} holds no indicators."] * found.is_empty()


def _without(lines: pl.DataFrame, found: pl.DataFrame) -> pl.DataFrame:
    return lines.filter(~np.isin(lines["line"].to_numpy(), found["line"].to_numpy(), kind="table"))


def _columns(heading: str, commented: bool) -> tuple[str, list[int], list[int]] | None:
    """The separator, the places of the indicators and that of their type, if this line is a table's headings."""
    heading = re.sub(r"^#(?:fields\t)? *", "", heading)
    separator = max(",\t;", key=heading.count)
    names = [
        re.sub(r"[ -]", "_", each.strip().lower())
        for each in next(csv.reader([heading[:9999]], delimiter=separator), [])
    ]
    places, types = (
        [n for n, name in enumerate(names) if re.fullmatch(form, name)] for form in (HEADING, TYPE_HEADING)
    )
    # Beside a column of indicators, one of hosts or links only describes them.
    main = [place for place in places if re.match("indicator|ioc|observable|value", names[place])]
    # A comment in prose may list the same words.
    prose = commented and (len(names) < 2 or ", " in heading)
    return (separator, main or places, types) if places and not prose else None


def _cell(separator: str, place: int) -> pl.Expr:
    if separator == "\t":
        return _TEXT.str.split("\t").list.get(place, null_on_oob=True)
    cells = _TEXT.str.extract_all(rf' *(?:"(?:[^"]|"")*"|[^{separator}]*) *(?:{separator}|$)')
    return cells.list.get(place, null_on_oob=True).str.strip_suffix(separator)


def _from_table(lines: pl.DataFrame, separator: str, places: list[int], types: list[int]) -> pl.DataFrame:
    for place in types:
        lines = lines.filter(~_cell(separator, place).str.contains(OTHER_TYPES).fill_null(False))
    return pl.concat(_from_list(lines.with_columns(text=_cell(separator, place)), False) for place in places)


def _from_list(lines: pl.DataFrame, is_csv: bool) -> pl.DataFrame:
    """A line may list several. After other words, a second name is not `sure`: it may be the feed's, or a file's."""
    whole = _recognised(lines.filter(~_TEXT.str.contains("[,;]" if is_csv else r"[,;|](?:\w+://|[\w-]+\[?\.)")))
    # A hosts file sends each name to nowhere.
    words = _TEXT.str.replace(r"^(?:0\.0\.0\.0|127\.0\.0\.1)\s+|\s#.*|\s;\s.*", "").str.extract_all(r"[^\s,;|]+")
    rest = (
        _without(lines, whole)
        .with_columns(words)
        .explode("text")
        .with_columns(word=pl.int_range(pl.len()).over("line"))
    )
    before = pl.int_range(pl.len()).over("line")
    sure = (before == 0) | (before == pl.col("word")) | ~_VALUE.str.contains(f"^{_DOMAIN}")
    listed = _recognised(rest).sort("line", "word").with_columns(sure=sure).drop("word")
    return pl.concat([whole.with_columns(sure=True), listed])


def _recognised(cells: pl.DataFrame) -> pl.DataFrame:
    """Those whose `text` is an indicator, with its plain `value` in place of that."""
    cells = cells.drop_nulls().with_columns(_TEXT.str.to_lowercase()).rename({"text": "value"})
    plain = cells["value"].str.contains(PLAIN)
    armed = _VALUE.str.strip_chars(" \t\"'<>").str.replace_many(FANGS).str.strip_prefix("*").str.strip_chars(".")
    rest = cells.filter(~plain).with_columns(armed)
    wide = rest["value"].str.contains(r"^[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*(?:/[0-9]+)?$")
    sixes = rest.filter(wide)
    sixes = sixes.with_columns(value=pl.Series(list(map(_wide, sixes["value"])), dtype=pl.String)).drop_nulls()
    others = rest.filter(~wide).with_columns(plain_url(_VALUE).str.replace("#.*", ""))
    fits = _VALUE.str.contains(PLAIN) | (_VALUE.str.contains(URL) & ~_VALUE.str.contains(BAD_NETWORK))
    return pl.concat([cells.filter(plain), sixes, others.filter(fits)])


def _wide(text: str) -> str | None:
    try:
        if "/" in text:
            return str(ipaddress.IPv6Network(text, strict=False))
        address = ipaddress.IPv6Address(text)
    except ValueError:
        return None
    return str(address.ipv4_mapped or address)
