"""Who logged on where, from where and as whom. There is a row for each route, however long the logs are."""

from collections.abc import Callable
from functools import cached_property, partial

import polars as pl

from outwood.analysis.behaviours.site import Network
from outwood.analysis.behaviours.table import Kept
from outwood.analysis.behaviours.view import Scene
from outwood.analysis.scope.case import SLACK, Party
from outwood.analysis.scope.names import PERSON
from outwood.analysis.scope.selection import Reading, Row, Selection, merged, tally
from outwood.analysis.scope.signs import Signs
from outwood.analysis.views.credentials.attempts import ATTEMPTS
from outwood.analysis.views.movement import OF_A_MACHINE, VISITS
from outwood.analysis.views.traffic.network import CONVERSATIONS
from outwood.analysis.views.traffic.summaries import BULKY_BYTES
from outwood.analysis.views.traffic.terms import MB
from outwood.common.units import DAY, HOUR, MICROSECONDS, MINUTE
from outwood.logs.entities import protocols
from outwood.logs.entities.networks import ON_LINK, within
from outwood.logs.entities.spellings import ADDRESS_LIKE, short_name
from outwood.logs.events import logon
from outwood.logs.events.action import ACTION
from outwood.logs.events.flow import FLOW
from outwood.logs.events.logon import LOGON
from outwood.logs.events.outcomes import FAILED, VOLUMES
from outwood.logs.events.share_file import FOR_ADMINS, SHARE_FILE

# The ways. Those of the first sort give control of the far machine, and ordinary software uses the second all day.
SSH, RDP, WINRM, VNC, TELNET, ADMIN_SHARE, BULK = CONTROL = (
    "SSH", "RDP", "WinRM", "VNC", "Telnet", "an admin share", "a large transfer",
)  # fmt: skip
SMB, RPC, DATABASE, NETWORK, OFFERED, TICKET = "SMB", "RPC", "a database's port", "network", "offered", "ticket"
CLOUD, PRESENT, REFUSED, KERBEROS = "cloud", "present", "refused", "kerberos"
"""These are no moves between machines. An account that is `PRESENT` has its secrets on the target."""
BY_PORT = {
    22: SSH, 23: TELNET, 3389: RDP, 5900: VNC, 5901: VNC, protocols.RPC_PORT: RPC, protocols.KERBEROS_PORT: KERBEROS,
    **dict.fromkeys(protocols.WINRM_PORTS, WINRM), **dict.fromkeys(protocols.SMB_PORTS, SMB),
    **dict.fromkeys(protocols.DATABASE_PORTS, DATABASE),
}  # fmt: skip
BY_METHOD = {
    "ssh": SSH, logon.DESKTOP: RDP, logon.EXPLICIT: OFFERED, logon.TICKET: TICKET, logon.CLOUD: CLOUD,
    logon.DEVICE_CODE: CLOUD, **dict.fromkeys([logon.CONSOLE, logon.UNATTENDED, "su"], PRESENT),
}  # fmt: skip
# A banner or a refusal is smaller than this.
LEAST_EXCHANGE = 1500
LARGE_TRANSFER = 100 * MB
# What a route is used for shows on the far side within this time.
AT_ONCE = 3 * MINUTE * MICROSECONDS
# What an account runs on a machine is put down to a session that it opened there within this time.
A_SITTING = 2 * HOUR * MICROSECONDS

ROUTE = ("source", "target", "user", "way", "outside")
_KEY = {**dict.fromkeys(ROUTE, pl.String), "outside": pl.Boolean, "onset": pl.Int64}
_SOURCE, _TARGET, _USER, _WAY = map(pl.col, ROUTE[:4])
Ends = Callable[[pl.DataFrame], pl.DataFrame]


