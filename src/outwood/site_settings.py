"""The settings `[zones]`, `[assets]` and `[accounts]`, from the shapes in which people write them."""

import ipaddress
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from outwood.errors import InputError

IMPORTANCES = LOW, NORMAL, HIGH, CRITICAL = "low", "normal", "high", "critical"
_IMPORTANCE = {each: each for each in IMPORTANCES} | {"medium": NORMAL, "important": HIGH, "crown_jewels": CRITICAL}
_ADMINISTRATORS = r"admin(istrator)?s?(_accounts?)?|privileged"
_SERVICES = r"services?(_accounts?)?"
_MEMBERS = r"(network|subnet|cidr|range|host|machine|member)s?|address(es)?|ip"
_PURPOSE = r"purpose|role|description|what|for|label"
_LEVEL = r"importance|criticality|priority|impact|value"
# Strangers can reach the machines of a zone that is called so, or bring their own.
_EXPOSED = r"(?i)(?<![a-z])(dmz|guests?|visitors?|perimeter|public|untrusted|byod)(?![a-z])"


@dataclass(frozen=True)
class Zone:
    name: str
    members: tuple[str, ...]
    """Networks, addresses, and machines' names, which may hold `*`."""
    exposed: bool


@dataclass(frozen=True)
class Asset:
    members: tuple[str, ...]
    purpose: str
    importance: str


@dataclass(frozen=True)
class SiteSettings:
    zones: tuple[Zone, ...] = ()
    assets: tuple[Asset, ...] = ()
    administrators: tuple[str, ...] = ()
    services: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return any(vars(self).values())


def read_site(zones: Any, assets: Any, accounts: Any) -> SiteSettings:
    return SiteSettings(tuple(_zones(zones)), tuple(_assets(assets)), *_accounts(accounts))


def _zones(given: Any) -> Iterator[Zone]:
    by_name: dict[str, Zone] = {}
    for name, value in _entries(given, "zones", 'DMZ = "10.0.3.0/24"', f"{_MEMBERS}|exposed"):
        if isinstance(value, str) and _networks(name) and not _networks(value):
            name, value = value, name
        where = f"the zone {name!r}"
        fields = _fields(value, where, networks=_MEMBERS, exposed="exposed", description="description")
        members = _machines(fields.get("networks") if isinstance(value, dict) else value, where)
        exposed = fields.get("exposed", bool(re.search(_EXPOSED, name)))
        if not name.strip() or not isinstance(exposed, bool):
            raise InputError(f"{where} needs a name, and exposed can only be true or false")
        before = by_name.get(name, Zone(name, (), False))
        by_name[name] = Zone(name, before.members + members, before.exposed or exposed)
    owners: dict[str, str] = {}
    for zone in by_name.values():
        for member in zone.members:
            if (other := owners.setdefault(member, zone.name)) != zone.name:
                raise InputError(f"{member!r} is in both the zones {other!r} and {zone.name!r}")
        yield zone


def _assets(given: Any) -> Iterator[Asset]:
    example, known = 'db1 = "patient database"', f"{_MEMBERS}|{_PURPOSE}|{_LEVEL}|critical|important"
    for name, value in _entries(given, "assets", example, known):
        where, level = f"the asset {name!r}", _IMPORTANCE.get(_word(name))
        if level and isinstance(value, dict):
            for machine, purpose in _entries(value, f"assets.{name}", example, known):
                yield Asset(_machines(machine, where), _text(purpose, where), level)
        elif level or isinstance(value, list | tuple):
            yield Asset(_machines(value, where), "" if level else name, level or HIGH)
        elif isinstance(value, dict):
            yield _asset(name, value, where)
        elif isinstance(value, str) and (level := _IMPORTANCE.get(_word(value))):
            yield Asset(_machines(name, where), "", level)
        elif isinstance(value, str) and not _networks(name) and (_networks(value) or " " in name):
            yield Asset(_machines(value, where), name, HIGH)
        else:
            yield Asset(_machines(name, where), "" if value is True else _text(value, where), HIGH)


def _asset(name: str, table: dict[str, Any], where: str) -> Asset:
    fields = _fields(table, where, hosts=_MEMBERS, purpose=_PURPOSE, importance=_LEVEL, critical="critical|important")
    flagged = {None: HIGH, True: CRITICAL if "critical" in table else HIGH, False: NORMAL}
    flag = fields.get("critical")
    given = fields.get("importance", flagged[flag] if isinstance(flag, bool | None) else flag)
    if not (importance := _IMPORTANCE.get(_word(given))):
        raise InputError(f"{where} has the importance {given!r}; expected one of {', '.join(IMPORTANCES)}")
    purpose = _text(fields.get("purpose", name * ("hosts" in fields)), where)
    return Asset(_machines(fields.get("hosts", name), where), purpose, importance)


