"""Which records a page is about. Its address holds all of that, so Back and bookmarks work."""

from dataclasses import dataclass, replace
from typing import Any, Self

from werkzeug.datastructures import MultiDict

from outwood.errors import InputError


@dataclass(frozen=True)
class Selection:
    what: str = ""
    """As `outwood show` takes it."""
    text: str = ""
    """To be found in any field."""
    finding: str = ""
    """The id of a finding, or of a link in the scope."""
    log: str = ""
    """The kind of event."""
    since: str = ""
    until: str = ""
    where: tuple[tuple[str, int], ...] = ()
    """Fields, each with the hash of the value that it must have. A value may be too long for an address."""

    @classmethod
    def of(cls, query: "MultiDict[str, str]") -> Self:
        where = [each.rpartition(":") for each in query.getlist("where")]
        if not all(key.isdecimal() and len(key) <= 20 and int(key) < 2**64 for _, _, key in where):
            raise InputError("That address is misshapen. Go back, and follow a link.")
        # A finding's records are chosen already.
        names = ["finding"] if query.get("finding") else ["what", "text", "log", "since", "until"]
        given = {name: query.get(name, "").strip() for name in names}
        return cls(**given, where=tuple((field, int(key)) for field, _, key in where))

    def query(self) -> list[tuple[str, str]]:
        given = [(name, value) for name, value in vars(self).items() if value and name != "where"]
        return given + [("where", f"{field}:{key}") for field, key in self.where]

    def but(self, **changes: Any) -> Self:
        return replace(self, **changes)

    def narrowed(self, field: str, key: int) -> Self:
        return self.but(where=tuple({**dict(self.where), field: key}.items()))

    def widened(self, field: str) -> Self:
        return self.but(where=tuple(each for each in self.where if each[0] != field))
