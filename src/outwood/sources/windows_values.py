"""How Windows spells machines, accounts, addresses and codes."""

import polars as pl

AUDIT_FAILURE = 0x0010_0000_0000_0000


def number(column: str) -> pl.Expr:
    """Codes are in hexadecimal, unless an export has turned them into numbers."""
    text = pl.col(column)
    hexadecimal = text.str.strip_prefix("0x").str.to_integer(base=16, dtype=pl.Int128, strict=False)
    return pl.when(text.str.starts_with("0x")).then(hexadecimal).otherwise(text.cast(pl.Int128, strict=False))


def machine(name: pl.Expr) -> pl.Expr:
    """The first label of a name, or the whole of an address."""
    name = name.str.to_lowercase().str.strip_chars_start("\\")
    label = name.str.split(".").list.first().str.strip_suffix("$")
    return pl.when(name.str.contains(r"^[0-9.]+$|:")).then(name).otherwise(label)


def account(domain: str, user: str) -> pl.Expr:
    return (pl.when(pl.col(domain) != ".").then(pl.col(domain) + "\\")).fill_null("") + pl.col(user)


EVENT, COMPUTER = pl.col("id"), pl.col("computer")
FAILED = pl.coalesce(
    (number("Keywords") & AUDIT_FAILURE) != 0, pl.col("Keywords").str.contains("(?i)failure"), pl.lit(False)
)
_ADDRESS = pl.col("IpAddress").str.strip_prefix("::ffff:").str.split("%").list.first()
ADDRESS = pl.when(~_ADDRESS.str.contains(r"^(?:127\..*|::1?|0\.0\.0\.0|(?i:localhost|local))$")).then(_ADDRESS)
