"""What gives away remote-access tools, Tor and mining, from `channels.toml`."""

import re
import tomllib
from importlib.resources import files

import polars as pl

TOR, MINING = "Tor", "Mining"
# Traits
DOMAIN, PORT, RANDOM_NAME, CERTIFICATE = "domain", "port", "random name", "certificate"

_PRODUCTS = tomllib.loads(files("outwood.logs.entities").joinpath("channels.toml").read_text("utf-8"))
PRODUCTS = tuple(_PRODUCTS)
PORTS: dict[int, str] = {port: name for name, each in _PRODUCTS.items() for port in each.get("ports", ())}
_DOMAINS = {domain: name for name, each in _PRODUCTS.items() for domain in each["domains"]}
_UNDER = rf"(?:^|\.)({'|'.join(map(re.escape, _DOMAINS))})$"
# What a person reads about a product, or fetches it from.
_WEB_SITE = r"^(?:(?:www|static|cdn|blog|community|docs|download|dl|help|support|status)\.)?[^.]+\.[^.]+$"
# Tor makes up a name in base 32 for each handshake, and two for each certificate.
_TOR_NAME, _TOR_SUBJECT, _TOR_ISSUER = (
    r"^www\.[a-z2-7]{4,25}\.com$", r"^CN=www\.[a-z2-7]{8,20}\.net$", r"^CN=www\.[a-z2-7]{8,20}\.(?:com|net)$",
)  # fmt: skip
_UNSAYABLE = r"[a-z][2-7]+[a-z]+[2-7]+[a-z]|[2-7].*[b-df-hj-np-tv-xz]{5}|[b-df-hj-np-tv-xz]{5}.*[2-7]"
MAY_TELL = rf"(?i)(?:{'|'.join(map(re.escape, _DOMAINS))})\.?(?::[0-9]+)?$|^www\.[a-z]*[2-7][a-z2-7]*\.com$"
"""A quick test that every telling name passes, as logs spell it."""


def product_of(name: pl.Expr) -> pl.Expr:
    product = name.str.extract(_UNDER).replace_strict(_DOMAINS, default=None, return_dtype=pl.String)
    return pl.when(~name.str.contains(_WEB_SITE) | (product == TOR)).then(product)


def is_tor_name(name: pl.Expr) -> pl.Expr:
    return name.str.contains(_TOR_NAME) & name.str.contains(_UNSAYABLE)


def is_tor_certificate(subject: pl.Expr, issuer: pl.Expr) -> pl.Expr:
    return subject.str.contains(_TOR_SUBJECT) & issuer.str.contains(_TOR_ISSUER) & (subject != issuer)
