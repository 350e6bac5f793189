"""The settings file: what Outwood cannot learn from the logs."""

import ipaddress
import os
import re
import tomllib
from contextlib import suppress
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeVar
from zoneinfo import ZoneInfo

import msgspec

from outwood.common.decoding import as_text
from outwood.errors import InputError
from outwood.site_settings import SiteSettings, read_site

DateOrder = Literal["day-first", "month-first"]
Activity = Literal["logon", "logoff", "connect", "disconnect", "ignore"]
SiteKind = Literal["jobs", "leaks", "storage", "hacking", "ordinary"]
Words = str | tuple[str, ...]
T = TypeVar("T")
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


class Rule(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True, omit_defaults=True):
    """Behaviour that is expected. It must fit every part that is given."""

    why: str
    kind: Words
    source: Words = ()
    destination: Words = ()
    """Addresses, networks or domains."""
    user: Words = ()
    port: int | tuple[int, ...] = ()
    where: dict[str, Words] = {}
    """Further columns of the behaviour, such as the recipient of a mail rule, with the values that they may have."""
    max_records_a_day: float | None = None
    max_bytes_a_day: float | None = None
    expires: date | None = None

    @property
    def in_force(self) -> bool:
        return self.expires is None or date.today() <= self.expires

    def __post_init__(self) -> None:
        if not (self.source or self.destination or self.user or self.where):
            raise InputError("an allow rule needs a source, a destination or a user")
        for host in (*several(self.source), *several(self.destination)):
            if not is_host(host):
                raise InputError(f"an allow rule holds {host!r}, not an address, a network or a name")


def several(given: T | tuple[T, ...]) -> tuple[T, ...]:
    return given if isinstance(given, tuple) else (given,)


def is_host(text: str) -> bool:
    """Logs give machines and services all sorts of name, so only a mistyped address or a URL is none."""
    return is_network(text) or re.fullmatch(r"[\d.\s-]*|.*[/:,].*|\*", text, re.DOTALL) is None


def is_network(text: str) -> bool:
    try:
        ipaddress.ip_network(text, strict=False)
    except ValueError:
        return False
    return True


class MappedField(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True, omit_defaults=True):
    column: str | None = None
    value: str | int | float | bool | None = None
    """The same for every row."""
    values: dict[str, str | int | bool] = {}
    """A word in the column, and what it means."""
    unit: str | None = None


class MappedEvents(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True, omit_defaults=True):
    kind: str
    fields: dict[str, str | MappedField]
    when: dict[str, str | int | bool | tuple[str | int, ...]] = {}


class MappedSource(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True, omit_defaults=True):
    """A log of the user's own, and how its columns become events."""

    name: str
    telltales: tuple[str, ...] = ()
    events: tuple[MappedEvents, ...] = ()
    pattern: Words = ()
    """For text that is no table: the forms of its lines, whose named groups are the columns."""
    access_log: bool = False
    """The groups have the names that Outwood gives to the parts of a request, so no events need be mapped."""
    local_times: bool = False
    cannot_show: str = ""


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True, dict=True):
    local_networks: tuple[str, ...] = ()
    """Networks in CIDR form. When given, they alone decide which addresses are inside."""

    columns: dict[str, str] = {}
    """Outwood's name for a column, and what these files call it."""

    date_order: DateOrder | None = None

    timezone: str = "UTC"
    working_hours: str = "07:00-19:00"
    working_days: tuple[str, ...] = WEEKDAYS[:5]
    mail_domains: tuple[str, ...] = ()
    activities: dict[str, Activity] = {}
    """A word in these files' activity column, and what it means."""
    sites: dict[SiteKind, tuple[str, ...]] = {}
    """Domains to add to each kind of site."""

    zones: Any = {}
    assets: Any = {}
    accounts: Any = {}
    """These three may have many shapes, which `site` brings to one."""

    allow: tuple[Rule, ...] = ()
    verdicts: str | None = None
    """The file of verdicts to learn from and add to."""
    sources: tuple[MappedSource, ...] = ()
    written_by: dict[str, str] = {}
    """A pattern of files that do not say which machine wrote them, and its address or name."""

    notify: Words = ()
    """Apprise URLs that a watch sends its alerts to. They hold secrets."""

    plugins: tuple[str, ...] = ()
    """Python files and installed packages that add detections or sources."""

    @cached_property
    def site(self) -> SiteSettings:
        return read_site(self.zones, self.assets, self.accounts)

    @property
    def working_minutes(self) -> tuple[int, int]:
        """When work starts and ends, in minutes after midnight. A night shift ends before it starts."""
        match = re.fullmatch(r"(\d\d?)(?::([0-5]\d))?-(\d\d?)(?::([0-5]\d))?", self.working_hours.replace(" ", ""))
        if not match or int(match[1]) > 23 or int(match[3]) > 24:
            raise InputError(f"working_hours is {self.working_hours!r}, not a span such as '08:00-18:00'")
        return int(match[1]) * 60 + int(match[2] or 0), int(match[3]) * 60 + int(match[4] or 0)

    @property
    def working_weekdays(self) -> list[int]:
        """Monday is 1."""
        if unknown := [day for day in self.working_days if day[:3].lower() not in WEEKDAYS]:
            raise InputError(f"working_days holds {unknown[0]!r}, not a day such as 'mon'")
        return [WEEKDAYS.index(day[:3].lower()) + 1 for day in self.working_days]

    def __post_init__(self) -> None:
        _ = self.working_minutes, self.working_weekdays, self.site
        try:
            ZoneInfo(self.timezone)
        except (ValueError, KeyError, OSError):
            raise InputError(f"timezone is {self.timezone!r}, not a zone such as 'Europe/Paris'") from None
        for network in self.local_networks:
            if not is_network(network):
                raise InputError(f"local_networks holds {network!r}, not a network such as 10.0.0.0/8")