def _logons(rows: pl.DataFrame) -> pl.DataFrame:
    method, server = pl.col("method"), pl.col("destination").cast(pl.String)
    client = pl.coalesce(pl.when(~pl.col("on_link")).then(_SOURCE.cast(pl.String)), "workstation")
    way = method.replace_strict(BY_METHOD, default=NETWORK, return_dtype=pl.String)
    # A controller that checks a password for some other machine has not been logged on to.
    vouches = method.is_in([logon.KERBEROS, "ldap"]) | ((method == "ntlm") & _SOURCE.is_null())
    asked = short_name(pl.coalesce(map(pl.col("service").str.extract, (OF_A_MACHINE, r"^([^/]+)\$$"))))
    refused = ~pl.col("success") & way.is_in(CONTROL)
    wanted = pl.col("success") | (way == OFFERED) | refused
    rows = rows.with_columns(on_link=within(rows["source"], ON_LINK))
    return rows.filter(wanted, _USER.ne_missing("anonymous logon")).with_columns(
        source=client,
        target=pl.when(vouches).then(client).when(way == TICKET).then(asked).otherwise(server),
        user=pl.when(~refused.fill_null(False)).then(_USER),
        way=pl.when(refused).then(pl.lit(REFUSED)).when(vouches).then(pl.lit(PRESENT)).otherwise(way),
    )


