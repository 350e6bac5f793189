"""Outwood's own kinds of event."""

import pkgutil
from functools import cache
from importlib import import_module

import outwood.logs.events
from outwood.logs.events.kind import Events


@cache
def declared_events() -> dict[str, Events]:
    modules = (
        import_module(f"outwood.logs.events.{each.name}") for each in pkgutil.iter_modules(outwood.logs.events.__path__)
    )
    return {each.name: each for module in modules for each in vars(module).values() if isinstance(each, Events)}
