"""The attacker's tools: programs that findings name, by their hashes, and the other machines that ran them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from outwood.analysis.behaviours.site import Network
from outwood.analysis.behaviours.table import Kept
from outwood.analysis.detections.evidence import FAIR, GRAVE, MOSTLY, STRONG
from outwood.analysis.scope.case import Case, Party, Tie, Weight, account, graded, host
from outwood.analysis.scope.names import PERSON
from outwood.analysis.scope.selection import Reading, Row, Selection, tally
from outwood.analysis.scope.signs import Signs
from outwood.analysis.views.processes.trees import commands_in
from outwood.logs.entities import programs
from outwood.logs.events import process
from outwood.logs.events.match import LISTED, MATCH
from outwood.logs.events.process import PROCESS

_RUNS = {"machine": pl.String, "hash": pl.String, "name": pl.String, "user": pl.String, "placed": pl.Boolean}
_HASHES, _PROGRAM = pl.col("hashes").str.to_lowercase(), pl.col("program")
_NAME = programs.name_of(_PROGRAM)


def _runs(network: Network, rows: pl.DataFrame) -> pl.DataFrame:
    rows = network.accounts.resolved(rows.filter(pl.col("act") == process.START))
    return rows.with_columns(
        machine=network.machines.at(rows["machine"], rows["ts"])["machine"],
        name=_NAME,
        user=PERSON,
        placed=programs.place_of(_PROGRAM).is_in([programs.SYSTEM, programs.INSTALLED]).fill_null(False),
    )


def _runs_by_name(network: Network, names: list[str], events: pl.DataFrame) -> pl.DataFrame:
    """The system's own programs, and copies of them, are no indicators, whatever they were used for."""
    built_as = pl.col("original_name").str.to_lowercase()
    in_system = programs.place_of(_PROGRAM) == programs.SYSTEM
    is_systems = programs.stem_of(_NAME).is_in(programs.SYSTEM_NAMES) | (built_as == _NAME)
    ordinary = programs.role_of(pl.coalesce(built_as, _NAME)).is_not_null() & (in_system | built_as.is_not_null())
    ordinary |= (programs.role_of(_NAME) == programs.REMOTE) | (in_system & is_systems)
    # An import hash is as long as an MD5, but is not the file's.
    digests = (_HASHES.str.extract(rf"(?:^|(?:md5|sha1|sha256)=)([0-9a-f]{{{digits}}})\b") for digits in (64, 40, 32))
    rows = events.filter(_NAME.is_in(names)).filter(~ordinary.fill_null(False))
    return _runs(network, rows).with_columns(hash=pl.coalesce(digests)).drop_nulls("hash")


def _runs_by_hash(network: Network, hashes: list[str], events: pl.DataFrame) -> pl.DataFrame:
    rows = _runs(network, events.filter(_HASHES.str.contains_any(hashes)))
    return rows.with_columns(hash=_HASHES.str.extract_many(hashes).list.unique()).explode("hash")


def _transfers(network: Network, hashes: list[str], events: pl.DataFrame) -> pl.DataFrame:
    """What a sensor saw of a hash that was given as a lead: a file, or a TLS client."""
    rows = events.filter(pl.col("indicator").is_in(hashes), pl.col("port").is_not_null(), origin=LISTED)
    source, inside = pl.col("source"), network.inside.among(rows["source"], rows["destination"]).implode()
    rows = rows.with_columns(machine=pl.when(source.is_in(inside)).then(source).otherwise("destination"))
    machine = network.machines.at(rows["machine"], rows["ts"])["machine"]
    return rows.with_columns(machine=machine, hash="indicator", name=None, user=None, placed=False)