def _accounts(given: Any) -> tuple[tuple[str, ...], tuple[str, ...]]:
    expected = 'expected administrators = ["alice"] or services = ["svc_*"]'
    if not isinstance(given, dict):
        raise InputError(f"accounts is no table; under [accounts], {expected}")
    lists: dict[str, list[str]] = {_ADMINISTRATORS: [], _SERVICES: []}
    for key, value in _flat(given, known=""):
        pairs = ((key, value), (value, key))
        meant = [(sort, names) for word, names in pairs for sort in lists if re.fullmatch(sort, _word(word))]
        if not meant:
            raise InputError(f"accounts holds {key!r}; {expected}")
        lists[meant[0][0]] += _words(meant[0][1], f"accounts.{key}", "an account's name")
    return tuple(lists[_ADMINISTRATORS]), tuple(lists[_SERVICES])


def _entries(given: Any, setting: str, example: str, known: str) -> Iterator[tuple[str, Any]]:
    """Each name with its value, from a table, a list of tables, or for assets a list of names."""
    if isinstance(given, dict):
        yield from _flat(given, known)
        return
    for each in given if isinstance(given, list | tuple) else [given]:
        if isinstance(each, str) and setting == "assets":
            yield each, True
        elif isinstance(each, dict) and isinstance(each.get("name", ""), str):
            yield each.get("name", ""), {key: value for key, value in each.items() if key != "name"}
        else:
            raise InputError(f"{setting} holds {each!r}; under [{setting}], expected lines such as {example}")


def _flat(table: dict[str, Any], known: str) -> Iterator[tuple[str, Any]]:
    """TOML reads an unquoted `db1.corp.example` or `10.0.0.5` as tables within tables."""
    for key, value in table.items():
        is_path = isinstance(value, dict) and value and _word(key) not in _IMPORTANCE
        # A misspelt field must not pass for the rest of a name.
        if is_path and not any(_is_field(each, known) for each in value):
            yield from ((f"{key}.{rest}", inner) for rest, inner in _flat(value, known))
        else:
            yield str(key), value


def _is_field(key: str, known: str) -> bool:
    is_near = get_close_matches(_word(key), ("purpose", "importance", "networks", "exposed", "description"), cutoff=0.8)
    return bool(known and (re.fullmatch(known, _word(key)) or is_near))


def _fields(table: Any, where: str, **spellings: str) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in table.items() if isinstance(table, dict) else ():
        name = next((name for name, pattern in spellings.items() if re.fullmatch(pattern, _word(key))), None)
        if name is None:
            raise InputError(f"{where} holds {key!r}; expected {', '.join(spellings)}")
        if name in fields:
            value = [*_words(fields[name], where, "text"), *_words(value, where, "text")]
        fields[name] = value
    return fields


def _machines(given: Any, where: str) -> tuple[str, ...]:
    expected, members = "a network such as 10.0.3.0/24, an address or a machine's name", []
    for each in _words(given, where, expected):
        is_name = re.fullmatch(r"[\w.*$@\\-]+", each) and re.search(r"[^\W\d]", each)
        if not (networks := _networks(each)) and (not is_name or re.match(r"\d+\.\d+\.", each)):
            raise InputError(f"{where} holds {each!r}, not {expected}")
        members += networks or [each.lower()]
    return tuple(members)


def _networks(text: str) -> list[str]:
    """From an address, a network, a range such as 10.0.0.5-10.0.0.9, or 10.0.3.*. Other text gives none."""
    if starred := re.fullmatch(r"((?:\d+\.){1,3})\*(?:\.\*)*", text):
        octets = starred[1].count(".")
        text = f"{starred[1]}{'.'.join('0' * (4 - octets))}/{8 * octets}"
    with suppress(ValueError, TypeError):
        first, dash, last = map(str.strip, text.partition("-"))
        last = f"{first.rpartition('.')[0]}.{last}" if last.isdigit() else last
        if dash:
            return list(map(str, ipaddress.summarize_address_range(*map(ipaddress.ip_address, (first, last)))))
        return [str(ipaddress.ip_network(first, strict=False))]
    return []


def _words(given: Any, where: str, expected: str) -> list[str]:
    words: list[str] = []
    for each in given if isinstance(given, list | tuple) else [given]:
        if not isinstance(each, str) or not each.strip():
            raise InputError(f"{where} holds {'nothing' if each in (None, '') else repr(each)}, not {expected}")
        if not each.isprintable():
            raise InputError(f"{where} holds {each!r}; put a name with a backslash in single quotes")
        words += filter(None, map(str.strip, each.split(",")))
    return words


def _text(given: Any, where: str) -> str:
    if not isinstance(given, str):
        raise InputError(f'{where} holds {given!r}, not what it is for, such as "patient database"')
    return " ".join(given.split())


def _word(given: Any) -> str:
    return re.sub(r"[ -]", "_", str(given).strip().lower())
