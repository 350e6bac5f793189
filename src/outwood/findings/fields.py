"""The types of a finding's fields, and the way back from its JSON."""

from functools import cache
from typing import Any

from msgspec import inspect

from outwood.findings.record import Event, Finding


class _Described(Finding, frozen=True, kw_only=True):
    """msgspec cannot describe a choice between two lists."""

    evidence: list[str | Event]  # type: ignore[assignment]


@cache
def field_types() -> dict[str, inspect.Type]:
    described = inspect.type_info(_Described)
    assert isinstance(described, inspect.StructType)
    return {field.name: field.type for field in described.fields}


def finding_from(plain: dict[str, Any]) -> Finding:
    """Nothing is checked, since nothing was when it was made, and a plug-in may word its findings as it likes."""
    return Finding(**{name: _rebuilt(plain[name], kind) for name, kind in field_types().items()})


def _rebuilt(value: Any, kind: inspect.Type) -> Any:
    for each in getattr(kind, "types", [kind]):
        if isinstance(each, inspect.ListType) and isinstance(value, list):
            return [_rebuilt(item, each.item_type) for item in value]
        if isinstance(each, inspect.StructType) and isinstance(value, dict):
            return each.cls(**{field.name: _rebuilt(value[field.name], field.type) for field in each.fields})
        if isinstance(each, inspect.EnumType):
            return each.cls(value)
    return value