Config = Settings | dict[str, Any] | str | os.PathLike[str] | None


def own_folder(purpose: Literal["config", "state"]) -> Path:
    """Where this account keeps Outwood's settings, or what it remembers between runs."""
    usual = {"config": ".config", "state": ".local/state"}[purpose]
    return Path(os.environ.get(f"XDG_{purpose.upper()}_HOME") or Path.home() / usual, "outwood")


def own_settings() -> Path:
    return own_folder("config") / "settings.toml"


def own_verdicts() -> Path:
    return own_folder("config") / "verdicts.jsonl"


def command_settings(file: Path | None) -> Settings:
    """The commands use this account's own settings and verdicts, unless others are named."""
    # An account with no home, or one that it may not enter, has no settings there.
    with suppress(RuntimeError, PermissionError):
        file = file or (own_settings() if own_settings().exists() else None)
    settings = load_settings(file)
    with suppress(RuntimeError):
        if not settings.verdicts:
            return msgspec.structs.replace(settings, verdicts=str(own_verdicts()))
    return settings


def load_settings(config: Config) -> Settings:
    if config is None or isinstance(config, Settings):
        return config or Settings()
    try:
        table = dict(config) if isinstance(config, dict) else tomllib.loads(as_text(Path(config).read_bytes()))
        if isinstance(table.get("columns"), dict):
            table["columns"] = _dotted(table["columns"])
        settings = msgspec.convert(table, Settings)
        folder = Path() if isinstance(config, dict) else Path(config).parent
        plugins = tuple(_placed(each, folder) if each.endswith(".py") else each for each in settings.plugins)
        verdicts = settings.verdicts and _placed(settings.verdicts, folder)
        return msgspec.structs.replace(settings, plugins=plugins, verdicts=verdicts)
    except OSError as error:
        raise InputError(f"Cannot read the settings file {config}: {error.strerror}.") from None
    except ValueError as error:
        known = f" The settings are {', '.join(Settings.__struct_fields__)}." * ("unknown field" in str(error))
        if re.search("Unescaped|hex value", str(error)):
            known = " Put text that holds a backslash in single quotes."
        raise InputError(f"The settings in {config} are not valid: {error}.{known}") from None


def _placed(file: str, folder: Path) -> str:
    """A file is found from the settings that name it, wherever the command is run."""
    return str((folder / os.path.expanduser(file)).absolute())  # noqa: PTH111


def _dotted(table: dict[str, Any]) -> dict[str, Any]:
    """TOML reads an unquoted `id.orig_h` as a table within a table."""
    flat = {}
    for key, value in table.items():
        inner = {f"{key}.{k}": v for k, v in value.items()} if isinstance(value, dict) else {key: value}
        flat.update(inner)
    return flat