@dataclass
class Programs:
    case: Case
    network: Network
    signs: Signs
    kept: Kept
    _named: dict[str, list[Row]] = field(default_factory=dict)
    _hashed: dict[str, list[Row]] = field(default_factory=dict)

    def is_seen(self, digest: str) -> bool:
        self._read([digest])
        return bool(self._hashed[digest])

    def tools(self) -> Iterator[Tie]:
        """The rare programs that serious findings on the machines in the scope are about."""
        mentions = [each for name, _ in self.case.of_type("host") for each in self._mentions(host(name))]
        if unread := sorted({name for _, name, _ in mentions} - set(self._named)):
            found = tally(self.kept, [Reading(PROCESS, partial(_runs_by_name, self.network, unread))], _RUNS)
            self._named |= {each: found.filter(name=each).rows(named=True) for each in unread}
        own = [
            (row, is_chief)
            for machine, name, is_chief in mentions
            for row in self._named[name]
            if row["machine"] == machine.name and self.case.holds(machine, row["first"])
        ]
        self._read([row["hash"] for row, _ in own])
        for row, is_chief in own:
            if (is_chief or not row["placed"]) and Party("hash", row["hash"]) not in self.case.since:
                runs = self._hashed[row["hash"]]
                others = {each["machine"] for each in runs if not self.signs.is_troubled(host(each["machine"]))}
                # Software that is installed somewhere else too is most likely the site's own.
                common = graded(len(others - {row["machine"]}), *((0, 2) if row["placed"] else (2, 10)))
                weight = Weight(GRAVE * (1 - MOSTLY * common), "a finding there is about this rare program")
                yield self._tie(next(each for each in runs if all(each[k] == row[k] for k in _RUNS)), weight)

    def runs(self) -> Iterator[Tie]:
        """Every machine that ran or fetched one of the attacker's files."""
        hashes = [name for name, _ in self.case.of_type("hash")]
        self._read(hashes)
        for row in (row for each in hashes for row in self._hashed[each]):
            sure = not row["placed"] or Party("hash", row["hash"]) in self.case.leads
            sure |= host(row["machine"]) in self.case.since or bool(self.signs.by(host(row["machine"])))
            yield self._tie(row, Weight(STRONG if sure else FAIR, ""))

    def _mentions(self, machine: Party) -> Iterator[tuple[Party, str, bool]]:
        """Each word that may be a program's name, and whether a finding is about it or has it set to run later."""
        for sign in self.signs.by(machine):
            if sign.on_machine and sign.is_serious and self.case.holds(machine, sign.last):
                lines = [each.lower() for each in commands_in(sign.finding)]
                arguments = " ".join(re.sub(r'^(?:"[^"]*"|\S+)', "", each) for each in lines)
                title = re.sub(r", a child of \S+", "", sign.finding.title.lower())
                chief = {*_words(title), *re.findall(r"[\\/]([\w.-]+\.exe)\b", arguments)}
                yield from ((machine, each, each in chief) for each in sorted({*chief, *_words(" ".join(lines))}))

    def _tie(self, row: Row, weight: Weight) -> Tie:
        machine, digest, user = host(row["machine"]), Party("hash", row["hash"]), row["user"]
        text = "{source} ran {detail}" + " as {user}" * bool(user) + ", whose hash is {target}."
        text = text if row["name"] else "The hash {target} was seen in the traffic of {source}."
        return Tie(
            "file", machine, digest, row["first"], text,
            (weight,), Selection.of(self._readings([row["hash"]]), row, *_RUNS), user, row["name"] or "",
            brings=(machine, digest, *([account(user)] if user else [])),
        )  # fmt: skip

    def _readings(self, hashes: list[str]) -> list[Reading]:
        shapes = {PROCESS: _runs_by_hash, MATCH: _transfers}
        return [Reading(events, partial(shape, self.network, hashes)) for events, shape in shapes.items()]

    def _read(self, hashes: list[str]) -> None:
        if unread := sorted(set(hashes) - set(self._hashed)):
            runs = tally(self.kept, self._readings(unread), _RUNS)
            self._hashed |= {each: runs.filter(hash=each).rows(named=True) for each in unread}


def _words(text: str) -> list[str]:
    return [each.rstrip(".") for each in re.findall(r"[\w.-]+", text)]
