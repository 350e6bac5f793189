"""Allow rules. They apply before folding, so that an expected behaviour cannot hide its neighbours."""

from collections.abc import Sequence
from datetime import date
from functools import partial

import polars as pl

from outwood.errors import InputError
from outwood.views.people.acts import Concern
from outwood.views.feature import View
from outwood.views.history import DAY
from outwood.entities.networks import within
from outwood.views import evidence as facts
from outwood.findings.kinds import NETWORK_KINDS, is_of_kind
from outwood.shards import Shards
from outwood.formats.times import MICROSECONDS
from outwood.settings import Rule, is_network, several


def check_kinds(rules: Sequence[Rule]) -> None:
    known = sorted({kind.name for kind in NETWORK_KINDS} | {concern.value for concern in Concern})
    if unknown := [kind for rule in rules for kind in several(rule.kind) if kind not in known]:
        raise InputError(f"An allow rule has the kind {unknown[0]!r}; expected one of {', '.join(known)}.")


def _in_force(rules: Sequence[Rule]) -> list[Rule]:
    return [rule for rule in rules if rule.expires is None or date.today() <= rule.expires]


def expected_behaviours(
    rules: Sequence[Rule],
    view: View,
    behaviours: pl.DataFrame,
    by_source: Shards,
    by_destination: Shards,
    names: pl.DataFrame,
) -> pl.Series:
    """Whether some rule covers each named behaviour: all of its conversations, and its volume."""
    expected = pl.repeat(False, len(behaviours), eager=True)
    if not rules or behaviours.is_empty():
        return expected
    named = {name for rule in rules for name in several(rule.kind)}
    placed = behaviours.with_row_index("place")
    keys = placed.select(*view.key, "kind", "place").filter(is_of_kind(named))
    members = pl.concat(by_destination.gather(partial(facts.members, {view: keys})))
    routes = facts.by_route(members, by_source)
    for rule in _in_force(rules):
        rows = routes.filter(is_of_kind(several(rule.kind)))
        if rule.user or rows.is_empty():
            continue
        fits = _hosts_fit(rows["source"], several(rule.source), names) & _peers_fit(
            rows, several(rule.destination), names
        )
        if ports := several(rule.port):
            fits &= rows["port"].is_in(ports)
        fitting = placed.join(rows.filter(fits), on="place", how="semi").join(
            rows.filter(~fits), on="place", how="anti"
        )
        modest = busiest_days(view, fitting.unique(view.key)).filter(
            _at_most(pl.col("peak_count"), rule.max_records_a_day), _at_most(pl.col("peak_bytes"), rule.max_bytes_a_day)
        )
        expected = expected.scatter(fitting.join(modest, on=view.key[0])["place"], True)
    return expected


def busiest_days(view: View, behaviours: pl.DataFrame, *by: str) -> pl.DataFrame:
    """What each source, or each target of probing, did in a day: the volumes that a rule's ceilings limit.

    That is the largest day of any one behaviour, or the mean day of them all if that is more.
    """
    count, sent = pl.col("count"), pl.col("sent")
    size, days = sent + pl.col("received"), (pl.max("last") - pl.min("first")) // (DAY * MICROSECONDS) + 1
    peaks = {"peak_count": count.sum() / days, "peak_bytes": size.sum() / days}
    if "daily_count" in behaviours:
        share = pl.when(sent > 0).then(pl.col("daily_sent") / sent).otherwise(pl.col("daily_count") / count)
        largest = {"peak_count": pl.max("daily_count"), "peak_bytes": (size * share).max()}
        peaks = {name: pl.max_horizontal(mean, largest[name]) for name, mean in peaks.items()}
    return behaviours.group_by(*by, view.key[0]).agg(
        **{name: peak.round().cast(pl.Int64) for name, peak in peaks.items()}
    )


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


def expected_days(rules: Sequence[Rule], concern: Concern) -> pl.Expr:
    """Whether some rule covers this concern on a user-day."""
    person = pl.col("user").cast(pl.String).str.to_lowercase()
    return pl.any_horizontal(
        False,
        *(
            person.is_in([user.lower() for user in several(rule.user)])
            & _at_most(pl.col("events"), rule.max_records_a_day)
            for rule in _in_force(rules)
            if rule.user and concern in several(rule.kind)
        ),
    )
