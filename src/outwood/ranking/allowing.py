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

CEILING = pl.Struct({"of": pl.String, "amount": pl.Float64, "limit": pl.Float64})


def expected_behaviours(
    rules: Sequence[Rule], behaviours: Behaviours, detections: Sequence[Detection], named: pl.DataFrame, hosts: Hosts
) -> pl.DataFrame:
    """Adds `expected`: some rule covers all of a behaviour's routes, and its volume. Where a rule covers all but the
    volume, `ceiling` tells how."""
    view, named = behaviours.view, named.with_columns(expected=False, ceiling=pl.lit(None, CEILING))
    named = _with_ceilings_of_days(rules, named) if "events" in named and "day" in view.key else named
    kinds = {rule: is_of_kind(detections, partial(_names, rule)) for rule in rules if rule.in_force}
    placed = named.with_row_index("place")
    keys = placed.select(*view.key, "kind", "place").filter(pl.any_horizontal(False, *kinds.values()))
    if keys.is_empty():
        return named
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
        peaks = busiest_days(view.key[0], fitting.unique(view.key)).select(
            view.key[0],
            broken=pl.coalesce(
                _past("bytes", "peak_bytes", rule.max_bytes_a_day),
                _past("records", "peak_count", rule.max_records_a_day),
            ),
        )
        met = fitting.join(peaks, on=view.key[0]).select("place", "broken", within=pl.col("broken").is_null())
        met = placed.select("place").join(met, on="place", how="left", maintain_order="left")
        named = named.with_columns(
            pl.col("expected") | met["within"].fill_null(False), pl.coalesce("ceiling", met["broken"])
        )
    return named


def _with_ceilings_of_days(rules: Sequence[Rule], days: pl.DataFrame) -> pl.DataFrame:
    """The view of people's days applies the rules itself, and has a column for each concern."""
    for rule in (each for each in rules if each.in_force and each.user):
        concerned = pl.any_horizontal(False, *(pl.col(kind) > 0 for kind in several(rule.kind) if kind in days))
        fits = concerned & _users_fit(days["user"], several(rule.user))
        broken = pl.when(fits).then(_past("records", "events", rule.max_records_a_day))
        days = days.with_columns(pl.coalesce("ceiling", broken))
    return days


def _names(rule: Rule, detection: Detection) -> bool:
    return detection.name in several(rule.kind)


def _users_fit(users: pl.Series, allowed: Sequence[str]) -> pl.Series:
    if not allowed:
        return pl.repeat(True, len(users), eager=True)
    people = Spellings.of(account_parts, users.unique().drop_nulls())
    return people.column(users).is_in(list(map(people, allowed)))


def _past(of: str, column: str, ceiling: float | None) -> pl.Expr:
    amount, limit = pl.col(column).cast(pl.Float64), pl.lit(ceiling, pl.Float64)
    return pl.when(amount > limit).then(pl.struct(of=pl.lit(of), amount=amount, limit=limit))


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
