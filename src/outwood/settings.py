"""The settings file: what Outwood cannot learn from the logs."""

import ipaddress
import os
import tomllib
from pathlib import Path
from typing import Any, Literal

import msgspec

from outwood.errors import InputError

DateOrder = Literal["day-first", "month-first"]


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    local_networks: tuple[str, ...] = ()
    """Networks in CIDR form. When given, they alone decide which addresses are inside."""

    columns: dict[str, str] = {}
    """Zeek's name for a column, and what these files call it."""

    date_order: DateOrder | None = None

    def __post_init__(self) -> None:
        for network in self.local_networks:
            try:
                ipaddress.ip_network(network, strict=False)
            except ValueError:
                raise InputError(f"local_networks holds {network!r}, not a network such as 10.0.0.0/8") from None


def load_settings(config: Settings | dict[str, Any] | str | os.PathLike[str] | None) -> Settings:
    if config is None or isinstance(config, Settings):
        return config or Settings()
    try:
        table = dict(config) if isinstance(config, dict) else tomllib.loads(Path(config).read_text("utf-8-sig"))
        if isinstance(table.get("columns"), dict):
            table["columns"] = _dotted(table["columns"])
        return msgspec.convert(table, Settings)
    except OSError as error:
        raise InputError(f"Cannot read the settings file {config}: {error.strerror}.") from None
    except ValueError as error:
        known = f" The settings are {', '.join(Settings.__struct_fields__)}." * ("unknown field" in str(error))
        raise InputError(f"The settings in {config} are not valid: {error}.{known}") from None


def _dotted(table: dict[str, Any]) -> dict[str, Any]:
    """TOML reads an unquoted `id.orig_h` as a table within a table."""
    flat = {}
    for key, value in table.items():
        inner = {f"{key}.{k}": v for k, v in value.items()} if isinstance(value, dict) else {key: value}
        flat.update(inner)
    return flat
