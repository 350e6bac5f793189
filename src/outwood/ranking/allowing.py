"""Allow rules. They apply before folding, so that an expected behaviour cannot hide its neighbours."""

from collections.abc import Sequence
from functools import partial

import polars as pl

from outwood.detections.detection import Detection
from outwood.entities.hosts import Hosts
from outwood.entities.networks import within
from outwood.entities.spellings import Spellings, account_parts
from outwood.ranking.ordering import is_of_kind
from outwood.settings import Rule, is_network, several
from outwood.views.behaviours import Behaviours
from outwood.views.history import busiest_days


def expected_behaviours(
    rules: Sequence[Rule], behaviours: Behaviours, detections: Sequence[Detection], named: pl.DataFrame, hosts: Hosts
) -> pl.Series:
    """Whether some rule covers each named behaviour: all of its routes, and its volume."""
    view, expected = behaviours.view, pl.repeat(False, len(named), eager=True)
    kinds = {rule: is_of_kind(detections, partial(_names, rule)) for rule in rules if rule.in_force}
    placed = named.with_row_index("place")
    keys = placed.select(*view.key, "kind", "place").filter(pl.any_horizontal(False, *kinds.values()))
    if keys.is_empty():
        return expected
    routes = behaviours.routes(keys)
    for rule, of_its_kind in kinds.items():
        if (rows := routes.filter(of_its_kind)).is_empty():
            continue
        fits = _hosts_fit(rows["source"], several(rule.source), hosts.names) & _users_fit(
            rows["user"], several(rule.user)
        )
        fits &= _peers_fit(rows, several(rule.destination), hosts.names)
        if ports := several(rule.port):
            fits &= rows["port"].is_in(ports)
        fits = fits.fill_null(False)
        fitting = placed.join(rows.filter(fits), on="place", how="semi").join(
            rows.filter(~fits), on="place", how="anti"
        )
        modest = busiest_days(view.key[0], fitting.unique(view.key)).filter(
            _at_most(pl.col("peak_count"), rule.max_records_a_day), _at_most(pl.col("peak_bytes"), rule.max_bytes_a_day)
        )
        expected = expected.scatter(fitting.join(modest, on=view.key[0])["place"], True)
    return expected


def _names(rule: Rule, detection: Detection) -> bool:
    return detection.name in several(rule.kind)


def _users_fit(users: pl.Series, allowed: Sequence[str]) -> pl.Series:
    if not allowed:
        return pl.repeat(True, len(users), eager=True)
    people = Spellings.of(account_parts, users.unique().drop_nulls())
    return people.column(users).is_in(list(map(people, allowed)))


def _at_most(amount: pl.Expr, ceiling: float | None) -> pl.Expr:
    return pl.lit(True) if ceiling is None else amount <= ceiling


def _hosts_fit(addresses: pl.Series, allowed: Sequence[str], names: pl.DataFrame) -> pl.Series:
    if not allowed:
        return pl.repeat(True, len(addresses), eager=True)
    named = addresses.cast(pl.String).is_in(names.filter(_in_domains("name", allowed))["address"].implode())
    return named | within(addresses, [host for host in allowed if is_network(host)])


def _peers_fit(routes: pl.DataFrame, allowed: Sequence[str], names: pl.DataFrame) -> pl.Series:
    """The name that the client gave counts before any other of that address. A relay's address covers nothing."""
    if not allowed:
        return pl.repeat(True, len(routes), eager=True)
    host, address = pl.col("host"), routes["address"]
    networks = [each for each in allowed if is_network(each)]
    direct = pl.when(host.is_null()).then(_hosts_fit(address, allowed, names)).otherwise(within(address, networks))
    fits = _in_domains("host", allowed) | host.is_in(networks) | (direct & ~pl.col("relayed"))
    return routes.select(fits.fill_null(False)).to_series()


def _in_domains(column: str, allowed: Sequence[str]) -> pl.Expr:
    domains = [host.lower().removeprefix("*.") for host in allowed if not is_network(host)]
    return pl.any_horizontal(False, *(("." + pl.col(column)).str.ends_with(f".{domain}") for domain in domains))
