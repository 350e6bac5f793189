"""What the site's own zones, assets and accounts put at stake in each behaviour."""

from collections.abc import Sequence
from functools import partial

import polars as pl

from outwood.analysis.behaviours.history import CHANGED, NEW
from outwood.analysis.behaviours.site import Network, Site
from outwood.analysis.behaviours.table import Behaviours
from outwood.analysis.behaviours.view import BaseView
from outwood.analysis.detections.detection import Detection, of_kind
from outwood.analysis.detections.evidence import FAIR, GRAVE, LARGELY, PARTLY, Impact, least_reported, score_of
from outwood.analysis.stories.sessions import LONGEST_SESSION, Sessions
from outwood.analysis.views.credentials.keyboards import AT_KEYBOARDS
from outwood.logs.entities.accounts import bare_name
from outwood.logs.entities.built_in_accounts import NOBODYS, SUPERUSER
from outwood.logs.entities.machines import LEASE_LAG
from outwood.logs.entities.spellings import ADDRESS_LIKE
from outwood.site_settings import IMPORTANCES

Tables = dict[BaseView, pl.DataFrame]

# The points that each adds. A severity spans about two. A negative one is a share that is lost.
BY_IMPORTANCE = dict(zip(IMPORTANCES, (-PARTLY, 0.0, 1.0, 1.5), strict=True))
ACROSS_ZONES, FROM_EXPOSED_ZONE = 0.25, 1.25
OF_ADMINISTRATOR, OUT_OF_ROLE = 1.0, 2.0
# With this many points added, a kind of finding that is never high may be so.
FULL_IMPACT = 4.0
# They are added from the first number of a behaviour's own points, and in full once it would be reported anyway.
FAINT, REPORTED = 2.5, 3.0
# An administrator's remote work is only this much of a routine where it is new.
ROUTINE_IF_NEW = 0.5

REMOTE_WORK = ("remote-service", "remote-execution", "remote-control", "admin-share-program", "roaming-account")
ADMINISTRATION = (
    "new-privileges", "directory-change", "short-lived-change", "new-trust", "logging-change", "defence-change",
    "defence-tampering", "new-service", "cloud-execution", "remote-execution", "remote-control", "remote-change",
    "admin-share-program", "dcsync",
)  # fmt: skip
# Every machine has these, and nobody would list them.
BUILT_IN = f"(?i){SUPERUSER}|{NOBODYS}"

_POINTS, _IMPACT, _ACTOR = pl.col("points"), pl.col("impact"), pl.col("actor")


def weighed(behaviours: dict[BaseView, Behaviours], detections: Sequence[Detection], tables: Tables) -> Tables:
    """Moves `points` and `impact`, and adds `stakes`: the behaviour's weightiest route, and what that did to it."""
    scene = next(iter(behaviours.values())).scene if behaviours else None
    if scene is None or not scene.settings.site:
        return tables
    routes = {
        view: _with_accounts(_routes(behaviours[view], detections, table), scene.site)
        for view, table in tables.items()
        if len(table)
    }
    if not routes:
        return tables
    every = pl.concat(each.with_columns(view=pl.lit(view.name)) for view, each in routes.items())
    every = _weightiest(_with_roles(every))
    return tables | {view: _moved(tables[view], every.filter(view=view.name)) for view in routes}


def _routes(behaviours: Behaviours, detections: Sequence[Detection], table: pl.DataFrame) -> pl.DataFrame:
    """For each behaviour, by its `place` in the table, a route for each account that took part."""
    view, table = behaviours.view, table.with_row_index("place")
    network = behaviours.scene.site.network
    routes = behaviours.routes(table.select(*view.key, "place"), partial(_placed, network))
    own = ((place, each) for place, each in enumerate(detections) if each.view == view)
    acted = pl.any_horizontal(False, *((pl.col("kind") == place) & each.as_account for place, each in own))
    facts = table.select(
        "place",
        "expected",
        *(pl.col(name).cast(pl.Float64) for name in ("points", "impact")),
        name=of_kind(detections, "name"),
        acted=acted.fill_null(False),
        robot=pl.col("is_robot").cast(pl.Boolean).fill_null(False) if "is_robot" in table else False,
        is_new=(NEW | CHANGED).fill_null(False) if "history" in table else False,
    )
    return routes.join(facts, on="place")