def _connections(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.filter(pl.col("port").is_in(list(BY_PORT)), pl.col("proto") == "tcp", ~FAILED)
    way, size = pl.col("port").replace_strict(BY_PORT, return_dtype=pl.String), VOLUMES["sent"] + VOLUMES["received"]
    least = pl.when(way.is_in([SSH, RDP, VNC])).then(BULKY_BYTES).otherwise(LEAST_EXCHANGE)
    return rows.filter(size >= least).with_columns(
        source=pl.when(way != KERBEROS).then(_SOURCE),
        target="destination",
        user=pl.lit(None, pl.String),
        way=pl.when(size >= LARGE_TRANSFER, way != RDP).then(pl.lit(BULK)).otherwise(way),
    )


def _admin_shares(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.filter(pl.col("share").str.contains(FOR_ADMINS)).with_columns(
        target="destination", way=pl.lit(ADMIN_SHARE)
    )


def _calls(rows: pl.DataFrame) -> pl.DataFrame:
    """A cloud's audit log may hold no sign-ins, but says from where each account acted."""
    acts = rows.filter(_SOURCE.is_not_null(), ~pl.col("robot").fill_null(False), pl.col("denied").ne_missing(True))
    return acts.with_columns(target=pl.col("destination").cast(pl.String).fill_null(CLOUD), way=pl.lit(CLOUD))


def _routes(ends: Ends, network: Network, onsets: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    rows = network.accounts.resolved(ends(events).drop_nulls("target")).cast({"source": pl.String, "target": pl.String})
    inside = network.inside.among(rows["source"], rows["target"]).drop_nulls().implode()
    outside, away = (each.str.contains(ADDRESS_LIKE) & ~each.is_in(inside) for each in (_SOURCE, _TARGET))
    rows = rows.filter(~away | (_WAY == CLOUD))
    source, target = (pl.lit(network.machines.at(rows[end], rows["ts"])["machine"]) for end in ("source", "target"))
    rows = rows.select(
        "row", "ts", "uid", "way", source=source, outside=outside.fill_null(False),
        target=pl.when(_WAY == CLOUD).then(_TARGET).otherwise(target),
        user=PERSON,
    )  # fmt: skip
    here = (_WAY == PRESENT) | ((_SOURCE == _TARGET) & (_WAY != REFUSED))
    rows = rows.with_columns(
        source=pl.when(~here.fill_null(False)).then(_SOURCE), way=pl.when(here).then(pl.lit(PRESENT)).otherwise(_WAY)
    )
    rows = rows.sort("ts").join_asof(
        onsets, left_on="ts", right_on="until", by="target", strategy="forward", tolerance=A_SITTING,
        check_sortedness=False,
    )  # fmt: skip
    in_session = _WAY.is_in(CONTROL) & (_USER == pl.col("actor"))
    return rows.with_columns(pl.when(in_session | (pl.col("until") - pl.col("ts") <= AT_ONCE)).then("onset"))


class Routes:
    """The records just before a finding began on the target are counted apart, under its `onset`."""

    def __init__(self, scene: Scene, signs: Signs, kept: Kept) -> None:
        self._scene, network = scene, scene.site.network
        firsts = {(each.source, each.finding.rank): each for each in reversed(signs.all) if each.is_onset}
        begun = [
            (each.source.name, each.first, each.user.name if each.user and each.on_machine else None)
            for each in firsts.values()
            if each.source
        ]
        onsets = pl.DataFrame(begun, {"target": pl.String, "onset": pl.Int64, "actor": pl.String}, orient="row")
        onsets = onsets.with_columns(until=pl.col("onset") + SLACK // 4).sort("until", "actor")
        shapes = {LOGON: _logons, FLOW: _connections, SHARE_FILE: _admin_shares, ACTION: _calls}
        self._readings = [Reading(events, partial(_routes, ends, network, onsets)) for events, ends in shapes.items()]
        counted = tally(kept, self._readings, _KEY)
        self.table = merged(counted, ["reading", *ROUTE]).sort("first", "reading", *ROUTE)
        self._near = counted.drop_nulls("onset").rows_by_key(["reading", *ROUTE], named=True, include_key=True)
        self._cache: dict[tuple[str, str], list[Row]] = {}

    def where(self, column: str, name: str) -> list[Row]:
        """The routes from a `source`, to a `target` or of a `user`, in the order of their first use."""
        if (column, name) not in self._cache:
            self._cache[column, name] = self.table.filter(pl.col(column) == name).rows(named=True)
        return self._cache[column, name]

    def moves(self, column: str, name: str) -> list[Row]:
        """Those that lead from one machine to another. A connection counts for nothing if its logons all failed."""
        rows = [each for each in self.where(column, name) if each["source"] and each["way"] != CLOUD]
        refused = {(each["source"], each["target"]) for each in rows if each["way"] == REFUSED}
        return [
            each
            for each in rows
            if each["way"] != REFUSED
            and (each["user"] or each["way"] not in (SSH, RDP) or (each["source"], each["target"]) not in refused)
        ]

    def is_machine(self, party: Party | None) -> bool:
        """A cloud's service has a name as a machine does, but nobody can isolate it."""
        return bool(
            party and party.type == "host" and {each["way"] for each in self.where("target", party.name)} != {CLOUD}
        )

    def before_onsets(self, route: Row) -> list[Row]:
        return self._near.get(tuple(route[name] for name in ("reading", *ROUTE)), [])

    def records(self, use: Row) -> Selection:
        return Selection.of(self._readings, use, *ROUTE, *["onset"] * ("onset" in use))

    @cached_property
    def controllers(self) -> set[str]:
        """The domain's."""
        logged = self._machines(self._scene.site.network.controllers["address"])
        return {*logged, *self.table.filter(way=KERBEROS)["target"]}

    @cached_property
    def past(self) -> set[tuple[str | None, str | None, str | None, bool]]:
        """The source, target and user of what the baseline knows, as far as it does, and whether that gave control."""
        known = set[tuple[str | None, str | None, str | None, bool]]()
        if not (baseline := self._scene.baseline):
            return known
        if (pairs := baseline.past(CONVERSATIONS)) is not None:
            pairs = pairs.filter(pl.col("port").is_in(list(BY_PORT)))
            ends = self._machines(pairs["source"]), self._machines(pairs["destination"]), pairs["port"]
            known |= {(one, other, None, BY_PORT[port] in CONTROL) for one, other, port in zip(*ends, strict=True)}
        for view, column in ((ATTEMPTS, "source"), (VISITS, "machine")):
            if (uses := baseline.past(view)) is not None:
                for machine, user in zip(self._machines(uses[column]), uses["user"], strict=True):
                    known.add((machine, None, user, False) if view == ATTEMPTS else (None, machine, user, False))
        return known

    def _machines(self, spellings: pl.Series) -> pl.Series:
        began = pl.repeat(self._scene.began, len(spellings), eager=True)
        return self._scene.site.network.machines.at(spellings, began)["machine"]


def routine(route: Row) -> int:
    """In how many hours of the day it was used, or on how many days, if that is more."""
    days = min((route["last"] - route["first"]) // (DAY * MICROSECONDS) * 2 + 1, route["count"])
    return int(max(route["hours"].bit_count(), days))
