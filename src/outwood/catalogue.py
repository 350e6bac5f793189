"""All that is declared: Outwood's own sources and detections, and those that the user adds."""

import pkgutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from types import ModuleType

from outwood.detections.detection import Detection
from outwood.errors import InputError
from outwood.events.kind import Events
from outwood.settings import Settings, several
from outwood.sources.source import Source
from outwood.views.view import BaseView, Digest


@dataclass(frozen=True)
class Catalogue:
    sources: tuple[Source, ...]
    detections: tuple[Detection, ...]
    """A behaviour that fits several equally takes the first."""

    @cached_property
    def views(self) -> tuple[BaseView, ...]:
        return tuple(dict.fromkeys(each.view for each in self.detections))

    @cached_property
    def digests(self) -> tuple[Digest, ...]:
        return tuple(dict.fromkeys(digest for view in self.views for digest in view.digests))

    @cached_property
    def events(self) -> tuple[Events, ...]:
        """Those that some view reads."""
        return tuple(dict.fromkeys(digest.events for digest in self.digests))

    def detection_of(self, kind: str) -> Detection:
        return next(each for each in self.detections if kind in each.kinds)


def load_catalogue(settings: Settings) -> Catalogue:
    declared = list(dict.fromkeys(_own()))
    catalogue = Catalogue(
        tuple(each for each in declared if isinstance(each, Source)),
        tuple(
            sorted((each for each in declared if isinstance(each, Detection)), key=lambda each: (each.order, each.name))
        ),
    )
    known = sorted({kind for each in catalogue.detections for kind in each.kinds})
    if unknown := [kind for rule in settings.allow for kind in several(rule.kind) if kind not in known]:
        raise InputError(f"An allow rule has the kind {unknown[0]!r}; expected one of {', '.join(known)}.")
    return catalogue


@cache
def _own() -> list[Source | Detection]:
    packages = (import_module(f"outwood.{name}") for name in ("sources", "detections"))
    names = (f"{each.__name__}.{module.name}" for each in packages for module in pkgutil.iter_modules(each.__path__))
    return list(declared_in(map(import_module, names)))


def declared_in(modules: Iterable[ModuleType]) -> Iterator[Source | Detection]:
    return (value for module in modules for value in vars(module).values() if isinstance(value, Source | Detection))