def _placed(network: Network, routes: pl.DataFrame) -> pl.DataFrame:
    """What a proxy or a resolver passes on is not aimed at it."""
    routes = routes.select(
        "place",
        *(pl.col(name).cast(pl.Int64) for name in ("first", "last")),
        origin=pl.col("source").cast(pl.String),
        target=pl.when(~pl.col("relayed").fill_null(False)).then("address").cast(pl.String),
        actor=pl.col("user").cast(pl.String),
    )
    site, ends = network.knowledge.settings, ("origin", "target")
    both = network.knowledge.places(pl.concat(routes[end] for end in ends), pl.concat([routes["first"]] * 2))
    address, asset, zone = map(pl.col, ("address", "asset", "zone"))
    is_ours = address.is_in(network.inside.among(both["address"].drop_nulls()).implode()) | zone.is_not_null()
    worth = {number: BY_IMPORTANCE[each.importance] for number, each in enumerate(site.assets)}
    both = both.with_columns(
        worth=asset.replace_strict(worth, default=None, return_dtype=pl.Float64).fill_null(
            pl.when(is_ours | ~address.str.contains(ADDRESS_LIKE)).then(0)
        ),
        exposed=zone.is_in([number for number, each in enumerate(site.zones) if each.exposed]).fill_null(False),
    )
    for turn, end in enumerate(ends):
        routes = routes.hstack(both.slice(turn * len(routes), len(routes)).select(pl.all().name.prefix(f"{end}_")))
    start, goal = pl.col("origin_zone"), pl.col("target_zone")
    inward = pl.col("origin_exposed") & ~pl.col("target_exposed") & pl.col("target_worth").is_not_null()
    routes = routes.with_columns(
        for_asset=pl.max_horizontal("origin_worth", "target_worth").fill_null(0),
        for_zones=pl.when(inward).then(FROM_EXPOSED_ZONE).when(start != goal).then(ACROSS_ZONES).otherwise(0),
        inward=inward,
    )
    return _first_of(routes, pl.col("for_asset") + pl.col("for_zones"), "place", "actor")


def _first_of(routes: pl.DataFrame, weight: pl.Expr, *by: str) -> pl.DataFrame:
    """Ties go by the text, so that every engine picks the same route."""
    known = pl.sum_horizontal(pl.col("^(origin|target)_(zone|asset)$").is_not_null())
    order = [-weight, -known.cast(pl.Int8), "origin", "target", "actor", "first", "last"]
    return routes.sort(order, nulls_last=True).unique(by, keep="first", maintain_order=True)


def _with_accounts(routes: pl.DataFrame, site: Site) -> pl.DataFrame:
    """A connection names no account, so remote work is that of whoever logged on by it, or sat at its source."""
    knowledge, machines = site.network.knowledge, site.network.machines
    routes = routes.with_columns(actor=pl.when("acted").then(_ACTOR))
    nameless = routes.select(_ACTOR.is_null() & pl.col("name").is_in(REMOTE_WORK)).to_series().arg_true()
    if knowledge.settings.administrators and len(nameless):
        rows, sessions = routes[nameless], Sessions(site)
        origins, targets = (machines.at(rows[end], rows["first"])["machine"] for end in ("origin", "target"))
        users = [
            origin and (sessions.account_at(target, last, origin) or sessions.account_at(origin, first))
            for origin, target, first, last in zip(origins, targets, rows["first"], rows["last"], strict=True)
        ]
        routes = routes.with_columns(routes["actor"].scatter(nameless, pl.Series(users, dtype=pl.String)))
    actors, built_in = routes["actor"], bare_name(_ACTOR).str.contains(BUILT_IN)
    routes = routes.with_columns(
        administrator=knowledge.are_administrators(actors), service=knowledge.are_services(actors)
    )
    entitled = pl.any_horizontal("administrator", "service", "robot", built_in)
    return routes.with_columns(unlisted=~entitled & bool(knowledge.settings.administrators))


def _with_roles(routes: pl.DataFrame) -> pl.DataFrame:
    """Adds `for_account`, with the `role` that explains it, and how far it is an administrator's `routine`."""
    remote, administering = (pl.col("name").is_in(kinds) for kinds in (REMOTE_WORK, ADMINISTRATION))
    # What else the account or its machine shows is what tells a stolen account from its owner at work.
    against = pl.when(~remote, ~administering, ~pl.col("expected"), _IMPACT > Impact.WEATHER).then(_POINTS)
    own = (pl.when(pl.col(each).is_not_null()).then(against.max().over(each)) for each in ("actor", "origin_address"))
    worst = pl.max_horizontal(0, *own)
    suspicion = ((worst - FAIR) / (GRAVE - FAIR)).clip(0, 1)
    at_keyboard = pl.col("view") == AT_KEYBOARDS.name
    began, ended = (pl.when(at_keyboard, ~pl.col("expected")).then(end) for end in ("first", "last"))
    since, until = began.min().over("actor") - LEASE_LAG, ended.max().over("actor") + LONGEST_SESSION
    typed = pl.col("service") & ~at_keyboard & (pl.col("last") >= since) & (pl.col("first") <= until)
    role = (
        pl.when(typed).then(pl.lit("service"))
        .when("unlisted", administering).then(pl.lit("unlisted"))
        .when("administrator").then(pl.lit("administrator"))
    )  # fmt: skip
    routine = (1 - suspicion) * pl.when("is_new").then(ROUTINE_IF_NEW).otherwise(1) * ~pl.col("inward")
    gain = {"service": OUT_OF_ROLE, "unlisted": OUT_OF_ROLE, "administrator": OF_ADMINISTRATOR}
    is_its_work = (pl.col("role") == "administrator") & (remote | administering)
    share = pl.when(is_its_work).then(suspicion).otherwise(1)
    return routes.with_columns(role=role).with_columns(
        for_account=pl.col("role").replace_strict(gain, default=0.0) * share,
        routine=pl.when(is_its_work, remote).then(routine).otherwise(0),
    )


def _weightiest(routes: pl.DataFrame) -> pl.DataFrame:
    weight = pl.sum_horizontal("for_asset", "for_zones", "for_account") - pl.col("routine")
    return _first_of(routes, weight, "view", "place")


def _moved(table: pl.DataFrame, routes: pl.DataFrame) -> pl.DataFrame:
    """Little is added to what is too faint to report, and nothing is lowered out of sight."""
    gain = pl.sum_horizontal(pl.col("for_asset").clip(0), "for_zones", "for_account")
    # What every address on the Internet gets is no worse for reaching a machine that matters.
    heeded = ((_POINTS - FAINT) / (REPORTED - FAINT)).clip(0, 1) * (_IMPACT > Impact.WEATHER)
    raised = _POINTS + gain * heeded
    kept = (1 - LARGELY * pl.col("routine")) * (1 + pl.col("for_asset").clip(upper_bound=0))
    points = raised - (1 - kept) * (raised - least_reported(_IMPACT)).fill_nan(0).clip(0)
    impact = _IMPACT + (Impact.SERIOUS - _IMPACT).clip(0) * (gain * heeded / FULL_IMPACT).clip(0, 1) * kept
    told = ["^for_.*$", "^(origin|target)(_zone|_asset)?$", "actor", "role", "routine", "inward"]
    stakes = pl.struct(
        *map(pl.col, told), raised=score_of(raised) - score_of(_POINTS), lowered=score_of(points) - score_of(raised)
    )
    moved = routes.select("place", points=points, impact=impact, stakes=stakes)
    moved = table.with_row_index("place").select("place").join(moved, on="place", how="left", maintain_order="left")
    return table.with_columns(
        moved["stakes"], *(moved[name].fill_null(table[name]).cast(table[name].dtype) for name in ("points", "impact"))
    )
